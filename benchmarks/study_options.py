"""The command line that both accuracy studies share."""

import argparse
import shutil
from collections.abc import Sequence
from pathlib import Path


def start_study(description: str | None, parts: Sequence[str], models: Path) -> tuple[Path, Sequence[str]]:
    """The data folder and the parts to run. Without --reuse, it deletes the models of an earlier run."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("--reuse", action="store_true", help=f"keep the models already in {models}")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    if not arguments.reuse:
        shutil.rmtree(models, ignore_errors=True)
    return arguments.data, arguments.only
