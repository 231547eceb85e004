"""What teaching a field model gains on wheat from other sources, and what it risks."""

import argparse
import os
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.classifier_accuracy import trained
from benchmarks.report import Report, sized
from leafwatch.diagnosis.closeup import Examiner
from leafwatch.model.model import Model, load_model
from leafwatch.vision.photos import read_photo
from leafwatch.vision.scene import survey
from leafwatch_trainer.dataset import Photo, read_dataset
from leafwatch_trainer.teaching.teach import teach

_HEALTHY = "Wheat___healthy"


def half_of(photos: Sequence[Photo], seed: int) -> list[Photo]:
    """By source and class. Odd ones out go to each side in turn."""
    rng, strata = np.random.default_rng(seed), defaultdict(list)
    for photo in photos:
        strata[photo.path.name.rpartition("-")[0], photo.label].append(photo)
    return [members[index] for members in strata.values() for index in rng.permutation(len(members))][seed % 2 :: 2]


def taught(model: Path, photos: Sequence[Photo], folder: Path, seed: int) -> Path:
    """If `teach` refuses, the farmer keeps the model as it was."""
    table, out = folder / "photos.csv", folder / "taught.leafmodel"
    table.write_text("path,label\n" + "".join(f'"{photo.path.absolute()}","{photo.label}"\n' for photo in photos))
    return model if teach(model, [table], out, seed=seed).objection else out


class Judge:
    """Teaching leaves the features alone, so each photo is surveyed once."""

    def __init__(self, photos: Sequence[Photo]) -> None:
        self._scenes = {photo: survey(read_photo(photo.path)) for photo in photos}

    def shares(self, path: Path, photos: Sequence[Photo]) -> dict[str, float]:
        model = load_model(path)
        assert isinstance(model, Model)
        examiner, truth = Examiner(model), np.array([photo.label for photo in photos])
        findings = [examiner.examine_scene(self._scenes[photo]) for photo in photos]
        right = truth == [examiner.model.classes[finding.best].label for finding in findings]
        answered = np.array([finding.reason is None for finding in findings])
        return {
            "balanced accuracy": 100 * np.mean([right[truth == label].mean() for label in np.unique(truth)]).item(),
            "accuracy": 100 * right.mean(),
            "answered": 100 * answered.mean(),
            "wrong answer": 100 * (answered & ~right).mean(),
            "called healthy": 100 * np.mean([finding.status == "healthy" for finding in findings]).item(),
        }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--halves", type=int, default=sized(20, 1))
    arguments, report = parser.parse_args(), Report()
    base = trained(arguments.data, "wheat")
    elsewhere, test, others = (
        read_dataset([arguments.data / "wheat" / x]) for x in ("elsewhere", "test", "other-diseases")
    )
    judge, sick = Judge([*elsewhere, *test, *others]), [photo for photo in elsewhere if photo.label != _HEALTHY]
    before: dict[str, list[dict[str, float]]] = defaultdict(list)
    after: dict[str, list[dict[str, float]]] = defaultdict(list)
    refusals = 0
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(arguments.halves):
            half = half_of(elsewhere, seed)
            rest, healthy = [p for p in elsewhere if p not in half], [p for p in half if p.label == _HEALTHY]
            trials = (
                (half, {"rest": rest, "test": test, "others": others}),
                (healthy, {"healthy": [p for p in rest if p.label == _HEALTHY], "sick": sick, "unknown": others}),
            )
            for lessons, scored in trials:
                model = taught(base, lessons, Path(scratch), seed)
                refusals += model == base
                for name, photos in scored.items():
                    before[name].append(
                        before[name][0] if seed and name not in ("rest", "healthy") else judge.shares(base, photos)
                    )
                    after[name].append(judge.shares(model, photos))

        def row(name: str, what: str, share: str, gain: float | None = None, rise: float | None = None) -> float:
            old, new = (float(np.mean([run[share] for run in runs[name]])) for runs in (before, after))
            report.row(f"{what}, {share}: {old:.1f} to {new:.1f} %", new - old, at_least=gain, at_most=rise)
            return new

        report.heading(
            f"Taught with half of wheat/elsewhere: the mean change over {arguments.halves} halves, in points"
        )
        row("rest", "the other half", "balanced accuracy", gain=15)
        row("rest", "the other half", "answered", gain=0.01)
        report.row("  wrong answer afterwards (%)", row("rest", "the other half", "wrong answer"), at_most=10)
        row("test", "wheat/test", "accuracy", gain=-2)
        row("test", "wheat/test", "answered")
        row("others", "other diseases", "called healthy")
        report.heading("Taught with the healthy photos of that half alone")
        row("healthy", "the other healthy ones", "called healthy", gain=0.01)
        row("sick", "the sick ones of wheat/elsewhere", "called healthy", rise=0)
        row("unknown", "other diseases", "called healthy", rise=0)
        report.row(f"times that teach refused, of {2 * arguments.halves}", refusals)

        report.heading("Seconds to teach 200 photos, with nothing cached")
        with patch.dict(os.environ, XDG_CACHE_HOME=scratch):
            started = time.monotonic()
            taught(base, [*elsewhere, *others[2:]], Path(scratch), 0)
            report.row(base.stem, time.monotonic() - started, at_most=60)
    return report.close()


if __name__ == "__main__":
    sys.exit(main())
