"""What to tell the farmer about a field. "Healthy" comes last, when every reason for doubt is ruled out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from leafwatch.wording import duration_words
from leafwatch_dashboard.advice import Advice, in_sentence
from leafwatch_dashboard.devices import Device

Tone: TypeAlias = Literal["sick", "unseen", "watch", "learning", "healthy", "resting"]
TONES: tuple[Tone, ...] = ("sick", "unseen", "watch", "learning", "healthy", "resting")  # worst first
_WORTH_WATCHING = 0.2  # of the way to an alert; a lone sick frame is below this
_MOST_NAMES = 4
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
            yield Verdict("watch", f"{name}, treated", "The alert ends when the crop looks healthy again.", label)
        else:
            yield Verdict("sick", name, "Seen again and again at this camera. Go and check the leaves.", label)
    suspected = dict(device.state.suspected) if device.state else {}
    if device.newest and device.newest.status == "diseased" and device.newest.label:
        suspected[device.newest.label] = 1
    alerted = {alert["label"] for alert in alerts}
    for label in sorted(suspected, key=suspected.__getitem__, reverse=True)[:3]:
        if suspected[label] >= _WORTH_WATCHING and label not in alerted:
            detail = "Seen in recent pictures, but not for long enough to be sure. Have a look if you are nearby."
            yield Verdict("watch", f"Possible {in_sentence(advice.name(label))}", detail, label)
    if any(alert["kind"] == "changed" for alert in device.alerts):
        detail = "The crop looked healthy, and now the camera cannot tell. Go and look."
        yield Verdict("unseen", "Something has changed", detail, needs_teaching=True)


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
    if any(alert["kind"] == "unfamiliar" for alert in device.alerts) or tally["unsure"] > max(
        unjudged, tally["healthy"]
    ):
        detail = f"It is mostly unsure, and could miss a disease. {_CHECK_YOURSELF} Review its pictures to teach it."
        return Verdict("learning", "Still learning this field", detail, needs_teaching=True)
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
    return Verdict("healthy", "Healthy", what_was_checked(disease_names(device, advice)))


def disease_names(device: Device, advice: Advice) -> list[str]:
    return list(dict.fromkeys(in_sentence(advice.name(item.label)) for item in device.classes if not item.healthy))


def what_was_checked(names: Sequence[str]) -> str:
    if not names:
        return "No disease that it knows was seen at this camera."
    if len(names) > _MOST_NAMES:
        return f"None of the {len(names)} diseases that it knows was seen at this camera."
    *others, last = names
    ending = " " + last.rpartition(" ")[2]
    if all(name.endswith(ending) for name in names):  # "brown or yellow rust"
        others = [name.removesuffix(ending) for name in others]
    return f"No {', '.join(others)}{' or ' if others else ''}{last} seen at this camera."
