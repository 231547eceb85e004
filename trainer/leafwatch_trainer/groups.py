"""Reads groups.csv, which names the photos that a split must keep together."""

import csv
import io
import logging
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from leafwatch.errors import DataError

log = logging.getLogger(__name__)

GROUPS_FILE = "groups.csv"
MAX_GROUPS_BYTES = 256 * 1024**2
_HEADER = re.compile(r'^[ "]*(?:.*[,;\t|])?[ "]*(?:path[ "]*([,;\t|]).*group|group[ "]*([,;\t|]).*path)', re.I | re.M)


def read_groups(folder: Path, photos: Sequence[Path]) -> dict[Path, str]:
    """The group of each photo that the folder's groups.csv lists."""
    file = folder / GROUPS_FILE
    if not file.exists():
        return {}
    by_spelling = {_spelling(photo.relative_to(folder).as_posix()): photo for photo in photos}
    by_spelling |= {_spelling(photo.absolute().as_posix()): photo for photo in photos}
    exact = {photo.relative_to(folder).as_posix(): photo for photo in photos}
    groups: dict[Path, str] = {}
    missing = []
    for line, path, group in _rows(file):
        photo = exact.get(path) or by_spelling.get(_spelling(path))
        if photo is None:
            missing.append(f"line {line}, {path!r}")
        elif group and groups.setdefault(photo, group) != group:
            raise DataError(f"{file}, line {line}: {path} is in two groups, {groups[photo]!r} and {group!r}.")
    if missing and not groups:
        raise DataError(f"{file} names none of the photos ({missing[0]}); paths start at the class folder.")
    if missing:
        log.warning("%s: %d rows name no photo (the first: %s).", file, len(missing), missing[0])
    return groups


def _spelling(text: str) -> str:
    """What Windows and macOS would take for the same path."""
    text = " ".join(text.split())  # spreadsheets slip in no-break spaces
    return unicodedata.normalize("NFC", text.replace("\\", "/").removeprefix("./")).casefold()


def _rows(file: Path) -> list[tuple[int, str, str]]:
    try:
        if file.stat().st_size > MAX_GROUPS_BYTES:
            raise DataError(f"{file} is over the limit of 256 MiB.")
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise DataError(f"{file} is not UTF-8 text; save it as 'CSV UTF-8'.") from error
    except OSError as error:
        raise DataError(f"{file} cannot be read: {error.strerror}.") from error
    # The header shows both where the table starts and which separator the spreadsheet used.
    header = _HEADER.search(text[:4096])
    no_header = DataError(f"{file} needs a header row with the columns path and group.")
    if header is None:
        raise no_header
    lines_above = text.count("\n", 0, header.start())
    reader = csv.reader(io.StringIO(text[header.start() :]), delimiter=header[1] or header[2], skipinitialspace=True)
    rows = []
    try:
        columns = [name.strip().lower() for name in next(reader)]
        if "path" not in columns or "group" not in columns:
            raise no_header
        for cells in reader:
            line = lines_above + reader.line_num
            if any(cell.strip() for cell in cells[len(columns) :]):
                raise DataError(f"{file}, line {line}: more cells than columns; quote a path that holds a comma.")
            row = dict(zip(columns, (cell.strip() for cell in cells), strict=False))
            if row.get("path"):
                rows.append((line, row["path"], _spelling(row.get("group", ""))))
    except csv.Error as error:
        raise DataError(f"{file}, line {lines_above + reader.line_num}: {error}.") from error
    return rows
