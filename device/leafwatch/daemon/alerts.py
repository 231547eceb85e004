"""Decides when the frames, taken together, are worth a farmer's walk to the field."""

import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta, Struct, field, structs

from leafwatch.daemon.clock import clock_is_synced, utc_timestamp
from leafwatch.diagnosis.result import UNKNOWN_CAUSE, Candidate, Diagnosis
from leafwatch.mqtt.messages import Alert, AlertKind
from leafwatch.wording import (
    after_change_words,
    cause_words,
    condition_words,
    doubt_of,
    duration_words,
    label_pairs,
    main_reason,
)

DAY_SECONDS = 24 * 3600
_DEFAULT_SPAN_SECONDS = 6 * 3600
_STALE_SECONDS = 3 * DAY_SECONDS
# What one contrary frame takes off a tally. A disease needs over a quarter of the frames against healthy ones, and a
# sixth against unsure ones; clearing needs it below a tenth. The gap between the two keeps an alert from flapping.
_AGAINST_DISEASE = {"healthy": 1 / 3, "unsure": 1 / 5}
_AGAINST_RECOVERY = 9
_AGAINST_DOUBT = 3
# Every sick frame counts in this tally, named or not, since one outbreak gives both sorts.
_OUTBREAK = f"disease:{UNKNOWN_CAUSE}"
_NAMING_SHARE = 0.4  # of the recent sick frames; under a half, so that two diseases can both be named
_MOST_CANDIDATES = 3


class AlertSettings(Struct, frozen=True, forbid_unknown_fields=True):
    min_frames: Annotated[int, Meta(ge=1, le=100_000)] = 6
    min_span_seconds: Annotated[float, Meta(ge=0, le=30 * DAY_SECONDS)] = _DEFAULT_SPAN_SECONDS


class Tally(Struct):
    """Frames that agree, less those that do not, and the daylight that they span."""

    last_seen: float
    frames: float = 0
    seconds: float = 0


