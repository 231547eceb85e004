"""What teaching changed, and whether that is good enough to keep."""

from collections.abc import Sequence
from dataclasses import dataclass

from leafwatch.arrays import Ints
from leafwatch.errors import DataError
from leafwatch.model.manifest import LeafClass
from leafwatch_trainer.metrics import Metrics

MIN_PHOTOS = 5
_MOST_FORGOTTEN = 0.02
_MOST_WRONG = 0.1
_MOST_SILENCED = 0.1


@dataclass(frozen=True)
class Outcome:
    new_classes: list[str]
    by_group: bool  # else all photos were of one group, and the figures flatter
    lacks_disease: bool
    new: tuple[Metrics, Metrics]  # before and after
    old: tuple[Metrics, Metrics]

    @property
    def objection(self) -> str | None:
        (before, after), (old_before, old_after) = self.new, self.old
        if (
            old_after.accuracy < old_before.accuracy - _MOST_FORGOTTEN
            or old_after.wrong > old_before.wrong + _MOST_FORGOTTEN
        ):
            return "it would forget what it knew; check the labels, which contradict its earlier photos"
        if old_after.answered < old_before.answered - _MOST_SILENCED:
            return "it would become unsure of what it knew; check the labels, which contradict its earlier photos"
        luck = 1.5 / after.photos
        if (
            after.accuracy < before.accuracy - max(_MOST_FORGOTTEN, luck)
            or after.wrong > max(before.wrong, _MOST_WRONG) + luck
        ):
            return "it would get worse on the new photos; check the labels, and add photos from more days"
        return None

    def scores(self, photos: int) -> dict[str, float]:
        """For the manifest."""
        shares = {f"taught_{name}": round(getattr(self.new[1], name), 4) for name in ("accuracy", "answered", "wrong")}
        return {"taught_photos": photos} | shares


def check_enough(photos: int, labels: Ints, old_classes: Sequence[LeafClass], classes: Sequence[LeafClass]) -> None:
    if photos < MIN_PHOTOS:
        raise DataError(f"Teaching takes at least {MIN_PHOTOS} usable photos, to check itself; there are {photos}.")
    if empty := [classes[index].label for index in range(len(old_classes), len(classes)) if index not in labels]:
        raise DataError(f"The new class {empty[0]!r} has no usable photo.")
