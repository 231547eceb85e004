"""Results of slow work on photos, kept by the photos' content, so that nothing is done twice."""

import hashlib
import io
import logging
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import cv2
import numpy as np
import PIL

import leafwatch
from leafwatch.files import cache_folder

log = logging.getLogger(__name__)

Arrays: TypeAlias = dict[str, Any]
MAX_BYTES = 10_000_000_000
_DEVICE_SOURCES = ("cameras/compression.py", "diagnosis/quality.py", "model/thresholds.py", "model/patch_heads.py")
_TRAINER_SOURCES = (
    *("data/fingerprints.py", "data/near_copies.py", "studies/features.py"),
    *("fitting/augmentation.py", "fitting/extraction.py"),
    *("fitting/scout/basis.py", "fitting/scout/features.py", "fitting/scout/views.py"),
)
_SCHEMA = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS results (key BLOB UNIQUE NOT NULL, arrays BLOB NOT NULL);
"""


@cache
def code_version() -> str:
    """Any change to the code that looks at pixels, or to its libraries, makes new keys."""
    device, trainer = Path(leafwatch.__file__).parent, Path(__file__).parents[1]
    sources = [*sorted(device.glob("vision/*.py")), *(device / name for name in _DEVICE_SOURCES)]
    sources += [trainer / name for name in _TRAINER_SOURCES]
    versions = f"{cv2.__version__} {np.__version__} {PIL.__version__}"
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources) + versions.encode()).hexdigest()


def content_hash(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        return f"{path}: {error.strerror}"


class Cache:
    """A cache that cannot be used costs time, and nothing else."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._has_warned = False

    def has(self, key: bytes) -> bool:
        return bool(self._run("SELECT 1 FROM results WHERE key = ?", (key,)))

    def get(self, key: bytes) -> Arrays | None:
        rows = self._run("SELECT arrays FROM results WHERE key = ?", (key,))
        return dict(np.load(io.BytesIO(rows[0][0]), allow_pickle=False)) if rows else None

    def put(self, key: bytes, arrays: Arrays) -> None:
        np.savez(content := io.BytesIO(), **arrays)
        self._run("REPLACE INTO results VALUES (?, ?)", (key, content.getvalue()))

    def trim(self) -> None:
        query = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, "
        query += "pragma_page_size"
        if (used := self._run(query)) and used[0][0] > MAX_BYTES:
            self._run("DELETE FROM results WHERE rowid < (SELECT (min(rowid) + max(rowid)) / 2 FROM results)")

    def _run(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        try:
            return self._database.execute(query, values).fetchall()
        except sqlite3.Error as error:
            if not self._has_warned:
                log.warning("The cache in %s fails (%s); free some space, or delete it.", cache_folder(), error)
            self._has_warned = True
            return []


@contextmanager
def open_cache() -> Iterator[Cache]:
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(cache_folder() / "features.sqlite", timeout=30, isolation_level=None)
        database.executescript(_SCHEMA)
    except (OSError, sqlite3.Error):
        database = sqlite3.connect(":memory:")  # it has no table, so its first use gives the warning
    with closing(database):
        Cache(database).trim()
        yield Cache(database)
