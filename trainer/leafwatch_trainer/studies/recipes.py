"""Trains every recipe as a user would, scores them on the same photos, and says which to train."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
from msgspec import Struct

from leafwatch.arrays import Floats
from leafwatch.errors import DataError
from leafwatch.vision.recipes import SCOUT
from leafwatch_trainer.data.audit import Audited
from leafwatch_trainer.data.class_names import check_names
from leafwatch_trainer.data.dataset import Photo
from leafwatch_trainer.data.folds import assign_folds
from leafwatch_trainer.execution.executor import Executor
from leafwatch_trainer.studies.evaluation import Prediction, score_predictions
from leafwatch_trainer.studies.left_out import Trial, source_trials
from leafwatch_trainer.training import Options

RECIPE_NAMES = (SCOUT.name, "field", "ildd", "wheat-rf")
WRONG_ANSWER_COST = 4  # against 1 for a right one: an answer is worth giving if it is right four times in five
_SURE, _LIKELY = 0.95, 0.8
_RESAMPLES = 2000


class RecipeScore(Struct):
    name: str
    score: float  # right answers less the cost of the wrong ones, per 100 photos
    answered: float
    wrong: float
    named: float
    sick_called_healthy: float | None


class Advice(Struct):
    recipe: str | None  # the one to train
    sentences: list[str]
    scores: list[RecipeScore]  # the best first


def compare_recipes(audited: Audited, pool: Sequence[Photo], seed: int, executor: Executor) -> Advice:
    results: dict[str, list[Prediction]] = {name: [] for name in RECIPE_NAMES}
    try:
        check_names({photo.label for photo in pool}, ())
    except DataError:
        return Advice(
            None, ["No recipe was tried: call each healthy class healthy, and each other after its disease."], []
        )
    cause = ""
    for is_elsewhere, words, trials in _tests(audited, pool, seed):
        for trial in trials:
            try:
                own = {name: trial.run(Options(name, seed=seed), executor)[1] for name in RECIPE_NAMES}
            except DataError as error:
                cause = str(error)
                continue
            results = {name: results[name] + own[name] for name in RECIPE_NAMES}
        if results[SCOUT.name]:
            groups = {photo.path: photo.group for photo in (*pool, *audited.test_photos)}
            return advise(results, [groups[item.path] for item in results[SCOUT.name]], words, is_elsewhere)
    return Advice(None, [f"No recipe can be trained on these photos. {cause}"], [])


def _tests(audited: Audited, pool: Sequence[Photo], seed: int) -> list[tuple[bool, str, list[Trial]]]:
    """The most telling first."""
    sources = {photo.source for photo in pool}
    is_other_set = all(photo.source not in sources for photo in audited.test_photos)
    test_trials = [Trial.of("test", pool, audited.test_photos)] if audited.test_photos else []
    test = (is_other_set, "the test set", test_trials)
    left_out = (True, "each source, left out in turn", list(source_trials(pool)))
    tests = [test, left_out] if is_other_set else [left_out, test]
    with suppress(DataError):
        folds = assign_folds(pool, seed)
        seen, held = (
            [photo for photo, fold in zip(pool, folds, strict=True) if (fold == 0) == x] for x in (False, True)
        )
        tests.append((False, "a fifth of the groups, held out", [Trial.of("held out", seen, held)]))
    return tests


def advise(
    results: Mapping[str, Sequence[Prediction]], groups: Sequence[str], scored_on: str, is_elsewhere: bool
) -> Advice:
    """`scout` is the default, so another recipe must beat it surely."""
    points = {
        name: np.array([-WRONG_ANSWER_COST if x.is_wrong else int(x.answered) for x in own])
        for name, own in results.items()
    }
    scores = sorted((_score(name, own, points[name]) for name, own in results.items()), key=lambda item: -item.score)
    rival = next(item.name for item in scores if item.name != SCOUT.name)
    leads = _resampled_sums(points[SCOUT.name] - points[rival], groups)
    scout_wins, rival_wins = float((leads > 0).mean()), float((leads < 0).mean())
    recipe, other, wins = (rival, SCOUT.name, rival_wins) if rival_wins >= _SURE else (SCOUT.name, rival, scout_wins)
    evidence = f"it beats {other} in {wins:.0%} of {_RESAMPLES:,} resamples of the {len(set(groups))} groups"
    if wins >= _LIKELY:
        sureness = f"That is {'sure' if wins >= _SURE else 'likely, but not sure'} on these photos: {evidence}."
    else:
        sureness = f"These photos do not show that it is better than {other}: {evidence}. It is the default."
    sentences = [f"Train {recipe}.", sureness, f"Scored on {len(groups)} photos: {scored_on}."]
    if not is_elsewhere:
        sentences.append(
            "They come from the same source as the training photos, so every figure is too good. "
            "For a camera on another farm, give photos from there as --test, or train scout, which carries over best."
        )
    return Advice(recipe, sentences, scores)


def _score(name: str, predictions: Sequence[Prediction], points: Floats) -> RecipeScore:
    own = score_predictions(predictions, set())
    return RecipeScore(name, 100 * float(points.mean()), own.answered, own.wrong, own.named, own.sick_called_healthy)


def _resampled_sums(values: Floats, groups: Sequence[str]) -> Floats:
    """Whole groups are drawn, since the photos of one leaf are not independent."""
    sums = np.bincount(np.unique(groups, return_inverse=True)[1], weights=values)
    return np.asarray(np.random.default_rng(0).choice(sums, (_RESAMPLES, len(sums))).sum(axis=1))
