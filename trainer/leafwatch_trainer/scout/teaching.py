"""Teaches a scout. The result is its base plus the taught photos as they are labelled now."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from leafwatch.arrays import Ints
from leafwatch.errors import DataError
from leafwatch.model.archive import TRAINER_ONLY, Archive
from leafwatch.model.manifest import LeafClass, Manifest
from leafwatch.model.patch_heads import PatchElm
from leafwatch.model.scout import Scout
from leafwatch_export.model_file import array_parts, write_scout
from leafwatch_trainer.dataset import Photo
from leafwatch_trainer.folds import folds_of_groups
from leafwatch_trainer.scout.base import Base, base_of
from leafwatch_trainer.scout.features import Views, extract_views
from leafwatch_trainer.scout.fit import Assessed, Fitted, fit_scout
from leafwatch_trainer.scout.metrics import measure
from leafwatch_trainer.scout.symptoms import score_views
from leafwatch_trainer.scout.training import sample_of
from leafwatch_trainer.teaching.outcome import Outcome, check_enough
from leafwatch_trainer.teaching.photos import group_number, numbered
from leafwatch_trainer.workforce import Workforce

_FOLDER = "teach/taught"
_FEW_SICK_PHOTOS = 5


@dataclass(frozen=True)
class TeachingSet:
    """A photo's number comes from its content, so one that is taught again is recognised."""

    views: Views
    groups: Ints

    def labelled(self) -> set[tuple[int, int, bool]]:
        photos = self.views.rows(self.views.is_original)
        return set(zip(photos.photo_numbers.tolist(), photos.labels.tolist(), photos.is_sick.tolist(), strict=True))


def teach_scout(
    model: Scout,
    archive: Archive,
    path: Path,
    photos: Sequence[Photo],
    classes: Sequence[LeafClass],
    out: Path,
    seed: int,
) -> Outcome:
    """Writes `out` unless the outcome has an objection."""
    base = base_of(archive, path)
    taught, fresh = _merged(archive, _extract(photos, classes, base, seed))
    check_enough(int(taught.views.is_original.sum()), taught.views.labels, model.classes, classes)
    by_group = len(np.unique(taught.groups)) > 1
    groups = taught.groups if by_group else taught.views.photo_numbers
    views = replace(taught.views, folds=folds_of_groups(taught.views.is_sick.astype(int), groups, seed))
    trained = msgspec.json.decode(archive.parts.get(f"{_FOLDER}/trained.json") or _json(model.manifest), type=Manifest)
    fitted = fit_scout(views, classes, base.basis, base, seed, taught=trained)

    is_fresh, head = np.isin(fitted.photos.photo_numbers, fresh), PatchElm(**archive.arrays("symptoms"))
    new, held_out = fitted.photos.rows(is_fresh), Assessed(*(x[is_fresh] for x in asdict(fitted.held_out).values()))
    before_new, before_old = (
        measure(rows, _assessed_before(rows, model, head, base), model.manifest) for rows in (new, base.sample)
    )
    outcome = Outcome(
        new_classes=[leaf_class.label for leaf_class in classes[len(model.classes) :]],
        by_group=by_group,
        lacks_disease=fitted.photos.is_sick.sum() < _FEW_SICK_PHOTOS,
        new=(before_new, measure(new, held_out, fitted.manifest)),
        old=(before_old, measure(base.sample, _assessed_after(base.sample, fitted), fitted.manifest)),
    )
    if not outcome.objection:
        scores = trained.scores | outcome.scores(len(fitted.photos.labels))
        parts = {name: part for name, part in archive.parts.items() if name.startswith(TRAINER_ONLY)}
        parts |= array_parts(_FOLDER, asdict(taught.views) | {"groups": taught.groups})
        parts[f"{_FOLDER}/trained.json"] = _json(trained)
        manifest = msgspec.structs.replace(fitted.manifest, credits=trained.credits, scores=scores)
        write_scout(out, manifest, parts | fitted.parts())
    return outcome


def _json(manifest: Manifest) -> bytes:
    return msgspec.json.encode(msgspec.structs.replace(manifest, probes=(), parts={}))


def _extract(photos: Sequence[Photo], classes: Sequence[LeafClass], base: Base, seed: int) -> TeachingSet:
    workforce = Workforce()
    by_number = numbered(photos, workforce)
    groups = np.array([group_number(photo, number) for number, photo in by_number.items()])
    # Each group is a fold of its own here, so that no composite mixes two groups.
    samples = [
        replace(sample_of(photo, classes, group), source="taught")
        for photo, group in zip(by_number.values(), groups.tolist(), strict=True)
    ]
    views = extract_views(samples, base.basis, base.sums.symptom_head(), seed, workforce)
    numbers = np.array(list(by_number))[views.photo_numbers]
    return TeachingSet(replace(views, photo_numbers=numbers), groups[views.photo_numbers])


def _merged(archive: Archive, given: TeachingSet) -> tuple[TeachingSet, list[int]]:
    """Also the numbers of the photos that are new, or newly labelled. A later label replaces an earlier one."""
    stored = archive.arrays(_FOLDER)
    groups = stored.pop("groups", given.groups[:0])
    earlier = TeachingSet(Views(**stored) if stored else given.views.rows(groups), groups)
    if not (fresh := given.labelled() - earlier.labelled()):
        raise DataError("The model has already been taught all these photos.")
    kept = ~np.isin(earlier.views.photo_numbers, given.views.photo_numbers)
    views = Views.joined([earlier.views.rows(kept), given.views])
    return TeachingSet(views, np.concatenate([earlier.groups[kept], given.groups])), [number for number, *_ in fresh]


def _assessed_before(photos: Views, model: Scout, head: PatchElm, base: Base) -> Assessed:
    scores = score_views(photos.patches, base.basis, head, base.basis.pooling_weights)
    return Assessed(scores, *model.causes(photos.descriptors.astype(np.float32)))


def _assessed_after(photos: Views, fitted: Fitted) -> Assessed:
    scores = score_views(photos.patches, fitted.basis, fitted.sums.symptom_head(), fitted.basis.pooling_weights)
    class_scores, novelty = fitted.causes.assess(photos.descriptors.astype(np.float32))
    return Assessed(scores, class_scores.probabilities(fitted.manifest.calibration), novelty)
