"""From a model and some class folders to a better model, or to the reason why not.

The result is the untaught model plus the examples as they stand now, so a changed or withdrawn label leaves no trace.
"""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from leafwatch.arrays import Mask
from leafwatch.errors import DataError, ModelError
from leafwatch.model.archive import Archive, read_archive
from leafwatch.model.manifest import ModelId
from leafwatch.model.patch_heads import tile_score
from leafwatch.model.scout import Scout
from leafwatch.vision.recipes import SCOUT
from leafwatch_export.model_file import check_destination, write_scout
from leafwatch_trainer.fitting.progress import Progress
from leafwatch_trainer.fitting.scout.base import Base, base_of
from leafwatch_trainer.fitting.scout.features import Views, unpack
from leafwatch_trainer.fitting.scout.fit import Assessed
from leafwatch_trainer.fitting.teaching.outcome import Answers, Comparison, Outcome
from leafwatch_trainer.fitting.teaching.photos import read_teaching_set
from leafwatch_trainer.fitting.teaching.refit import Refitted, refit
from leafwatch_trainer.fitting.teaching.teaching_set import TEACHING_SET_FOLDER, TeachingSet

MIN_PHOTOS = 5


def teach(
    model_path: Path,
    data: Sequence[Path],
    out: Path,
    healthy: Sequence[str] = (),
    seed: int = 0,
    progress: Progress | None = None,
) -> Outcome:
    """Writes `out` unless the outcome has an objection."""
    archive = read_archive(model_path, for_trainer=True)
    if (recipe := archive.manifest.recipe) != SCOUT:
        raise ModelError(
            f"Only a scout can be taught, and {model_path} is of the {recipe.name} recipe; "
            "teach a starter, or train a new model from its photos and teach that."
        )
    check_destination(out)
    untaught, base, manifest = _untaught(archive), base_of(archive, model_path), archive.manifest
    given, fields = read_teaching_set(data, manifest.classes, healthy, base, seed, progress or Progress())
    teaching_set = given.replacing(TeachingSet.stored_in(archive), fields)
    if (count := len(teaching_set.examples)) < MIN_PHOTOS:
        raise DataError(f"Teaching takes at least {MIN_PHOTOS} usable photos, to check itself; there are {count}.")

    base_id = manifest.teaching.base if manifest.teaching else ModelId(model_path.stem, archive.sha256)
    refitted = refit(teaching_set, untaught, base, base_id, seed)
    taught = Archive(refitted.manifest, untaught.parts | refitted.parts, "")
    outcome = _compare(Scout("untaught", untaught), Scout("taught", taught), refitted, base)
    if not outcome.objection:
        write_scout(out, taught.manifest, taught.parts | teaching_set.parts())
    return outcome


def _untaught(archive: Archive) -> Archive:
    class_count, manifest = archive.array("elm/output_weights.npy").shape[1], archive.manifest
    return Archive(
        msgspec.structs.replace(manifest, classes=manifest.classes[:class_count], teaching=None),
        {name: part for name, part in archive.parts.items() if not name.startswith(("taught/", TEACHING_SET_FOLDER))},
        "",
    )


def _compare(untaught: Scout, taught: Scout, refitted: Refitted, base: Base) -> Outcome:
    def answers(model: Scout, photos: Views) -> Answers:
        return Answers.of(photos, *_assess(model, photos, base), model.manifest)

    photos, sample = refitted.photos, base.sample
    before, held_out = answers(untaught, photos), refitted.held_out
    after = Answers.of(photos, held_out, refitted.is_like_taught, taught.manifest)
    each_its_own_scene = np.arange(len(sample.labels))
    return Outcome(
        new=Comparison(photos.is_sick, refitted.scenes, before, after),
        carried=Comparison(sample.is_sick, each_its_own_scene, answers(untaught, sample), answers(taught, sample)),
        new_classes=[item.label for item in taught.classes[len(untaught.classes) :] if not item.healthy],
        by_scene=refitted.by_scene,
        is_trusted=refitted.is_trusted,
    )


def _assess(model: Scout, photos: Views, base: Base) -> tuple[Assessed, Mask]:
    scores = np.array([tile_score(model.symptom_head.scores(unpack(row, base.basis))) for row in photos.patches])
    probabilities, novelty, is_like_taught = model.causes(photos.descriptors.astype(np.float32))
    return Assessed(scores, probabilities, novelty), is_like_taught
