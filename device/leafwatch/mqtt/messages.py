"""The JSON that a device publishes. Readers ignore fields that they do not know."""

from typing import Annotated, Literal, TypeAlias, get_args

from msgspec import Meta, Struct

from leafwatch.diagnosis.result import Candidate, Diagnosis
from leafwatch.diagnosis.tiling import MAX_TILE_PIXELS, MIN_TILE_PIXELS
from leafwatch.model.manifest import LeafClass, ModelId

AlertKind: TypeAlias = Literal["disease", "changed", "unfamiliar", "blind"]
CameraState: TypeAlias = Literal["untried", "ok", "failing"]
Activity: TypeAlias = Literal["starting", "watching", "night", "out_of_season", "fault"]
Tone: TypeAlias = Literal["sick", "unseen", "watch", "learning", "healthy", "resting"]
TONES: tuple[Tone, ...] = get_args(Tone)  # the worst first
MarkKind: TypeAlias = Literal["seen", "treated", "false", "removed"]
IgnoredOrder: TypeAlias = Literal["forged", "replayed"]
_Fraction: TypeAlias = Annotated[float, Meta(ge=0, le=1)]
_Area: TypeAlias = tuple[_Fraction, _Fraction, _Fraction, _Fraction]  # left, top, right, bottom
_Percent: TypeAlias = Annotated[float, Meta(ge=0, le=100)]


class Report(Diagnosis, frozen=True, kw_only=True):
    """A diagnosis, as it goes over MQTT."""

    id: str
    device_id: str
    captured_at: str
    clock_synced: bool
    stream: str
    sequence: int
    sampled: bool = False  # the frame is in the season's sample
    requested: bool = False  # someone asked for it
    extent_percent: _Percent | None = None  # see Symptoms
    former_device_id: str | None = None  # the id under which it was made, if that has changed since


class Alert(Struct, frozen=True, kw_only=True):
    schema: int = 1
    id: str  # of this message
    alert_id: str  # shared by the raising and the clearing
    device_id: str
    event: Literal["raised", "cleared"]
    kind: AlertKind
    label: str | None = None
    candidates: tuple[Candidate, ...] = ()  # with the label unknown_cause: the likeliest, over the sick frames
    reason_code: str | None = None  # of the unsure frames that led to it
    message: str
    at: str
    clock_synced: bool
    diagnosis_id: str | None = None  # its thumbnail is the alert's picture
    ended_by: str | None = None
    mark: MarkKind | None = None
    revision: int = 0  # it rises when the alert has news of more symptoms
    extent_percent: _Percent | None = None  # when it was raised; see Symptoms
    former_device_id: str | None = None


class News(Struct, frozen=True, kw_only=True):
    """A change that neither raises nor ends an alert."""

    schema: int = 1
    id: str
    device_id: str
    kind: str
    alert_id: str | None = None
    label: str | None = None
    message: str
    at: str
    clock_synced: bool
    diagnosis_id: str | None = None
    extent_percent: _Percent | None = None
    former_device_id: str | None = None


class Weather(Struct, frozen=True, kw_only=True):
    """A reading of the device's own sensor."""

    schema: int = 1
    at: str
    clock_synced: bool
    temperature_c: float
    humidity_percent: float


class Mark(Struct, frozen=True, kw_only=True):
    """What a person says of an alert. It goes to the device."""

    id: Annotated[str, Meta(min_length=1, max_length=64)]
    alert_id: str
    mark: MarkKind
    revision: int = 0  # of the alert, as the person saw it


class Gap(Struct, frozen=True):
    """Diagnoses that the hub lacks. It goes to the device."""

    stream: str
    first: Annotated[int, Meta(ge=1, lt=2**62)]
    last: Annotated[int, Meta(ge=1, lt=2**62)]


class AimOrder(Struct, frozen=True, kw_only=True):
    """Asks for a look at the view, after any change to its tiles. It goes to the device."""

    id: Annotated[str, Meta(pattern="^[A-Za-z0-9_-]{1,64}\\Z")]
    tile_pixels: Annotated[int, Meta(ge=MIN_TILE_PIXELS, le=MAX_TILE_PIXELS)] | None = None
    region: _Area | None = None


