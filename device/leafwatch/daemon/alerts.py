"""Decides when the frames, taken together, are worth a farmer's walk to the field."""

import uuid
from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta, Struct, field, structs

from leafwatch.daemon.clock import clock_is_synced, utc_timestamp
from leafwatch.diagnosis.result import Diagnosis
from leafwatch.mqtt.messages import Alert, AlertKind
from leafwatch.wording import condition_words, duration_words

DAY_SECONDS = 24 * 3600
_DEFAULT_SPAN_SECONDS = 6 * 3600
_STALE_SECONDS = 3 * DAY_SECONDS
# What one contrary frame takes off a tally. A disease needs over a quarter of the frames against healthy ones, and a
# sixth against unsure ones; clearing needs it below a tenth. The gap between the two keeps an alert from flapping.
_AGAINST_DISEASE = {"healthy": 1 / 3, "unsure": 1 / 5}
_AGAINST_RECOVERY = 9
_AGAINST_DOUBT = 3


class AlertSettings(Struct, frozen=True, forbid_unknown_fields=True):
    min_frames: Annotated[int, Meta(ge=1, le=100_000)] = 6
    min_span_seconds: Annotated[float, Meta(ge=0, le=30 * DAY_SECONDS)] = _DEFAULT_SPAN_SECONDS


class Tally(Struct):
    """Frames that agree, less those that do not, and the daylight that they span."""

    last_seen: float
    frames: float = 0
    seconds: float = 0


class AlertMemory(Struct):
    open: dict[str, Alert] = field(default_factory=dict)
    tallies: dict[str, Tally] = field(default_factory=dict)
    daylight: float = 0  # seconds in which frames were taken: a clock that stops at night
    frame_at: float | None = None
    able_at: float | None = None  # when the device last could judge a frame, or had no need to
    unanswered_since: float | None = None
    healthy_at: float | None = None
    was_healthy: bool = False
    judged_in_a_row: int = 0


