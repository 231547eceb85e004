"""Time and memory to train a recipe on 5,000 and on 50,000 photos, which augmentation makes from PlantVillage's."""

import argparse
import csv
import os
import shutil
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

from benchmarks.report import Report, sized
from leafwatch.vision.photos import read_photo
from leafwatch.vision.recipes import SCOUT
from leafwatch_trainer.data.dataset import read_dataset
from leafwatch_trainer.data.fetching.encoder import ensure_encoder
from leafwatch_trainer.execution.parallel import map_with_progress
from leafwatch_trainer.fitting.augmentation import augment

_FEW, _MANY = sized(5000, 18), sized(50_000, 24)


def _make_copy(job: tuple[Path, Path]) -> None:
    source, target = job
    Image.fromarray(augment(read_photo(source), np.random.default_rng(int(target.stem)))).save(target, quality=90)


def _memory(process: psutil.Process) -> int:
    total = 0
    with suppress(psutil.Error):
        for member in (process, *process.children(recursive=True)):
            total += member.memory_info().rss
    return total


@dataclass(frozen=True)
class Cost:
    seconds: float
    processor_seconds: float  # of all cores; other work on the machine hardly changes it
    peak_bytes: int  # the summed RSS of the trainer and its workers
    last_line: str


def _processor_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def measure(table: Path, cache: Path, recipe: str) -> Cost:
    """With an empty cache, but for the encoder."""
    if recipe == SCOUT.name:
        shutil.copytree(ensure_encoder().parent, cache / "leafwatch/encoders")
    command = [sys.executable, "-m", "leafwatch_cli", "train", str(table), "--recipe", recipe]
    command += ["--out", str(table.with_suffix(".leafmodel"))]
    started, used, peak = time.monotonic(), _processor_seconds(), 0
    with tempfile.TemporaryFile("w+") as output:
        with psutil.Popen(command, stdout=output, env=os.environ | {"XDG_CACHE_HOME": str(cache)}) as process:
            while process.poll() is None:
                peak = max(peak, _memory(process))
                time.sleep(0.1)
        if process.returncode:
            raise SystemExit("Training failed.")
        output.seek(0)
        return Cost(time.monotonic() - started, _processor_seconds() - used, peak, output.read().splitlines()[-1])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--recipe", default=SCOUT.name)
    arguments = parser.parse_args()
    photos, report = read_dataset([arguments.data / "plantvillage/train"]), Report()
    order = np.random.default_rng(0).permutation(len(photos))
    sources, costs = [photos[order[number % _FEW]] for number in range(_MANY)], []
    with tempfile.TemporaryDirectory() as scratch:
        jobs = [(photo.path, Path(scratch, f"{number}.jpg")) for number, photo in enumerate(sources)]
        list(map_with_progress(_make_copy, jobs, "Copies"))
        for count in (_FEW, _MANY):
            with (table := Path(scratch, f"{count}.csv")).open("w", newline="") as file:
                rows = [(f"{number}.jpg", photo.label, photo.group) for number, photo in enumerate(sources[:count])]
                csv.writer(file).writerows([("path", "label", "group"), *rows])
            costs.append(cost := measure(table, Path(scratch, f"cache-{count}"), arguments.recipe))
            report.heading(f"{count:,} photos. {cost.last_line}")
            report.row("minutes", cost.seconds / 60)
            report.row("processor minutes", cost.processor_seconds / 60)
            report.row("peak memory (GB)", cost.peak_bytes / 1e9, at_most=4)
    few, many = costs
    report.row(f"times as long as {_FEW:,}", many.seconds / few.seconds, at_most=12)
    report.row("times as much processor time", many.processor_seconds / few.processor_seconds, at_most=12)
    return report.close()


if __name__ == "__main__":
    sys.exit(main())
