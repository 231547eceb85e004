"""From a model and some class folders to a better model, or to the reason why not."""

from collections.abc import Sequence
from pathlib import Path

from leafwatch.diagnosis.result import HEALTHY, UNKNOWN_CAUSE
from leafwatch.errors import ModelError
from leafwatch.model.archive import read_archive
from leafwatch.model.model import load_model
from leafwatch.model.scout import Scout
from leafwatch_export.model_file import check_destination
from leafwatch_trainer.dataset import check_healthy_names, describe_class, read_dataset
from leafwatch_trainer.scout.teaching import teach_scout
from leafwatch_trainer.teaching.field import teach_field
from leafwatch_trainer.teaching.outcome import Outcome
from leafwatch_trainer.teaching.photos import in_the_models_words


def teach(model_path: Path, data: Sequence[Path], out: Path, healthy: Sequence[str] = (), seed: int = 0) -> Outcome:
    """Writes `out` unless the outcome has an objection."""
    model, archive = load_model(model_path), read_archive(model_path, for_trainer=True)
    is_scout, recipe = isinstance(model, Scout), model.manifest.recipe
    if not (is_scout or recipe.pools):
        raise ModelError(f"Only a model of the scout or field recipe can be taught; {model_path} is {recipe.name}.")
    check_destination(out)
    known = [leaf_class.label for leaf_class in model.classes]
    photos = [photo for photo in read_dataset(data, known) if not photo.is_test]
    photos = in_the_models_words(photos, model.classes, may_lack_class=is_scout)
    check_healthy_names({photo.label for photo in photos}, healthy)
    added = sorted({photo.label for photo in photos} - {*known, *((HEALTHY, UNKNOWN_CAUSE) if is_scout else ())})
    classes = (*model.classes, *(describe_class(label, healthy) for label in added))
    if isinstance(model, Scout):
        return teach_scout(model, archive, model_path, photos, classes, out, seed)
    return teach_field(model, archive, model_path, photos, classes, out, seed)
