"""From photos to a scout's model file."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from leafwatch.arrays import Floats
from leafwatch.model.manifest import LeafClass, Manifest
from leafwatch.model.patch_heads import TOP_PATCHES, Basis
from leafwatch_export.model_file import write_scout
from leafwatch_trainer.data.class_names import describe_class, describe_classes, has_no_cause
from leafwatch_trainer.data.dataset import Photo
from leafwatch_trainer.data.fetching.encoder import ensure_encoder
from leafwatch_trainer.data.folds import FOLDS, assign_folds, check_class_sizes
from leafwatch_trainer.execution.executor import Executor
from leafwatch_trainer.fitting.moments import NO_CLASS
from leafwatch_trainer.fitting.scout.base import Base
from leafwatch_trainer.fitting.scout.basis import learn_basis
from leafwatch_trainer.fitting.scout.causes import Examples
from leafwatch_trainer.fitting.scout.features import Views, extract_views, source_numbers, unpack
from leafwatch_trainer.fitting.scout.fit import Fitted, fit_scout
from leafwatch_trainer.fitting.scout.metrics import measure
from leafwatch_trainer.fitting.scout.samples import Sample, plan_original_jobs

_KEPT_PHOTOS = 250


@dataclass(frozen=True)
class PreparedScout:
    """The slow half of training, done. Several models can be fitted to parts of it."""

    classes: tuple[LeafClass, ...]
    sources: dict[str, int]
    views: Views
    basis: Basis
    base: Base | None
    credits: tuple[str, ...]
    seed: int

    def without(self, *sources: str) -> "PreparedScout":
        """Classes that only these sources have are left out with them."""
        views = self.views.rows(~np.isin(self.views.sources, [self.sources[source] for source in sources]))
        left = np.unique(views.labels[views.labels != NO_CLASS])
        labels = np.where(views.labels == NO_CLASS, NO_CLASS, np.searchsorted(left, views.labels))
        return replace(self, classes=tuple(self.classes[index] for index in left), views=replace(views, labels=labels))

    def write(self, out: Path) -> Manifest:
        fitted = fit_scout(self.views, self.classes, self.basis, self.base, self.seed)
        metrics = measure(fitted.photos, fitted.held_out, fitted.manifest)
        scores = {f"validation_{name}": round(getattr(metrics, name), 4) for name in ("accuracy", "answered", "wrong")}
        credits = (*self.credits, *(self.base.credits if self.base else ()))
        manifest = msgspec.structs.replace(
            fitted.manifest, credits=credits, scores={"photos": int((fitted.photos.labels != NO_CLASS).sum())} | scores
        )
        write_scout(out, manifest, fitted.parts() | self._as_base(fitted, credits).parts())
        return manifest

    def _as_base(self, fitted: Fitted, credits: tuple[str, ...]) -> Base:
        assert fitted.manifest.thresholds
        examples, head = Examples.of(fitted.photos), fitted.sums.symptom_head()
        sample = fitted.photos.rows(examples.spread_over_classes(_KEPT_PHOTOS, self.seed))
        # The patches that make up a photo's score are enough to score it again.
        top = np.array([np.argsort(head.scores(unpack(row, self.basis)))[-TOP_PATCHES:] for row in sample.patches])
        patches = np.take_along_axis(sample.patches, top[..., None], axis=1)
        sample = replace(sample, patches=patches, may_be_sick=sample.may_be_sick[:, :TOP_PATCHES])
        return Base(self.basis, fitted.sums, fitted.manifest.thresholds, sample, credits)


def _sample_of(photo: Photo, classes: Sequence[LeafClass], fold: int) -> Sample:
    """A label that is no class is `unknown_cause` or `healthy`."""
    for index, leaf_class in enumerate(classes):
        if leaf_class.label == photo.label:
            return Sample(photo.path, "healthy" if leaf_class.healthy else "sick", photo.source, fold, index)
    return Sample(photo.path, "sick" if has_no_cause(photo.label) else "healthy", photo.source, fold)


def embed_photos(
    photos: Sequence[Photo], base: Base, healthy: Collection[str], seed: int, executor: Executor
) -> Floats:
    """The encoder's row for each whole photo. Training finds the rest of that pass in the cache."""
    ensure_encoder()
    samples = [
        Sample(photo.path, "healthy" if describe_class(photo.label, healthy).healthy else "sick", photo.source)
        for photo in photos
    ]
    views = extract_views(samples, base.basis, base.sums.symptom_head(), seed, executor, plan_original_jobs)
    embeddings = np.zeros((len(photos), len(base.basis.global_scale)), dtype=np.float32)
    embeddings[views.photo_numbers] = base.basis.whole_picture(views.descriptors) / base.basis.global_scale
    return embeddings


def prepare_scout(
    photos: Sequence[Photo],
    base: Base | None,
    others: Sequence[Sample] = (),
    healthy: Collection[str] = (),
    credits: Sequence[str] = (),
    seed: int = 0,
    executor: Executor | None = None,
) -> PreparedScout:
    """`others` belong to no class: healthy canopies, and pictures without a plant."""
    executor = executor or Executor()
    classes = describe_classes({photo.label for photo in photos if not has_no_cause(photo.label)}, healthy)
    folds = assign_folds(photos, seed).tolist()
    samples = [_sample_of(photo, classes, fold) for photo, fold in zip(photos, folds, strict=True)]
    samples += [replace(sample, fold=number % FOLDS) for number, sample in enumerate(others)]
    ensure_encoder()
    basis = base.basis if base else learn_basis(samples, seed, executor)
    views = extract_views(samples, basis, base.sums.symptom_head() if base else None, seed, executor)
    usable = [photos[number] for number in np.unique(views.photo_numbers) if number < len(photos)]
    check_class_sizes(usable, [leaf_class.label for leaf_class in classes])
    return PreparedScout(classes, source_numbers(samples), views, basis, base, tuple(credits), seed)
