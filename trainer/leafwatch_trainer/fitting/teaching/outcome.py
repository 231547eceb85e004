"""What teaching changed, in counts and in words, and whether that is good enough to keep."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from leafwatch.arrays import Floats, Ints, Mask
from leafwatch.diagnosis.naming import name_limits
from leafwatch.model.manifest import Manifest
from leafwatch.wording import condition_words
from leafwatch_trainer.fitting.moments import NO_CLASS
from leafwatch_trainer.fitting.scout.features import Views
from leafwatch_trainer.fitting.scout.fit import Assessed

# Shares of the examples that the model carries.
_MOST_NEWLY_MISSED, _MOST_NO_LONGER_FOUND, _MOST_NEWLY_WRONG = 0.01, 0.05, 0.02
# Of the new scenes.
_MOST_WRONG, _MOST_MISSED, _MOST_CONTRADICTED = 0.1, 1 / 3, 0.5
_MARGIN_SCENES = 1.5


@dataclass(frozen=True)
class Answers:
    """For some photos. They are features only, so the checks of picture and distance are left out."""

    healthy: Mask
    diseased: Mask
    named_right: Mask
    named_wrong: Mask

    @classmethod
    def of(cls, photos: Views, assessed: Assessed, is_like_taught: Mask, manifest: Manifest) -> Self:
        assert manifest.thresholds
        limits, best = manifest.thresholds.symptoms, assessed.probabilities.argmax(axis=1)
        diseased = assessed.symptom_scores >= limits.min_sick_score
        min_confidence, max_novelty = np.array([name_limits(manifest, flag) for flag in is_like_taught]).T
        named = diseased & (assessed.probabilities.max(axis=1) >= min_confidence) & (assessed.novelty <= max_novelty)
        named &= ~np.array([item.healthy for item in manifest.classes])[best] & (photos.labels != NO_CLASS)
        is_right = best == photos.labels
        return cls(assessed.symptom_scores <= limits.max_healthy_score, diseased, named & is_right, named & ~is_right)


@dataclass(frozen=True)
class Comparison:
    """The untaught model against the taught one, on the same photos."""

    is_sick: Mask
    scenes: Ints
    before: Answers
    after: Answers

    def scene_count(self, rows: Mask) -> int:
        return len(np.unique(self.scenes[rows]))

    def share(self, flags: Mask, rows: Mask) -> float:
        """Each scene counts once, however many tiles it has."""
        _, places, sizes = np.unique(self.scenes[rows], return_inverse=True, return_counts=True)
        weights: Floats = 1 / sizes[places]
        return float(weights[flags[rows]].sum() / max(len(sizes), 1))

    def shares(self, answer: str, rows: Mask) -> tuple[float, float]:
        return self.share(getattr(self.before, answer), rows), self.share(getattr(self.after, answer), rows)

    def wrong_shares(self) -> list[float]:
        each = (
            np.where(self.is_sick, answers.healthy | answers.named_wrong, answers.diseased)
            for answers in (self.before, self.after)
        )
        return [self.share(wrong, np.ones_like(wrong)) for wrong in each]

    def counts(self, answer: str, rows: Mask, words: str = "") -> str:
        before, after = (getattr(answers, answer)[rows].sum() for answers in (self.before, self.after))
        return f"{after}{words} (untaught: {before})"


@dataclass(frozen=True)
class Outcome:
    new: Comparison  # each photo while its scene was left out
    carried: Comparison  # on the examples that the model carries
    new_classes: list[str]
    by_scene: bool
    is_trusted: bool  # it has seen enough sick scenes to overrule the base

    @property
    def objection(self) -> str | None:
        new, carried = self.new, self.carried
        alarms = new.share(new.before.diseased, ~new.is_sick)
        missed, still_missed = new.shares("healthy", new.is_sick)
        if alarms > _MOST_CONTRADICTED and (not self.is_trusted or missed > _MOST_CONTRADICTED):
            return "most of the pictures labelled healthy show symptoms; check the labels, and add sick pictures"
        carried_missed, found = (np.diff(carried.shares(x, carried.is_sick))[0] for x in ("healthy", "diseased"))
        if carried_missed > _MOST_NEWLY_MISSED or found < -_MOST_NO_LONGER_FOUND:
            return "it would overlook diseases that it finds now; check the labels of the healthy pictures"
        if np.diff(carried.wrong_shares())[0] > _MOST_NEWLY_WRONG:
            return "it would get worse on the photos that it was trained on; check the labels"
        sick_scenes = max(new.scene_count(new.is_sick), 1)
        if still_missed > missed + 1 / sick_scenes or (still_missed > _MOST_MISSED and still_missed >= missed):
            return "it would call your sick pictures healthy; check the labels, and add sick pictures from other days"
        wrong, wrong_after = new.wrong_shares()
        if wrong_after > max(wrong, _MOST_WRONG) + _MARGIN_SCENES / len(np.unique(new.scenes)):
            return "it would give more wrong answers on your pictures; check the labels, and add some from other days"
        return None

    @property
    def sentences(self) -> list[str]:
        """No figure is given without photos behind it."""
        new, carried, lines = self.new, self.carried, []
        healthy, sick = ~new.is_sick, new.is_sick
        if self.new_classes:
            lines.append(f"New names: {', '.join(map(condition_words, self.new_classes))}.")
        if healthy.any():
            lines.append(
                f"Of your {_pictures(new, healthy, 'healthy')}, it calls "
                f"{new.counts('healthy', healthy, ' healthy')}, and {new.counts('diseased', healthy, ' sick')}."
            )
        if sick.any():
            lines.append(
                f"Of your {_pictures(new, sick, 'sick')}, it finds symptoms in {new.counts('diseased', sick)}, "
                f"and calls {new.counts('healthy', sick, ' healthy')}. It names "
                f"{new.counts('named_right', sick, ' rightly')}, and {new.counts('named_wrong', sick, ' wrongly')}."
            )
        else:
            lines.append("You gave no sick picture, so it could not be tested on your diseases. It stays cautious.")
        lines.append(
            "Each picture was tested by a model that had not learnt its scene."
            if self.by_scene
            else "All pictures are of one scene, such as one day of a camera. Add others, or the counts are too good."
        )
        if (rows := carried.is_sick).any():
            lines.append(
                f"Of {rows.sum()} sick photos from the model's own training, it finds symptoms in "
                f"{carried.counts('diseased', rows)}, and calls {carried.counts('healthy', rows, ' healthy')}."
            )
        return lines


def _pictures(comparison: Comparison, rows: Mask, kind: str) -> str:
    pictures, scenes = int(rows.sum()), comparison.scene_count(rows)
    of_scenes = "" if scenes == pictures else f" of {scenes} {'scene' if scenes == 1 else 'scenes'}"
    return f"{pictures} {kind} {'picture' if pictures == 1 else 'pictures'}{of_scenes}"
