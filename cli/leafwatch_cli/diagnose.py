"""leafwatch diagnose"""

import sys
from argparse import Namespace

import msgspec

from leafwatch.diagnosis.diagnoser import Diagnoser
from leafwatch.diagnosis.tiling import Tiling
from leafwatch.model.model import load_model
from leafwatch.vision.photos import find_photos
from leafwatch_cli.explanations import ExplanationWriter
from leafwatch_cli.models import ready_model
from leafwatch_cli.tables import DIAGNOSIS_HEADER, diagnosis_row


def run(arguments: Namespace) -> int:
    tiling = None if arguments.tile is None else Tiling(arguments.tile)
    diagnoser = Diagnoser(load_model(ready_model(arguments.model)), arguments.crop, tiling)
    writer = ExplanationWriter(diagnoser.model, arguments.explain) if arguments.explain else None
    if not arguments.json:
        print(DIAGNOSIS_HEADER)
    all_read = True
    for given in arguments.photos:
        paths = find_photos(given) if given.is_dir() else [given]
        if not paths:
            print(f"leafwatch: There are no photos in {given}.", file=sys.stderr)
            all_read = False
        for path in paths:
            rgb, diagnosis = diagnoser.read_and_diagnose(path)
            all_read &= diagnosis.status != "unreadable"
            print(
                msgspec.json.encode(diagnosis).decode() if arguments.json else diagnosis_row(diagnosis),
                flush=True,
            )
            if writer and rgb is not None:
                writer.write(path, rgb, diagnosis)
    return 0 if all_read else 1
