"""What to tell the farmer about a field. "Healthy" comes last, when every reason for doubt is ruled out."""

import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from leafwatch.diagnosis.result import UNKNOWN_CAUSE
from leafwatch.wording import (
    POSSIBLE_SYMPTOMS,
    STILL_LEARNING,
    Doubt,
    after_change_words,
    doubt_of,
    duration_words,
    either_words,
    in_sentence,
    main_reason,
)
from leafwatch_dashboard.advice import Advice
from leafwatch_dashboard.devices import Device

Tone: TypeAlias = Literal["sick", "unseen", "watch", "learning", "healthy", "resting"]
TONES: tuple[Tone, ...] = ("sick", "unseen", "watch", "learning", "healthy", "resting")  # worst first
_WORTH_WATCHING = 0.2  # of the way to an alert; a lone sick frame is below this
_MOST_NAMES = 4
_MOST_SUSPECTS = 3
_DOUBT_TONES: dict[Doubt, Tone] = {STILL_LEARNING: "learning", POSSIBLE_SYMPTOMS: "watch"}
_DAY_SECONDS = 24 * 3600
_CHECK_YOURSELF = "Check this crop yourself."


@dataclass(frozen=True)
class Verdict:
    tone: Tone
    headline: str
    detail: str
    label: str | None = None  # whose advice applies
    needs_teaching: bool = False

    @property
    def rank(self) -> int:
        return TONES.index(self.tone)


def verdicts(device: Device, advice: Advice, now: float, connected: bool) -> list[Verdict]:
    """Worst first, and never none."""
    unseen = _unseen(device, now, connected)
    found = [*_diseases(device, advice), *([unseen] if unseen else [])]
    found = found or [_doubt_or_health(device, advice, now)]
    return sorted(found, key=lambda verdict: verdict.rank)


def _diseases(device: Device, advice: Advice) -> Iterator[Verdict]:
    alerts = [alert for alert in device.alerts if alert["kind"] == "disease"]
    for alert in alerts:
        label, name = alert["label"], advice.name(alert["label"])
        if alert["mark"] == "false":
            detail = (
                "The camera has not yet seen a lasting healthy crop. Teach it, so that it stops making this mistake."
            )
            yield Verdict("learning", f"False alarm: {in_sentence(name)}", detail, needs_teaching=True)
        elif alert["mark"] == "treated":
            headline = "Symptoms, treated" if label == UNKNOWN_CAUSE else f"{name}, treated"
            yield Verdict("watch", headline, "The alert ends when the crop looks healthy again.", label)
        else:
            stated = device.as_stated(alert)
            hint = advice.perhaps(stated.candidates if stated else ())
            detail = f"{hint} Seen again and again at this camera. Go and check the leaves.".lstrip()
            yield Verdict("sick", name, detail, label)
    newest = device.newest
    for label in _suspects(device, {alert["label"] for alert in alerts}):
        hint = advice.perhaps(newest.candidates) if newest and newest.label == label == UNKNOWN_CAUSE else ""
        detail = f"{hint} Seen in recent pictures, but not for long enough to be sure. Have a look if you are nearby."
        yield Verdict("watch", f"Possible {in_sentence(advice.name(label))}", detail.lstrip(), label)
    if changed := _open_alert(device, "changed"):
        doubt = _doubt(device, changed)
        detail = f"The crop looked healthy, and now the camera cannot tell. {after_change_words(doubt)}"
        yield Verdict("unseen", "Something has changed", detail, needs_teaching=doubt.teaching_helps)


def _suspects(device: Device, alerted: set[str]) -> list[str]:
    """Frames with a name and frames without one are the same outbreak, so it is told once."""
    progress = device.state.suspected if device.state else {}
    labels = sorted(progress, key=progress.__getitem__, reverse=True)
    labels = [label for label in labels if progress[label] >= _WORTH_WATCHING]
    if device.newest and device.newest.status == "diseased" and device.newest.label:
        labels.append(device.newest.label)
    suspects: list[str] = []
    for label in labels:
        told = {*alerted, *suspects}
        if not told or not (label in told or UNKNOWN_CAUSE in {label, *told}):
            suspects.append(label)
    return suspects[:_MOST_SUSPECTS]


