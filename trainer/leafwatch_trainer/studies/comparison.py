"""From a data set to both studies."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from msgspec import Struct

from leafwatch.errors import DataError
from leafwatch_trainer.data.audit import Audit, audit
from leafwatch_trainer.data.class_names import check_class_count
from leafwatch_trainer.data.dataset import Photo, held_for_testing, read_dataset
from leafwatch_trainer.data.folds import check_class_sizes
from leafwatch_trainer.execution.executor import Executor
from leafwatch_trainer.studies.evaluation import Evaluation, Prediction, score_predictions
from leafwatch_trainer.studies.features import descriptors
from leafwatch_trainer.studies.recipes import Advice, compare_recipes
from leafwatch_trainer.studies.splits import make_splits
from leafwatch_trainer.studies.study import DESIGNS, Bench, Study
from leafwatch_trainer.training import Options, audit_for


@dataclass(frozen=True)
class Protocol:
    studies: Sequence[str] = tuple(DESIGNS)
    folds: int = 10
    seeds: int = 30
    seed: int = 0
    max_photos: int = 10_000  # an SVM's time grows with the square
    seeded_at_random: bool = False  # as in the papers
    compares_recipes: bool = False  # this needs the encoder


class Comparison(Struct):
    photos: int
    tuning_photos: int
    test_photos: int
    groups: int
    folds: int
    audit: Audit
    studies: dict[str, Study]
    forest: Evaluation  # of the last study, on the test photos or else on held-out groups
    advice: Advice | None


def compare(photos: Sequence[Photo], protocol: Protocol, executor: Executor) -> tuple[Comparison, list[Prediction]]:
    check_class_count({photo.label for photo in photos})
    audited = (
        audit_for(Options(seed=protocol.seed), photos, executor)
        if protocol.compares_recipes
        else audit(photos, executor)
    )
    names = sorted(audited.audit.class_sizes)
    if len(names) < 2:
        raise DataError(f"A comparison needs at least two classes, but there is only {names[0]!r}.")
    if unknown := {photo.label for photo in audited.test_photos} - set(names):
        raise DataError(f"The test photos have the class {min(unknown)!r}, which the others lack; remove it.")
    check_class_sizes(audited.photos, names)
    pool = _at_most(protocol.max_photos, audited.photos, protocol.seed)
    everyone = [*pool, *audited.test_photos]
    labels = np.searchsorted(names, [photo.label for photo in everyone])
    groups = np.unique([photo.group for photo in pool], return_inverse=True)[1]
    splits = make_splits(
        labels[: len(pool)], groups, protocol.folds, protocol.seeds, protocol.seed, protocol.seeded_at_random
    )
    studies = {}
    for name in protocol.studies:
        bench = Bench(descriptors(name, everyone, executor), labels, len(pool), splits, protocol.seed)
        studies[name] = bench.run(DESIGNS[name])
    predictions = [
        Prediction.of_guess(everyone[row], names[scores.argmax()], float(scores.max()))
        for row, scores in zip(*bench.forest_probabilities(DESIGNS[name]), strict=True)
    ]
    sizes = (len(pool), len(splits.tuning), len(audited.test_photos), int(groups.max()) + 1, len(splits.grouped))
    advice = compare_recipes(audited, pool, protocol.seed, executor) if protocol.compares_recipes else None
    return Comparison(*sizes, audited.audit, studies, score_predictions(predictions, set(names)), advice), predictions


def read_with_test(data: Sequence[Path], test: Path | None) -> list[Photo]:
    """A test set replaces any test split of the data."""
    photos = read_dataset(data)
    if test is None:
        return photos
    # Two sets may both have a "plant 1" without sharing a plant. Copies of a picture are still found.
    tested = [
        replace(photo, is_test=True, group=f"test: {photo.group}")
        for photo in held_for_testing(read_dataset([test], {p.label for p in photos}))
    ]
    return [photo for photo in photos if not photo.is_test] + tested


def _at_most(count: int, photos: Sequence[Photo], seed: int) -> list[Photo]:
    """The same share of every class."""
    sizes, taken, chosen = Counter(photo.label for photo in photos), Counter[str](), []
    for index in np.random.default_rng(seed).permutation(len(photos)):
        label = photos[index].label
        taken[label] += 1
        if taken[label] <= max(10, sizes[label] * count / len(photos)):
            chosen.append(index)
    return [photos[index] for index in sorted(chosen)]
