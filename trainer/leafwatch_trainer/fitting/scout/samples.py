"""The photos that a scout learns from, and which views to make of each."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np

from leafwatch_trainer.execution.jobs import Job
from leafwatch_trainer.fitting.moments import NO_CLASS

Kind: TypeAlias = Literal["healthy", "sick", "canopy", "no_plant"]  # a canopy is healthy, and is cut into tiles

_COPIES_WANTED = 1500
_MOST_COPIES = 3
_MOST_PHOTOS_WITH_COPIES = 20_000  # a large data set brings its own variety
_COMPOSED_SHARE = 0.3
_YELLOWED_SHARE = 0.3
_MARKED_TAUGHT_PHOTOS, _MOST_TAUGHT_WITH_COPIES = 20, 60


@dataclass(frozen=True)
class Sample:
    path: Path
    kind: Kind
    source: str  # a farm or a data set; each counts equally, whatever its size
    fold: int = 0  # the photos of one group share it
    label: int = NO_CLASS


@dataclass(frozen=True)
class Plan:
    kind: Kind
    seed: int
    copies: int = 0
    composed: bool = False  # set among its partner's healthy leaves
    yellowed: bool = False
    spotted: bool = False
    skips_original: bool = False  # another job makes that view


def plan_jobs(samples: Sequence[Sample], seeds: Sequence[int]) -> list[list[Job]]:
    """Each sample's jobs. A job's files are the photo, a healthy partner, and a sick one."""
    pools: dict[tuple[str, int | None, Kind], list[Path]] = defaultdict(list)
    for sample in samples:
        pools[sample.source, sample.fold, sample.kind].append(sample.path)
        pools[sample.source, None, sample.kind].append(sample.path)
    sizes = Counter(sample.source for sample in samples)
    largest = max(sizes, key=lambda source: (bool(pools[source, None, "sick"]), sizes[source]))
    copies = int(np.clip(_COPIES_WANTED // len(samples), 1, _MOST_COPIES))

    jobs = []
    for sample, seed in zip(samples, seeds, strict=True):
        rng = np.random.default_rng(seed)
        # A partner comes from the same fold, or a held-out photo would reach the training side.
        source, fold = (largest, None) if sample.kind == "canopy" else (sample.source, sample.fold)
        healthy, sick = pools[source, fold, "healthy"], pools[source, fold, "sick"]
        partners = [pool[rng.integers(len(pool))] if pool else sample.path for pool in (healthy, sick)]
        is_varied = rng.random() * len(samples) < _MOST_PHOTOS_WITH_COPIES
        # Where all photos are healthy, made-up symptoms keep the model from learning "this scene is healthy".
        lacks_disease = sample.kind == "healthy" and not pools[sample.source, None, "sick"]
        composed = bool(healthy and sick) if sample.kind == "canopy" else healthy and rng.random() < _COMPOSED_SHARE
        plan = Plan(
            sample.kind,
            seed,
            copies * is_varied,
            composed=bool(composed and is_varied),
            yellowed=lacks_disease or (sample.kind == "healthy" and is_varied and rng.random() < _YELLOWED_SHARE),
            spotted=lacks_disease,
            skips_original=sample.kind != "canopy",
        )
        files = (sample.path, *(partners if plan.composed else [sample.path] * 2))
        # The original is a job of its own, since the audit has already put its result in the cache.
        original = [_original_job(sample, seed)] if plan.skips_original else []
        has_more = is_varied or lacks_disease or not plan.skips_original
        jobs.append([*original, Job(files, (plan,))] if has_more else original)
    return jobs


def plan_original_jobs(samples: Sequence[Sample], seeds: Sequence[int]) -> list[list[Job]]:
    return [[_original_job(sample, seed)] for sample, seed in zip(samples, seeds, strict=True)]


def _original_job(sample: Sample, seed: int) -> Job:
    return Job((sample.path,) * 3, (Plan(sample.kind, seed),))


def plan_teaching_jobs(samples: Sequence[Sample], seeds: Sequence[int]) -> list[list[Job]]:
    """Few extra views, so that teaching costs little more than diagnosing. Made-up symptoms are the safeguard."""
    healthy_seeds = sorted(seed for sample, seed in zip(samples, seeds, strict=True) if sample.kind == "healthy")
    marked, copies = set(healthy_seeds[:_MARKED_TAUGHT_PHOTOS]), int(len(samples) <= _MOST_TAUGHT_WITH_COPIES)
    return [
        [Job((sample.path,) * 3, (Plan(sample.kind, seed, copies, yellowed=seed in marked, spotted=seed in marked),))]
        for sample, seed in zip(samples, seeds, strict=True)
    ]
