"""Runs the encoder on every view of every photo."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import asdict, dataclass, fields
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np

from leafwatch.arrays import Floats, Ints, Mask
from leafwatch.errors import DataError
from leafwatch.model.encoder import find_encoder, open_encoder
from leafwatch.model.patch_heads import Basis, PatchElm
from leafwatch.vision.leaf_mask import find_leaves
from leafwatch.vision.patches import GRID, patch_colours, patch_means, to_lab
from leafwatch_trainer.execution.cache import Arrays
from leafwatch_trainer.execution.executor import Executor
from leafwatch_trainer.execution.jobs import Job
from leafwatch_trainer.fitting.moments import NO_CLASS
from leafwatch_trainer.fitting.scout.samples import Kind, Plan, Sample, plan_jobs
from leafwatch_trainer.fitting.scout.views import View, views_of

log = logging.getLogger(__name__)

RANDOM_PATCHES = 16
_LIKELY_PATCHES = 32
_STEPS_PER_DEVIATION = 24  # a byte then holds five standard deviations


@dataclass(frozen=True)
class Views:
    """A row for each view. The last RANDOM_PATCHES of its patches are a random choice."""

    patches: Ints  # as bytes; see `unpack`
    may_be_sick: Mask  # of each patch
    leaf_targets: Ints  # of each random patch: 1 on a leaf, -1 off it, and 0 if that is not clear
    descriptors: Floats
    is_original: Mask
    is_made_up: Mask
    is_plant: Mask
    labels: Ints  # NO_CLASS unless the view shows its photo's class
    photo_numbers: Ints
    sources: Ints
    folds: Ints

    def rows(self, chosen: Mask | Ints) -> Self:
        return type(self)(*(getattr(self, field.name)[chosen] for field in fields(self)))

    @property
    def is_sick(self) -> Mask:
        return np.asarray(self.may_be_sick.any(axis=1))

    @classmethod
    def joined(cls, tables: Iterable[Self]) -> Self:
        """The columns grow in place, so that a large set is never in memory twice."""
        columns, first = {field.name: bytearray() for field in fields(cls)}, None
        for table in tables:
            first = first or table
            for name, column in columns.items():
                column += getattr(table, name).astype(getattr(first, name).dtype).tobytes()
        if first is None:
            raise DataError("None of the photos can be used.")
        like = [getattr(first, name) for name in columns]
        return cls(
            *(np.frombuffer(c, x.dtype).reshape(-1, *x.shape[1:]) for c, x in zip(columns.values(), like, strict=True))
        )


def pack(patches: Floats, basis: Basis) -> Ints:
    return np.asarray(np.rint(patches / basis.spread * _STEPS_PER_DEVIATION).clip(-127, 127), dtype=np.int8)


def unpack(patches: Ints, basis: Basis) -> Floats:
    return np.asarray(patches * (basis.spread / _STEPS_PER_DEVIATION), dtype=np.float32)


def source_numbers(samples: Sequence[Sample]) -> dict[str, int]:
    return {source: number for number, source in enumerate(dict.fromkeys(sample.source for sample in samples))}


def extract_views(
    samples: Sequence[Sample],
    basis: Basis,
    guide: PatchElm | None,
    seed: int,
    executor: Executor,
    plan: Callable[[Sequence[Sample], Sequence[int]], list[list[Job]]] = plan_jobs,
) -> Views:
    """With a `guide`, only the patches that it finds likeliest to be sick are kept, and a few others."""
    matrices = [*asdict(basis).values(), *(asdict(guide).values() if guide else ())]
    version = hashlib.sha256(b"".join(matrix.tobytes() for matrix in matrices)).hexdigest()
    seeds = [int(hashlib.sha256(f"{seed} {executor.hash_of(s.path)}".encode()).hexdigest()[:12], 16) for s in samples]
    jobs = plan(samples, seeds)
    results = executor.results("Features", partial(_extract, basis, guide), version, [*chain(*jobs)], [find_encoder()])
    numbers = (number for number, own in enumerate(jobs) for _ in own)
    return Views.joined(_tables(samples, zip(numbers, results, strict=True), executor.audited))


def _tables(
    samples: Sequence[Sample], results: Iterable[tuple[int, Arrays | str]], named: Set[Path]
) -> Iterator[Views]:
    """Each result comes with its sample's number. Unusable photos are named, unless they are `named` already."""
    sources, named = source_numbers(samples), set(named)
    for number, result in results:
        sample = samples[number]
        if isinstance(result, str):
            if sample.path not in named:
                log.warning("Left out %s: %s.", sample.path, result)
                named.add(sample.path)
            continue
        labels = np.where(result.pop("shows_class"), sample.label, NO_CLASS)
        same = {"photo_numbers": number, "sources": sources[sample.source], "folds": sample.fold}
        same["is_plant"] = sample.kind != "no_plant"
        yield Views(labels=labels, **result, **{name: np.full(len(labels), x) for name, x in same.items()})


def _extract(
    basis: Basis, guide: PatchElm | None, encoder_path: Path, path: Path, healthy: Path, sick: Path, plan: Plan
) -> Arrays:
    encoder, rng, rows = open_encoder(encoder_path), np.random.default_rng(plan.seed), []
    for view in views_of(path, healthy, sick, plan):
        kept = rng.permutation(GRID**2)
        if view.is_original and plan.skips_original:
            continue
        tokens = encoder(view.rgb)
        patches = basis.project(tokens, patch_colours(to_lab(view.rgb)))
        may_be_sick = _region(view, len(patches))
        if guide:
            likely = np.lexsort((guide.scores(patches), may_be_sick))[-_LIKELY_PATCHES:]
            kept = np.concatenate([likely, kept[~np.isin(kept, likely)][:RANDOM_PATCHES]])
        rows.append(
            {
                "patches": pack(patches[kept], basis),
                "may_be_sick": may_be_sick[kept],
                "leaf_targets": _leaf_targets(view, plan.kind)[kept[-RANDOM_PATCHES:]],
                "descriptors": basis.descriptor(tokens, patches, view.rgb).astype(np.float16),
                **{name: getattr(view, name) for name in ("is_original", "is_made_up", "shows_class")},
            }
        )
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def _region(view: View, count: int) -> Mask:
    if view.symptoms is None:
        return np.zeros(count, dtype=bool)
    cover = patch_means(view.symptoms)
    return np.asarray(cover >= min(0.6, np.sort(cover)[-count // 16]))


def _leaf_targets(view: View, kind: Kind) -> Ints:
    """Colour finds most leaves. From its many right guesses, the head learns the others."""
    cover = patch_means(find_leaves(view.rgb).mask)
    if kind == "no_plant":
        return np.full(len(cover), -1, dtype=np.int8)
    if cover.mean() < 0.05 or view.is_made_up:  # colour has missed these leaves
        return np.zeros(len(cover), dtype=np.int8)
    return np.asarray((cover > 0.9).astype(np.int8) - (cover < 0.05))
