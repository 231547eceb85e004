"""The JSON that a device publishes. Readers pass over fields that they do not know."""

from typing import Literal, TypeAlias

from msgspec import Struct

from leafwatch.diagnosis.result import Candidate, Diagnosis, ModelId
from leafwatch.model.manifest import LeafClass

AlertKind: TypeAlias = Literal["disease", "changed", "unfamiliar", "blind"]
CameraState: TypeAlias = Literal["untried", "ok", "failing"]
Activity: TypeAlias = Literal["starting", "watching", "night", "out_of_season", "fault"]


class Report(Diagnosis, frozen=True, kw_only=True):
    """A diagnosis, as it goes over MQTT."""

    id: str
    device_id: str
    captured_at: str
    clock_synced: bool
    stream: str
    sequence: int
    sampled: bool = False  # the frame is in the season's sample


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


class State(Struct, frozen=True, kw_only=True):
    schema: int = 1
    activity: Activity
    summary: str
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
