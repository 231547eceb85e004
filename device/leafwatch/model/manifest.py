"""The contents of a model file's manifest.json."""

from typing import Annotated

from msgspec import Meta, Struct, field

from leafwatch.model.thresholds import Thresholds
from leafwatch.vision.recipes import Recipe

FORMAT = "leafwatch-model"
FORMAT_VERSION = 3  # 2 is the same without the scout recipe, and 1 also lacks taught/
MANIFEST_PART = "manifest.json"


class ModelId(Struct, frozen=True):
    name: str
    hash: str


class LeafClass(Struct, frozen=True):
    label: str
    crop: str | None
    healthy: bool


class Calibration(Struct, frozen=True):
    """How much each classifier's scores count in the softmax."""

    elm_weight: float = 0.0
    forest_weight: float = 0.0


class Refusal(Struct, frozen=True):
    """When to name no class. The trainer sets these on held-out groups."""

    min_confidence: float
    max_novelty: float = field(name="max_strangeness")  # its key in every version of the file
    false_alarm_rate: float  # how often a healthy picture is still called diseased


class Teaching(Struct, frozen=True):
    """The numbers that go with a scout's taught/ part."""

    base: ModelId
    caution: float  # teaching must lower a patch's score by more than this before it falls
    max_drop: float  # and it falls by at most this
    elm_weight: float  # this and the rest are for pictures like the taught ones
    unknown_score: float  # that a class must outdo
    min_confidence: float
    max_novelty: float


class Probe(Struct, frozen=True):
    """A picture in the model file, with the class scores that the trainer got for it."""

    part: str
    scores: tuple[float, ...]
    tolerance: float


class Manifest(Struct, frozen=True, kw_only=True):
    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    recipe: Recipe
    classes: Annotated[tuple[LeafClass, ...], Meta(min_length=2)]
    calibration: Calibration
    refusal: Refusal
    ridge: float = 0.0  # that the ELM was fitted with
    encoder: str | None = None  # this and the thresholds are for the scout recipe
    thresholds: Thresholds | None = None
    teaching: Teaching | None = None
    credits: tuple[str, ...] = ()
    scores: dict[str, float] = {}
    probes: tuple[Probe, ...] = ()
    parts: dict[str, str] = {}  # name -> SHA-256
