"""What teaching gains on a crop that the model has never seen, what it risks, and what it costs."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.left_out import MODELS, LeftOutModels
from benchmarks.report import Report, sized
from benchmarks.scoring import evaluate
from benchmarks.starters import OUTDOOR_CROPS
from benchmarks.study_options import start_study
from leafwatch.arrays import Floats, Ints, Mask
from leafwatch.diagnosis.crops import classes_of_crop
from leafwatch.diagnosis.naming import name
from leafwatch.diagnosis.policy import decide_tile
from leafwatch.diagnosis.result import UNKNOWN_CAUSE, Diagnosis
from leafwatch.model.archive import read_archive
from leafwatch.model.evidence import Evidence
from leafwatch.model.manifest import ModelId
from leafwatch.model.patch_heads import Basis
from leafwatch.model.scout import Scout
from leafwatch.model.starters import find_model
from leafwatch.model.taught import TaughtPatchElm
from leafwatch.model.update import make_update
from leafwatch.vision.photos import read_photo
from leafwatch_trainer.data.dataset import Photo, read_dataset
from leafwatch_trainer.data.fetching.encoder import ensure_encoder
from leafwatch_trainer.execution.parallel import map_with_progress
from leafwatch_trainer.fitting.teaching.refit import CAUTIONS
from leafwatch_trainer.fitting.teaching.teach import teach

_DRAWS = sized(4, 1)
_NEAR_COPY = 0.9  # the cosine of the encoder's rows for two pictures; above it, they are often one leaf
_CAUTION_STEPS = (0.3, 0.35, 0.4, 0.45)
_RISE_ALLOWED_IN_CHOOSING = 1
_ONE_CORE = {"LOKY_MAX_CPU_COUNT": "1", "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
Figures = dict[str, float]


class _Recording(Scout):
    """Keeps each photo's features, so that a taught model needs no second pass of the encoder."""

    def with_findings(self, evidence: Evidence, patches: Floats, descriptor: Floats) -> Evidence:
        self.last_features = (patches, descriptor)
        return super().with_findings(evidence, patches, descriptor)


class Farm:
    """One crop's photos, and a base model that has never seen that crop."""

    def __init__(self, base: Path, photos: Sequence[Photo], scratch: Path) -> None:
        self.base, self.photos, self.scratch = base, photos, scratch
        archive = read_archive(base)
        self.untaught, self.seen = _Recording("untaught", archive), []
        for photo in photos:
            self.seen.append((self.untaught.examine(read_photo(photo.path)), *self.untaught.last_features))
        whole = Basis(**archive.arrays("basis")).whole_picture(np.array([item[2] for item in self.seen]))
        self.directions = whole / np.linalg.norm(whole, axis=1, keepdims=True)
        self.labels = np.array([photo.label for photo in photos])
        self.is_sick = ~np.char.endswith(self.labels, "healthy")

    def draw(self, labels: Sequence[str], count: int, seed: int) -> tuple[Ints, Mask]:
        """The photos to teach, and those to score: all that are no near-copy of a taught one."""
        rng = np.random.default_rng(seed)
        chosen = np.concatenate([rng.permutation(np.flatnonzero(self.labels == label))[:count] for label in labels])
        is_apart = (self.directions @ self.directions[chosen].T).max(axis=1) < _NEAR_COPY
        return chosen, is_apart | bool(sized(0, 1))

    def taught(self, examples: Ints) -> Scout:
        """If `teach` refuses, the farmer keeps the model as it was."""
        out = self.scratch / "taught.leafmodel"
        outcome = teach(self.base, [_table([self.photos[number] for number in examples], self.scratch)], out)
        return self.untaught if outcome.objection else Scout("taught", read_archive(out))

    def figures(self, model: Scout, rows: Mask) -> Figures:
        crop, diagnoses = self.photos[0].label.partition("___")[0], []
        competing = classes_of_crop(model, crop, may_be_unknown=True)
        for number in np.flatnonzero(rows).tolist():
            decision = decide_tile(model.with_findings(*self.seen[number]), model.thresholds)
            label, candidates = name(decision, model.manifest, competing)
            diagnoses.append(
                Diagnosis(
                    source=str(self.photos[number].path),
                    status=decision.status,
                    reason=decision.reason.words if decision.reason else None,
                    label=label,
                    candidates=candidates,
                    model=ModelId(model.name, ""),
                )
            )
        result, sick = evaluate(diagnoses), self.is_sick[rows]
        healthy, diseased = (np.array([item.status == x for item in diagnoses]) for x in ("healthy", "diseased"))
        named = diseased & np.array([item.label != UNKNOWN_CAUSE for item in diagnoses])
        is_right = self.labels[rows] == np.array([item.label or "" for item in diagnoses])
        shares = {
            "balanced accuracy": result.balanced_accuracy,
            "answered": result.answered,
            "wrong": result.wrong,
            "sick photos named rightly": (named & is_right)[sick].mean(),
            "sick photos named wrongly": (named & ~is_right)[sick].mean(),
            "sick photos found": diseased[sick].mean(),
            "sick called healthy": healthy[sick].mean(),
            "healthy called healthy": healthy[~sick].mean(),
            "healthy called diseased": diseased[~sick].mean(),
            "refused": model is self.untaught,
        }
        return {what: 100 * float(share) for what, share in shares.items()}


