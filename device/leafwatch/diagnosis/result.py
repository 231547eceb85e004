"""A diagnosis: the same JSON object on the command line and on MQTT."""

from typing import Literal

from msgspec import Struct

Status = Literal["healthy", "diseased", "unsure", "no_leaf", "poor_image", "unreadable"]


class Candidate(Struct, frozen=True):
    label: str
    probability: float


class ModelId(Struct, frozen=True):
    name: str
    hash: str


class Diagnosis(Struct, frozen=True, kw_only=True):
    schema: int = 1
    source: str
    status: Status
    reason: str | None = None
    label: str | None = None
    candidates: tuple[Candidate, ...] = ()
    confidence: float | None = None
    model: ModelId
