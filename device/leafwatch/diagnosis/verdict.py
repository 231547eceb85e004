"""What every recipe's judge says of a picture or a tile, and what a judge can be asked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from leafwatch.arrays import Floats, Ints, Mask, Rgb
from leafwatch.diagnosis.reasons import Reason
from leafwatch.diagnosis.result import Box, Candidate, Status


@dataclass(frozen=True)
class Verdict:
    status: Status
    reason: Reason | None
    label: str | None
    candidates: tuple[Candidate, ...]
    confidence: float | None
    lesion_share: float | None  # of the leaves; None if there are none
    symptom_probability: float | None = None
    green_share: float | None = None  # of the picture
    symptom_margins: Floats | None = None  # of one tile: how far each patch's score is above that of a sick tile
    sharpness: float | None = None  # of one tile


@dataclass(frozen=True)
class TileView:
    """For the installer."""

    verdict: Verdict
    leaf_mask: Mask
    sharpness: float

    @property
    def words(self) -> str:
        reason = self.verdict.reason
        return ("too_far" if reason and reason.code == "too_far" else self.verdict.status).replace("_", " ")


class Judge(Protocol):
    competing: Ints  # the classes that may be named

    def judge_closeup(self, rgb: Rgb) -> Verdict: ...

    def judge_frame(
        self, rgb: Rgb, boxes: Sequence[Box], heartbeat: Callable[[], None]
    ) -> tuple[Verdict, list[Verdict]]:
        """The frame's verdict, and each tile's."""
        ...

    def view(self, rgb: Rgb) -> TileView: ...