@dataclass(frozen=True)
class AlertRules:
    """Each method changes the memory, and returns the alerts that it raised or cleared."""

    settings: AlertSettings
    device_id: str
    interval_seconds: float
    memory: AlertMemory

    def frame(self, now: float, diagnosis: Diagnosis) -> list[Alert]:
        self._advance_daylight(now)
        if diagnosis.status not in ("healthy", "diseased", "unsure"):
            return self.no_frame(now, diagnosis.reason or diagnosis.status)
        memory = self.memory
        self._count(now, diagnosis)
        alerts = []
        if "blind" in memory.open and memory.judged_in_a_row >= self.settings.min_frames:
            alerts += self._clear("blind", "The camera can see the crop again.")
        if diagnosis.status == "unsure":
            return alerts + self._doubts(now)
        return alerts + (self._health() if diagnosis.status == "healthy" else self._disease(diagnosis))

    def no_frame(self, now: float, cause: str) -> list[Alert]:
        memory = self.memory
        memory.judged_in_a_row = 0
        memory.able_at = now if memory.able_at is None else memory.able_at
        if now - memory.able_at < DAY_SECONDS:
            return []
        return self._raise(
            "blind",
            "The crop has not been checked for a day, so disease would go unnoticed. Go and look at the camera. "
            f"The last cause: {cause[:1].lower()}{cause[1:].rstrip('.')}.",
        )

    def with_picture(self, alert: Alert, diagnosis_id: str) -> Alert:
        """The open alert names it too, since `state` may reach a reader first."""
        pictured = structs.replace(alert, diagnosis_id=diagnosis_id)
        self.memory.open |= {key: pictured for key, other in self.memory.open.items() if other is alert}
        return pictured

    def rest(self, now: float) -> None:
        self.memory.able_at, self.memory.unanswered_since, self.memory.was_healthy = now, None, False

    def suspected(self) -> dict[str, float]:
        """The diseases on their way to an alert."""
        keys = [key for key in self.memory.tallies if key.startswith("disease:") and key not in self.memory.open]
        return {key.removeprefix("disease:"): round(self._progress(key), 2) for key in keys}

    @property
    def _longest_step(self) -> float:
        return max(2 * self.interval_seconds, 60)

    def _advance_daylight(self, now: float) -> None:
        memory = self.memory
        gap = 0.0 if memory.frame_at is None else max(0.0, now - memory.frame_at)
        if gap > max(_STALE_SECONDS, self._longest_step):
            memory.tallies.clear()
        memory.daylight, memory.frame_at = memory.daylight + min(gap, self._longest_step), now

    def _count(self, now: float, diagnosis: Diagnosis) -> None:
        memory, status = self.memory, diagnosis.status
        memory.able_at = now
        memory.judged_in_a_row += 1
        if status != "unsure":
            memory.unanswered_since = None
        elif memory.unanswered_since is None:
            memory.unanswered_since = now
        if status == "healthy":
            memory.healthy_at = now

        span = self.settings.min_span_seconds
        for key, tally in list(memory.tallies.items()):
            tally.frames -= _weight_against(key, diagnosis)
            forgotten = memory.daylight - tally.last_seen > max(span, _DEFAULT_SPAN_SECONDS, self._longest_step)
            if tally.frames <= 0 or forgotten:
                del memory.tallies[key]
        keys = [f"disease:{diagnosis.label}"] if status == "diseased" else [status]
        keys += [f"recovery:{key}" for key in memory.open if status == "healthy" and key != "blind"]
        for key in keys:
            tally = memory.tallies.setdefault(key, Tally(memory.daylight))
            # A gap counts up to a limit and beyond it against, so short runs do not add up to a long one.
            gap, limit = memory.daylight - tally.last_seen, max(span / 12, self._longest_step)
            tally.seconds = max(0, tally.seconds + min(gap, limit) - max(0, gap - limit) / 2)
            # The ceiling lets a few hours of news outweigh months of the past.
            ceiling = max(2 * self.settings.min_frames, span / self.interval_seconds)
            tally.frames, tally.last_seen = min(tally.frames + 1, ceiling), memory.daylight

    def _progress(self, key: str, spans: int = 1) -> float:
        if not (tally := self.memory.tallies.get(key)):
            return 0
        span = spans * self.settings.min_span_seconds
        return min(1.0, tally.frames / self.settings.min_frames, tally.seconds / span if span else 1)

    def _disease(self, diagnosis: Diagnosis) -> list[Alert]:
        key = f"disease:{diagnosis.label}"
        if self._progress(key) < 1:
            return []
        self.memory.was_healthy = False
        name, span = condition_words(diagnosis.label or ""), duration_words(self.memory.tallies[key].seconds)
        sentence = f"The crop shows signs of {name}, seen again and again over {span}. Go and check the leaves."
        return self._raise("disease", sentence, diagnosis.label)

    def _health(self) -> list[Alert]:
        alerts = []
        for key, alert in list(self.memory.open.items()):
            if self._progress(f"recovery:{key}", spans=2) >= 1:
                news = f"No more {condition_words(alert.label)} is seen" if alert.label else "The doubt has passed"
                alerts += self._clear(key, f"{news}: the crop at this camera looks healthy.")
        self.memory.was_healthy = self.memory.was_healthy or self._progress("healthy") >= 1
        return alerts

    def _doubts(self, now: float) -> list[Alert]:
        memory = self.memory
        if memory.open.keys() - {"blind"}:
            return []
        if memory.was_healthy and self._progress("unsure", spans=2) >= 1:
            return self._raise(
                "changed",
                "Something has changed: the crop looked healthy, and now the camera cannot tell. Go and look.",
            )
        unanswered = now - (memory.unanswered_since or now)
        if not memory.was_healthy and unanswered >= DAY_SECONDS and self._progress("unsure") >= 1:
            return self._raise(
                "unfamiliar",
                "The camera has been unsure for a day: it does not know this field yet, so disease would go unnoticed. "
                "Check the crop yourself, and teach it with photos from this field.",
            )
        return []

    def _raise(self, kind: AlertKind, sentence: str, label: str | None = None) -> list[Alert]:
        key = f"{kind}:{label}" if label else kind
        if key in self.memory.open:
            return []
        self.memory.open[key] = self._alert(uuid.uuid4().hex, "raised", kind, label, sentence)
        return [self.memory.open[key]]

    def _clear(self, key: str, sentence: str) -> list[Alert]:
        raised = self.memory.open.pop(key)
        for stale in (key, f"recovery:{key}", "unsure"):
            self.memory.tallies.pop(stale, None)
        return [self._alert(raised.alert_id, "cleared", raised.kind, raised.label, sentence)]

    def _alert(
        self, alert_id: str, event: Literal["raised", "cleared"], kind: AlertKind, label: str | None, sentence: str
    ) -> Alert:
        return Alert(
            id=uuid.uuid4().hex,
            alert_id=alert_id,
            device_id=self.device_id,
            event=event,
            kind=kind,
            label=label,
            message=sentence,
            at=utc_timestamp(),
            clock_synced=clock_is_synced(),
        )


def _weight_against(key: str, diagnosis: Diagnosis) -> float:
    status = diagnosis.status
    if key.startswith("disease:"):
        return _AGAINST_DISEASE.get(status, 0)
    if key.startswith("recovery:"):
        # Any disease counts, since a model may change its mind about which it is.
        return {"diseased": _AGAINST_RECOVERY, "unsure": 1 / 5 if ":disease:" in key else 1}.get(status, 0)
    if key == "unsure":
        return _AGAINST_DOUBT if status == "healthy" else 0
    return 0 if status == "healthy" else 1
