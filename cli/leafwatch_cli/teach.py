"""leafwatch teach"""

import shutil
import zipfile
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

from leafwatch.errors import DataError
from leafwatch_cli.models import ready_model
from leafwatch_cli.tables import percent, plain, table
from leafwatch_trainer.metrics import Metrics
from leafwatch_trainer.teaching.teach import teach


def _row(name: str, before: Metrics, after: Metrics) -> list[str]:
    shares = ("accuracy", "answered", "wrong", "missed")
    return [
        name,
        str(after.photos),
        *(f"{percent(getattr(before, x), 0)} > {percent(getattr(after, x), 0)}" for x in shares),
    ]


def _unpacked(source: Path, folder: Path) -> Path:
    """The dashboard's download may be given as it is."""
    if source.suffix.lower() != ".zip":
        return source
    try:
        shutil.unpack_archive(source, folder, "zip")
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise DataError(f"{source} cannot be unpacked; download it again.") from error
    if not any(folder.glob("*/*")):
        raise DataError(f"{source} holds no photos; review some pictures first.")
    return folder


def run(arguments: Namespace) -> int:
    with TemporaryDirectory() as scratch:
        data = [_unpacked(source, Path(scratch, str(number))) for number, source in enumerate(arguments.data)]
        outcome = teach(ready_model(arguments.model), data, arguments.out, arguments.healthy, arguments.seed)
    header = ["BEFORE > AFTER", "PHOTOS", "FIRST CANDIDATE RIGHT", "ANSWERED", "WRONG ANSWER", "SICK CALLED HEALTHY"]
    print(table([header, _row("new photos, held out", *outcome.new), _row("its training photos", *outcome.old)]), "\n")
    for label in outcome.new_classes:
        print(plain(f"New class: {label}."))
    if not outcome.by_group:
        print("All photos are of one group, such as one day, so these figures flatter. Add other days.")
    if outcome.lacks_disease:
        print(
            "It has been shown little or no disease in these scenes, so it stays cautious there, and may say `unsure`."
        )
    if outcome.objection:
        raise DataError(f"No model was written: {outcome.objection}.")
    print(f"Wrote {arguments.out}. Teaching helps only in the scenes taught.")
    return 0
