"""Learns the basis, for a model that starts from nothing. Other models keep their base's."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.linalg import block_diag

from leafwatch.arrays import Floats, Mask
from leafwatch.model.encoder import open_encoder
from leafwatch.model.patch_heads import TOP_PATCHES, Basis, linear
from leafwatch.vision.patches import COLOUR_FEATURES, patch_colours, to_lab
from leafwatch.vision.photos import read_photo
from leafwatch_trainer.data.fetching.encoder import ensure_encoder
from leafwatch_trainer.execution.cache import Arrays
from leafwatch_trainer.execution.executor import Executor
from leafwatch_trainer.execution.jobs import Job
from leafwatch_trainer.fitting.moments import half_precision
from leafwatch_trainer.fitting.scout.ridge import Sums
from leafwatch_trainer.fitting.scout.samples import Sample
from leafwatch_trainer.fitting.scout.views import distant_view, vary

_SOURCES = 2  # the largest. All others stay unseen, so that leaving one out later is a fair test.
_CLOSE_VIEWS, _DISTANT_VIEWS = 1400, 400
_HALVINGS = (0.5, 3.2)
_COMPONENTS = 248
_WHITENING = 0.1  # the power of its variance by which a component is divided
_COLOUR_VARIANCE = 0.1  # against 1 for the components together
_GLOBAL_FEATURES = 384  # those of the last layer
_HISTOGRAM_WEIGHT = 0.3
_POOLING_RIDGE, _DISTANCE_RIDGE = 1e-3, 3e-3
_ROUNDS = 4


def learn_basis(samples: Sequence[Sample], seed: int, executor: Executor) -> Basis:
    rng = np.random.default_rng(seed)
    closeups = [sample for sample in samples if sample.kind in ("healthy", "sick")]
    sources = [source for source, _ in Counter(sample.source for sample in closeups).most_common(_SOURCES)]
    pool = [sample for sample in closeups if sample.source in sources]
    sizes = Counter((sample.source, sample.kind) for sample in pool)
    chances = np.array([1 / sizes[sample.source, sample.kind] for sample in pool])
    picked = rng.choice(len(pool), min(_CLOSE_VIEWS, len(pool)), replace=False, p=chances / chances.sum())
    close = [pool[index] for index in picked]
    halvings = np.r_[np.zeros(len(close)), rng.uniform(*_HALVINGS, min(_DISTANT_VIEWS, len(close))).round(2)]
    jobs = [Job((sample.path,), (0.0, [seed, number])) for number, sample in enumerate(close)]
    for number, far in enumerate(halvings[len(close) :].tolist()):
        jobs.append(Job(tuple(close[index].path for index in rng.choice(len(close), 3)), (far, [seed, number])))
    results = list(executor.results("Basis", _encode, "", jobs, [ensure_encoder()]))
    usable = np.array([not isinstance(result, str) for result in results])
    views = [result for result in results if not isinstance(result, str)]

    basis = _principal_components(views)
    patches = np.array([basis.project(view["tokens"].astype(np.float32), view["colours"]) for view in views])
    is_sick = np.array([sample.kind == "sick" for sample in close])[usable[: len(close)]]
    return replace(
        basis,
        spread=patches[:, ::7].std(axis=(0, 1)) + np.float32(1e-6),
        pooling_weights=_pooling_weights(patches[: len(is_sick)], is_sick),
        distance_weights=Sums.of(patches.mean(axis=1), halvings[usable], np.ones(len(views))).solve(_DISTANCE_RIDGE),
    )


def _encode(encoder_path: Path, *job: object) -> Arrays:
    *paths, halvings, seed = job
    assert isinstance(halvings, float)
    assert isinstance(seed, list)
    photos, rng = [read_photo(Path(str(path))) for path in paths], np.random.default_rng(seed)
    rgb = distant_view(photos, halvings, rng) if halvings else vary(photos[0], rng)
    return {"tokens": open_encoder(encoder_path)(rgb).astype(np.float16), "colours": patch_colours(to_lab(rgb))}


def _principal_components(views: Sequence[Arrays]) -> Basis:
    features = np.vstack([view["tokens"][1::7] for view in views]).astype(np.float32)
    colours = np.vstack([view["colours"][::7] for view in views])
    deviations = features.std(axis=0)
    variances, axes = np.linalg.eigh(np.cov((features / deviations).T))
    variances = variances[-_COMPONENTS:]
    length = np.sqrt((variances ** (1 - 2 * _WHITENING)).sum())
    projection = axes[:, -_COMPONENTS:] / variances**_WHITENING / length / deviations[:, None]
    colour_scale = np.sqrt(_COLOUR_VARIANCE / COLOUR_FEATURES) / (colours.std(axis=0) + 1e-3)
    unset = np.empty(0, dtype=np.float32)
    return Basis(
        mean=np.concatenate([features.mean(axis=0), colours.mean(axis=0)]),
        projection=half_precision(block_diag(projection, np.diag(colour_scale))),
        spread=unset,
        global_scale=1 / (deviations[-_GLOBAL_FEATURES:] * np.float32(np.sqrt(variances.sum()))),
        colour_weight=np.array([_HISTOGRAM_WEIGHT], dtype=np.float32),
        pooling_weights=unset,
        distance_weights=unset,
    )


def _pooling_weights(patches: Floats, is_sick: Mask) -> Floats:
    targets = np.where(is_sick, 1.0, -1.0)
    weights = Sums.of(patches.mean(axis=1), targets, np.ones(len(targets))).solve(_POOLING_RIDGE / 10)
    for _ in range(_ROUNDS):
        top = np.argsort(linear(patches, weights), axis=1)[:, -TOP_PATCHES:]
        rows = np.take_along_axis(patches, top[..., None], axis=1).reshape(-1, patches.shape[2])
        weights = Sums.of(rows, targets.repeat(TOP_PATCHES), np.ones(len(rows))).solve(_POOLING_RIDGE)
    return weights
