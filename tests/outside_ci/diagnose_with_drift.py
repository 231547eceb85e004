"""`leafwatch diagnose`, which also writes how far a scout's probes drifted. Emulation is too slow to run them twice.

python diagnose_with_drift.py DRIFT.json MODEL PHOTO...
"""

import json
import sys
from pathlib import Path

import numpy as np

from leafwatch.model import probes
from leafwatch.model.archive import read_archive
from leafwatch_cli.main import main

report, model, *photos = sys.argv[1:]
seen = []


def recorded(*arguments, real=probes.evidence_values):
    seen.append(real(*arguments))
    return seen[-1]


probes.evidence_values = recorded
code = main(["diagnose", "--model", model, "--json", *photos])
expected = read_archive(Path(model)).arrays("probes")
drift = {
    name: max(float(np.abs(values[name] - expected[name][number]).mean()) for number, values in enumerate(seen))
    for name in (seen[0] if seen else ())
}
Path(report).write_text(json.dumps(drift))
sys.exit(code)