class Votes(Struct):
    """What recent frames said. Beyond `most_frames`, the older ones fade."""

    frames: float = 0
    sums: dict[str, float] = field(default_factory=dict)

    def add(self, weights: Iterable[tuple[str, float]], most_frames: float) -> None:
        for key, weight in weights:
            self.sums[key] = self.sums.get(key, 0) + weight
        fading = min(1, most_frames / (self.frames + 1))
        self.frames = (self.frames + 1) * fading
        self.sums = {key: total * fading for key, total in self.sums.items()}

    def shares(self) -> dict[str, float]:
        """The largest first."""
        return {key: self.sums[key] / self.frames for key in sorted(self.sums, key=lambda key: -self.sums[key])}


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
    near_in_a_row: int = 0
    labels: Votes = field(default_factory=Votes)  # these two are of the sick frames
    candidates: Votes = field(default_factory=Votes)
    reasons: Votes = field(default_factory=Votes)  # of the unsure frames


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
        alerts = self._nearness(diagnosis)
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
        """The diseases on their way to an alert. One outbreak has one entry, whatever its frames are called."""
        memory, names = self.memory, self._common_names()
        if _OUTBREAK in memory.open:
            return {}
        progress = {name: self._progress(f"disease:{name}") for name in names if f"disease:{name}" not in memory.open}
        if not self._disease_is_open:
            first = names[0] if names else UNKNOWN_CAUSE
            progress[first] = max(progress.get(first, 0), self._progress(_OUTBREAK))
        return {label: round(share, 2) for label, share in progress.items() if f"disease:{label}" in memory.tallies}

    @property
    def _longest_step(self) -> float:
        return max(2 * self.interval_seconds, 60)

    @property
    def _ceiling(self) -> float:
        """Of a tally's frames. It lets a few hours of news outweigh months of the past."""
        return max(2 * self.settings.min_frames, self.settings.min_span_seconds / self.interval_seconds)

    @property
    def _disease_is_open(self) -> bool:
        return any(alert.kind == "disease" for alert in self.memory.open.values())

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
        self._vote(diagnosis)
        keys = {_OUTBREAK, f"disease:{diagnosis.label}"} if status == "diseased" else {str(status)}
        keys |= {f"recovery:{key}" for key in memory.open if status == "healthy" and key != "blind"}
        for key in keys:
            tally = memory.tallies.setdefault(key, Tally(memory.daylight))
            # A gap counts up to a limit and beyond it against, so short runs do not add up to a long one.
            gap, limit = memory.daylight - tally.last_seen, max(span / 12, self._longest_step)
            tally.seconds = max(0, tally.seconds + min(gap, limit) - max(0, gap - limit) / 2)
            tally.frames, tally.last_seen = min(tally.frames + 1, self._ceiling), memory.daylight

    def _vote(self, diagnosis: Diagnosis) -> None:
        """Votes last as long as their tally, so that an old outbreak does not name a new one."""
        memory, most_frames = self.memory, 2 * self._ceiling
        if _OUTBREAK not in memory.tallies:
            memory.labels, memory.candidates = Votes(), Votes()
        if "unsure" not in memory.tallies:
            memory.reasons = Votes()
        if diagnosis.status == "diseased":
            memory.labels.add([(diagnosis.label or UNKNOWN_CAUSE, 1)], most_frames)
            memory.candidates.add(label_pairs(diagnosis.candidates), most_frames)
        elif diagnosis.status == "unsure":
            memory.reasons.add([(diagnosis.reason_code or "", 1)], most_frames)

    def _common_names(self) -> list[str]:
        """The names that enough of the sick frames gave, the commonest first."""
        shares = self.memory.labels.shares()
        return [label for label, share in shares.items() if label != UNKNOWN_CAUSE and share >= _NAMING_SHARE]

    def _progress(self, key: str, spans: int = 1) -> float:
        if not (tally := self.memory.tallies.get(key)):
            return 0
        span = spans * self.settings.min_span_seconds
        return min(1.0, tally.frames / self.settings.min_frames, tally.seconds / span if span else 1)

    def _disease(self, diagnosis: Diagnosis) -> list[Alert]:
        memory, names, key = self.memory, self._common_names(), f"disease:{diagnosis.label}"
        if diagnosis.label in names and self._progress(key) >= 1:
            memory.was_healthy = False
            if _OUTBREAK in memory.open:
                self._name_outbreak(diagnosis.label)
            return self._raise("disease", self._signs_of(diagnosis.label, key), diagnosis.label)
        if self._disease_is_open or self._progress(_OUTBREAK) < 1:
            return []
        memory.was_healthy = False
        if names and memory.labels.sums[names[0]] >= self.settings.min_frames:
            return self._raise("disease", self._signs_of(names[0], _OUTBREAK), names[0])
        likeliest = list(memory.candidates.shares().items())[:_MOST_CANDIDATES]
        candidates = tuple(Candidate(label, round(share, 4)) for label, share in likeliest)
        cause, span = cause_words(UNKNOWN_CAUSE, label_pairs(candidates)), self._span_words(_OUTBREAK)
        sentence = f"{cause}. Seen again and again over {span}. Go and check the leaves."
        return self._raise("disease", sentence, UNKNOWN_CAUSE, candidates=candidates)

    def _span_words(self, key: str) -> str:
        return duration_words(self.memory.tallies[key].seconds)

    def _signs_of(self, label: str, key: str) -> str:
        name, span = condition_words(label), self._span_words(key)
        return f"The crop shows signs of {name}, seen again and again over {span}. Go and check the leaves."

    def _name_outbreak(self, label: str) -> None:
        """It stays the same alert, so the name travels in `state`, and nothing is raised twice."""
        memory, key = self.memory, f"disease:{label}"
        memory.tallies.pop(f"recovery:{_OUTBREAK}", None)
        memory.open[key] = structs.replace(
            memory.open.pop(_OUTBREAK), label=label, candidates=(), message=self._signs_of(label, key)
        )

    def _nearness(self, diagnosis: Diagnosis) -> list[Alert]:
        """Whoever moves the camera should not be told for another day to move it."""
        memory = self.memory
        memory.near_in_a_row = 0 if diagnosis.reason_code == "too_far" else memory.near_in_a_row + 1
        alert = memory.open.get("unfamiliar")
        if not alert or alert.reason_code != "too_far" or memory.near_in_a_row < 2 * self.settings.min_frames:
            return []
        memory.unanswered_since = None
        return self._clear("unfamiliar", "The leaves are no longer too far from the camera.")

    def _health(self) -> list[Alert]:
        alerts = []
        for key, alert in list(self.memory.open.items()):
            if self._progress(f"recovery:{key}", spans=2) >= 1:
                alerts += self._clear(key, f"{_good_news(alert.label)}: the crop at this camera looks healthy.")
        self.memory.was_healthy = self.memory.was_healthy or self._progress("healthy") >= 1
        return alerts

    def _doubts(self, now: float) -> list[Alert]:
        memory = self.memory
        if memory.open.keys() - {"blind"}:
            return []
        code = main_reason(memory.reasons.sums)
        doubt = doubt_of(code)
        if memory.was_healthy and self._progress("unsure", spans=2) >= 1:
            news = "Something has changed: the crop looked healthy, and now the camera cannot tell."
            return self._raise("changed", f"{news} {after_change_words(doubt)}", reason_code=code)
        unanswered = now - (memory.unanswered_since or now)
        if not memory.was_healthy and unanswered >= DAY_SECONDS and self._progress("unsure") >= 1:
            return self._raise("unfamiliar", f"The camera has been unsure for a day. {doubt.remedy}", reason_code=code)
        return []

    def _raise(
        self,
        kind: AlertKind,
        sentence: str,
        label: str | None = None,
        candidates: tuple[Candidate, ...] = (),
        reason_code: str | None = None,
    ) -> list[Alert]:
        key = f"{kind}:{label}" if label else kind
        if key in self.memory.open:
            return []
        self.memory.open[key] = Alert(
            id=uuid.uuid4().hex,
            alert_id=uuid.uuid4().hex,
            device_id=self.device_id,
            event="raised",
            kind=kind,
            label=label,
            candidates=candidates,
            reason_code=reason_code,
            message=sentence,
            at=utc_timestamp(),
            clock_synced=clock_is_synced(),
        )
        return [self.memory.open[key]]

    def _clear(self, key: str, sentence: str) -> list[Alert]:
        raised = self.memory.open.pop(key)
        for stale in (key, f"recovery:{key}", "unsure"):
            self.memory.tallies.pop(stale, None)
        cleared = structs.replace(
            raised,
            id=uuid.uuid4().hex,
            device_id=self.device_id,
            event="cleared",
            message=sentence,
            at=utc_timestamp(),
            clock_synced=clock_is_synced(),
            diagnosis_id=None,
        )
        return [cleared]


def _good_news(label: str | None) -> str:
    if label == UNKNOWN_CAUSE:
        return "No more symptoms are seen"
    return f"No more {condition_words(label)} is seen" if label else "The doubt has passed"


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