class Aim(Struct, frozen=True, kw_only=True):
    """How the camera is aimed. Its picture follows as `view/<order>`."""

    schema: int = 1
    order: str
    at: str
    failure: str | None = None  # then nothing was changed, and there is no frame
    tile_pixels: int
    region: _Area
    width: int = 0
    height: int = 0
    tiles: tuple[str, ...] = ()  # row by row: a reason code, `healthy` or `diseased`
    reason_code: str | None = None  # of the whole frame
    sharpness: float | None = None  # the median of the tiles
    is_sharp: bool | None = None  # this and the next are None where the frame does not tell
    is_near: bool | None = None
    has_picture: bool = False


class Fact(Struct, frozen=True, kw_only=True):
    """One thing that is true of the crop, or of the camera's sight. The tone and the words follow from the rest."""

    code: str
    tone: Tone = "learning"
    headline: str = ""
    detail: str = ""
    since: str | None = None
    at: str | None = None  # of the last frame that showed it
    label: str | None = None
    candidates: tuple[Candidate, ...] = ()
    reason_code: str | None = None
    cause: str = ""
    alert_id: str | None = None
    mark: MarkKind | None = None


class Symptoms(Struct, frozen=True, kw_only=True):
    """Where symptoms have stayed in place."""

    extent_percent: _Percent  # the share of the view that they are spread over
    areas: tuple[_Area, ...] = ()
    earlier_areas: tuple[_Area, ...] = ()  # all where the open alert has been
    view_since: str  # older pictures show another view


class State(Struct, frozen=True, kw_only=True):
    schema: int = 1
    activity: Activity
    summary: str
    crop: tuple[Fact, ...] = ()  # the worst first
    sight: Fact | None = None
    symptoms: Symptoms | None = None
    clock_synced: bool = True
    marks_taken: tuple[str, ...] = ()
    diagnosis: Report | None = None
    alerts: tuple[Alert, ...] = ()
    suspected: dict[str, float] = {}  # by label, the share of the way to an alert
    healthy_today: bool = False
    sleeps: bool = False  # its power is on a timer, so `offline` is expected
    next_report_within_seconds: float


class Queue(Struct, frozen=True):
    waiting: dict[str, int]
    dropped: dict[str, int]
    bytes: int
    damaged_outboxes: int


class Health(Struct, frozen=True, kw_only=True):
    schema: int = 1
    at: str
    clock_synced: bool
    uptime_seconds: int
    activity: Activity
    problems: dict[str, str]  # by failing part
    camera: CameraState
    diagnosed: int  # these six count from the daemon's start
    delivered: int
    acknowledged: int
    requested_captures: int
    skipped_turns: int
    ignored_commands: int
    queue: Queue
    picture_bytes_today: int
    picture_allowance_spent: bool = False
    may_sleep: bool = False  # a unit on a timer has done its work
    disk_free_bytes: int | None
    temperature_celsius: float | None
    under_voltage: bool | None


class Info(Struct, frozen=True, kw_only=True):
    schema: int = 1
    version: str
    libraries: dict[str, str]
    model: ModelId | None
    classes: tuple[LeafClass, ...]  # those that compete
    camera: str
    interval_seconds: float
    tile_pixels: int
    region: tuple[float, float, float, float]
    sends_pictures: bool = True
    crop: str | None = None  # as in its config


class ModelState(Struct, frozen=True, kw_only=True):
    """What a device has made of the hub's orders. See model_orders.py."""

    schema: int = 1
    challenge: str | None  # None without a key
    base: ModelId | None  # the deployed model
    running: ModelId | None
    kept: tuple[str, ...] = ()  # the hashes of those that need no download
    order: int = 0  # the last that was carried out or refused
    failure: str | None = None  # why it was refused
    receiving: int = 0  # the order that is under way
    received_bytes: Annotated[int, Meta(ge=0)] = 0
    is_installing: bool = False
    ignored: IgnoredOrder | None = None  # the last bad message since the last good one