def _open_alert(device: Device, kind: str) -> sqlite3.Row | None:
    return next((alert for alert in device.alerts if alert["kind"] == kind), None)


def _mostly_unsure(device: Device) -> bool:
    tally = device.tally
    return tally["unsure"] > max(tally["no_leaf"] + tally["poor_image"], tally["healthy"])


def _doubt(device: Device, alert: sqlite3.Row | None) -> Doubt:
    """Recent frames come first, since the reason may have changed since the alert was raised."""
    stated = device.as_stated(alert) if alert and not _mostly_unsure(device) else None
    return doubt_of(stated.reason_code if stated else main_reason(device.reasons))


def _unseen(device: Device, now: float, connected: bool) -> Verdict | None:
    silence, state = device.silent_seconds(now), device.state
    if not connected:
        return Verdict("unseen", "No news", f"This page cannot hear the cameras. {_CHECK_YOURSELF}")
    if device.availability == "offline" and not device.sleeps:
        return Verdict("unseen", "Offline", "Nobody is watching this crop. Check the camera's power and signal.")
    if silence > device.report_within_seconds:
        detail = "Nobody is watching this crop. Check the camera's power and signal."
        return Verdict("unseen", f"Silent for {duration_words(silence)}", detail)
    if not device.heard_at or not state:
        return Verdict("unseen", "Waiting for news", "This camera has not yet said how it is.")
    if state.activity == "fault" or any(alert["kind"] == "blind" for alert in device.alerts):
        problems = device.health.problems if device.health else {}
        cause = next((problems[part] for part in ("camera", "model", "diagnosis") if part in problems), "")
        return Verdict("unseen", "Cannot see the crop", f"Go and look at the camera. {cause}".strip())
    return None


def _doubt_or_health(device: Device, advice: Advice, now: float) -> Verdict:
    assert device.state
    tally, state = device.tally, device.state
    unjudged = tally["no_leaf"] + tally["poor_image"]
    if state.activity == "out_of_season":
        return Verdict("resting", "Out of season", "The crop is not being checked.")
    if (alert := _open_alert(device, "unfamiliar")) or _mostly_unsure(device):
        doubt = _doubt(device, alert)
        tone = _DOUBT_TONES.get(doubt, "unseen")
        return Verdict(tone, doubt.headline, doubt.remedy, needs_teaching=doubt.teaching_helps)
    # At dusk the last frames are always poor, so the night itself is no fault.
    if unjudged > len(device.recent) / 2 and not (state.activity == "night" and state.healthy_today):
        cause = "no leaves" if tally["no_leaf"] >= tally["poor_image"] else "a blurred, dark or discoloured view"
        return Verdict(
            "unseen", "Cannot see the crop", f"Most pictures show {cause}. Clean the lens, and check the aim."
        )
    if not state.healthy_today or not device.newest_at or now - device.newest_at > _DAY_SECONDS:
        when = "It starts at daylight." if state.activity == "night" else "It has judged no picture in the last day."
        return Verdict("learning", "Not checked yet", f"{when} {_CHECK_YOURSELF}")
    if tally["diseased"] > len(device.recent) / 4:
        return Verdict(
            "watch", "Possible disease", "Several recent pictures looked sick. Have a look if you are nearby."
        )
    if device.finds_symptoms:
        return Verdict("healthy", "Healthy", "No symptoms seen on the leaves at this camera.")
    return Verdict("healthy", "Healthy", what_was_checked(disease_names(device, advice)))


def disease_names(device: Device, advice: Advice) -> list[str]:
    return list(dict.fromkeys(in_sentence(advice.name(item.label)) for item in device.classes if not item.healthy))


def what_was_checked(names: Sequence[str]) -> str:
    if not names:
        return "No disease that it knows was seen at this camera."
    if len(names) > _MOST_NAMES:
        return f"None of the {len(names)} diseases that it knows was seen at this camera."
    return f"No {either_words(names)} seen at this camera."