def _table(photos: Sequence[Photo], folder: Path) -> Path:
    (table := folder / "photos.csv").write_text(
        "path,label\n" + "".join(f'"{photo.path.absolute()}","{photo.label}"\n' for photo in photos)
    )
    return table


@dataclass(frozen=True)
class Trial:
    base: Path
    folders: tuple[Path, ...]


def _run_trial(trial: Trial) -> dict[str, Figures]:
    """The mean figures of each way of teaching, and of the untaught model on the same photos."""
    runs: dict[str, list[Figures]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        farm = Farm(trial.base, read_dataset(trial.folders), Path(scratch))
        diseases, healthy = (np.unique(farm.labels[farm.is_sick == side]).tolist() for side in (True, False))
        for seed in range(_DRAWS):
            examples, rest = farm.draw([*healthy, *diseases], 10, seed)
            runs["before all"].append(farm.figures(farm.untaught, rest))
            runs["all"].append(farm.figures(farm.taught(examples), rest))

            examples, rest = farm.draw(healthy, 20, seed)
            runs["before healthy"].append(farm.figures(farm.untaught, rest))
            model = farm.taught(examples)
            for caution in _CAUTION_STEPS:
                if isinstance(model.symptom_head, TaughtPatchElm):
                    model.symptom_head = replace(model.symptom_head, caution=caution)
                runs[f"healthy {caution}"].append(farm.figures(model, rest))
        for seed, disease in enumerate(diseases[: sized(2, 1)]):
            examples, rest = farm.draw([*healthy, disease], 10, seed)
            rest &= (farm.labels != disease) | (len(diseases) == 1)
            runs["before one"].append(farm.figures(farm.untaught, rest))
            runs["one"].append(farm.figures(farm.taught(examples), rest))
    return {way: {what: float(np.mean([run[what] for run in each])) for what in each[0]} for way, each in runs.items()}


def gains(report: Report, data: Path) -> None:
    models, crops = LeftOutModels(data), OUTDOOR_CROPS[: sized(len(OUTDOOR_CROPS), 2)]
    trials = [Trial(models.crops_without(crop), (data / "outdoor" / crop,)) for crop in crops]
    trials.append(Trial(find_model("crops"), (data / "wheat/elsewhere",)))
    results = dict(zip((*crops, "wheat"), map_with_progress(_run_trial, trials, "Crops", is_slow=True), strict=True))

    def table(ways: dict[str, str], before: str, columns: Sequence[str]) -> Figures:
        print(f"  untaught > taught: {'; '.join(columns)}")
        for crop, way in ways.items():
            cells = (f"{results[crop][before][x]:7.1f} >{results[crop][way][x]:5.1f}" for x in columns)
            print(f"  {crop:<11}{''.join(cells)}   refused {results[crop][way]['refused']:.0f} %")
        means = [np.mean([[results[c][way or ways[c]][x] for x in columns] for c in crops], 0) for way in (before, "")]
        print(f"  {'mean of six':<11}{''.join(f'{old:7.1f} >{new:5.1f}' for old, new in zip(*means, strict=True))}")
        return dict(zip(columns, means[1], strict=True))

    def change(crop: str, way: str, what: str) -> float:
        return results[crop][way][what] - results[crop]["before healthy"][what]

    def chosen_without(reported: str) -> float:
        def is_safe(caution: float) -> bool:
            rises = (change(crop, f"healthy {caution}", "sick called healthy") for crop in crops if crop != reported)
            return max(rises) <= _RISE_ALLOWED_IN_CHOOSING

        return next(filter(is_safe, _CAUTION_STEPS), _CAUTION_STEPS[-1])

    report.heading("Taught with 10 photos of each class (%)")
    columns: Sequence[str] = (
        "balanced accuracy",
        "answered",
        "wrong",
        "sick photos named rightly",
        "sick called healthy",
    )
    mean = table(dict.fromkeys(results, "all"), "before all", columns)
    report.row("balanced accuracy", mean["balanced accuracy"], at_least=82)
    report.row("answered", mean["answered"], at_least=70)
    report.row("wrong", mean["wrong"], at_most=6)

    columns = ("healthy called healthy", "healthy called diseased", "sick photos found", "sick called healthy")
    chosen = {crop: chosen_without(crop) for crop in results}
    for title, ways in (
        (f"each with the caution that the other crops choose, {chosen}", {c: f"healthy {chosen[c]}" for c in results}),
        (f"with the caution as shipped, {CAUTIONS[0]}", dict.fromkeys(results, f"healthy {CAUTIONS[0]}")),
    ):
        report.heading(f"Taught with 20 healthy photos alone, {title} (%)")
        table(ways, "before healthy", columns)
        cleared = sum(change(crop, ways[crop], "healthy called healthy") for crop in crops) / len(crops)
        report.row("more healthy ones cleared (points)", cleared, at_least=5)
        rise = max(change(crop, way, "sick called healthy") for crop, way in ways.items())
        report.row("the largest rise of sick called healthy (points)", rise, at_most=1)

    report.heading("Taught with 10 healthy photos and 10 of one disease, and scored on the other diseases (%)")
    table(dict.fromkeys(results, "one"), "before one", ("sick photos named wrongly", "sick called healthy"))


def costs(report: Report, data: Path) -> None:
    """Each in a process of its own, on one core as on the hub, with nothing cached."""
    every = read_dataset([data / "outdoor" / OUTDOOR_CROPS[1]])
    photos, base = every[:: max(1, len(every) // 200)][: sized(200, 10)], find_model("crops")
    report.heading(f"Teaching `crops` {len(photos)} photos")
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "leafwatch").mkdir()
        Path(scratch, "leafwatch/encoders").symlink_to(ensure_encoder().parent)
        out, environment = Path(scratch, "taught.leafmodel"), os.environ | _ONE_CORE | {"XDG_CACHE_HOME": scratch}

        def measured(*arguments: object) -> tuple[float, resource.struct_rusage]:
            command, started = [sys.executable, "-m", "leafwatch_cli", *map(str, arguments)], time.monotonic()
            process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                raise SystemExit(f"leafwatch {arguments[0]} failed.")
            return time.monotonic() - started, usage

        diagnosing, _ = measured("diagnose", "--model", base, *(photo.path for photo in photos))
        teaching, usage = measured("teach", "--model", base, _table(photos, Path(scratch)), "--out", out)
        report.row(f"its time, {teaching:.0f} s, against their diagnoses'", teaching / diagnosing, at_most=2)
        report.row("its memory (MB)", usage.ru_maxrss * 1024 / 1e6, at_most=1000)
        report.row("the update (MB)", len(make_update(base, out)) / 1e6, at_most=2)


def main() -> int:
    parts = {"costs": costs, "gains": gains}  # a child's peak memory starts at its parent's, so `costs` is first
    data, chosen = start_study(__doc__, list(parts), MODELS)
    ensure_encoder()
    report = Report()
    for part in chosen:
        parts[part](report, data)
    return report.close()


if __name__ == "__main__":
    sys.exit(main())
