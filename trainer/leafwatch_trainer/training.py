"""From class folders to a model file."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from leafwatch.arrays import Ints, Mask
from leafwatch.errors import ConfigError, DataError
from leafwatch.model.manifest import LeafClass, Manifest
from leafwatch.model.starters import STARTERS_FOLDER
from leafwatch.vision.photos import find_photos
from leafwatch.vision.recipes import RECIPES, SCOUT
from leafwatch_export.model_file import array_parts, check_destination, write_model
from leafwatch_trainer.data.audit import Audited, audit
from leafwatch_trainer.data.class_names import check_names, describe_class, describe_classes
from leafwatch_trainer.data.dataset import Photo, read_dataset
from leafwatch_trainer.data.folds import FOLDS, assign_folds, check_class_sizes
from leafwatch_trainer.execution.executor import Executor
from leafwatch_trainer.fitting.classifier_fit import fit_model
from leafwatch_trainer.fitting.dictionary import learn_dictionary
from leafwatch_trainer.fitting.extraction import FeatureTable, Task, Tools, extract_table, sample_cells
from leafwatch_trainer.fitting.moments import NO_CLASS
from leafwatch_trainer.fitting.planning import copies_per_photo, plan_tasks
from leafwatch_trainer.fitting.progress import Progress
from leafwatch_trainer.fitting.scout.base import read_base
from leafwatch_trainer.fitting.scout.label_check import doubtful_classes
from leafwatch_trainer.fitting.scout.samples import Sample
from leafwatch_trainer.fitting.scout.training import embed_photos, prepare_scout

_SCOUT_BASE = STARTERS_FOLDER / "crops.leafmodel"


@dataclass(frozen=True)
class Options:
    recipe: str = SCOUT.name
    healthy: Sequence[str] = ()
    unsure: Sequence[Path] = ()  # folders of photos that must get no answer
    credits: Sequence[str] = ()
    seed: int = 0


@dataclass(frozen=True)
class Prepared:
    """The slow half of training, done. Several models can be fitted to parts of it."""

    options: Options
    classes: tuple[LeafClass, ...]
    tasks: Sequence[Task]
    tools: Tools
    table: FeatureTable
    folds: Ints  # of each photo

    def write(self, out: Path, rows: Mask | None = None) -> Manifest:
        table = self.table if rows is None else self.table.rows(rows)
        folds, seed = self.folds[table.photo_numbers], self.options.seed
        manifest, parts = fit_model(self.tools.recipe, self.classes, table, folds, seed)
        manifest = replace(manifest, credits=tuple(self.options.credits))
        if self.tools.dictionary:
            parts |= array_parts("dictionary", asdict(self.tools.dictionary))
        write_model(out, manifest, parts, table.features.std(axis=0))
        return manifest


def prepare(
    photos: Sequence[Photo], options: Options, unsure: Sequence[Path] = (), executor: Executor | None = None
) -> Prepared:
    """For every recipe but scout. A row's photo number is its place in `photos`; the `unsure` photos follow those."""
    recipe, executor = RECIPES[options.recipe], executor or Executor()
    if not recipe.pools and unsure:
        raise ConfigError("--unsure works only with the recipes scout and field.")
    classes = describe_classes({photo.label for photo in photos}, options.healthy)
    names = [leaf_class.label for leaf_class in classes]
    labels = np.array([names.index(photo.label) for photo in photos] + [NO_CLASS] * len(unsure))
    folds = np.concatenate([assign_folds(photos, options.seed), np.arange(len(unsure)) % FOLDS])

    copies = copies_per_photo(len(labels)) if recipe.pools else 0
    tasks = plan_tasks([*(photo.path for photo in photos), *unsure], labels, folds, classes, copies, options.seed)
    dictionary = learn_dictionary(sample_cells(tasks, options.seed, executor), options.seed) if recipe.pools else None
    tools = Tools(recipe, dictionary)
    table = extract_table(tasks, tools, executor)
    check_class_sizes([photos[number] for number in np.unique(table.photo_numbers) if number < len(photos)], names)
    return Prepared(options, classes, tasks, tools, table, folds)


def train(
    data: Sequence[Path],
    out: Path,
    options: Options,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Manifest:
    """Test photos are audited, but never trained on."""
    photos, executor, progress = read_dataset(data), executor or Executor(), progress or Progress()
    counts = Counter(photo.label for photo in photos)
    check_names(counts, options.healthy)
    progress.classes_read({describe_class(label, options.healthy): count for label, count in counts.items()})
    _unsure_photos(options)
    check_destination(out)
    progress.audited(audited := audit_for(options, photos, executor))
    describe_classes(audited.audit.class_sizes, options.healthy)
    check_class_sizes(audited.photos, audited.audit.class_sizes)
    # An unusable photo keeps its place, so that mending it changes no other photo's copies.
    regrouped = {photo.path: photo for photo in audited.photos}
    photos = [regrouped.get(photo.path, photo) for photo in photos if not photo.is_test]
    return fit(photos, out, options, executor, progress)


def audit_for(options: Options, photos: Sequence[Photo], executor: Executor) -> Audited:
    """Only a scout's audit uses the encoder, since the other recipes need no download."""
    if options.recipe != SCOUT.name:
        return audit(photos, executor)
    base = read_base(_SCOUT_BASE)
    return audit(photos, executor, lambda some: embed_photos(some, base, options.healthy, options.seed, executor))


def fit(
    photos: Sequence[Photo], out: Path, options: Options, executor: Executor, progress: Progress | None = None
) -> Manifest:
    """Writes a model of audited photos."""
    unsure = _unsure_photos(options)
    if options.recipe != SCOUT.name:
        return prepare(photos, options, unsure, executor).write(out)
    base, others = read_base(_SCOUT_BASE), [Sample(path, "no_plant", "") for path in unsure]
    prepared = prepare_scout(photos, base, others, options.healthy, options.credits, options.seed, executor)
    if progress:
        for sentence in doubtful_classes(prepared.views, prepared.views.labels, prepared.classes, base):
            progress.doubt(sentence)
    return prepared.write(out)


def _unsure_photos(options: Options) -> list[Path]:
    unsure = []
    for folder in options.unsure:
        if not (found := find_photos(folder)):
            raise DataError(f"There are no photos in {folder}.")
        unsure += found
    return unsure
