import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from helpers import diagnosis_of
from leafwatch.daemon.alerts import AlertMemory, AlertRules, AlertSettings
from leafwatch.diagnosis.result import UNKNOWN_CAUSE, Candidate

HOUR, DAY = 3600, 86400
RUST, YELLOW = "Wheat___brown_rust", "Wheat___yellow_rust"
UNNAMED = diagnosis_of("diseased", UNKNOWN_CAUSE)
FRAMES = {
    "healthy": diagnosis_of("healthy", "Wheat___healthy"),
    "rust": diagnosis_of("diseased", RUST),
    "unsure": diagnosis_of("unsure"),
    "blurred": diagnosis_of("poor_image"),
    "yellow": diagnosis_of("diseased", YELLOW),
    "unnamed": replace(UNNAMED, candidates=(Candidate(RUST, 0.5), Candidate(YELLOW, 0.4))),
    "no_hint": replace(UNNAMED, candidates=()),
    **{
        code: replace(diagnosis_of("unsure"), reason_code=code)
        for code in ("too_far", "little_green", "unfamiliar", "faint_symptoms", "few_sick_tiles")
    },
}


def season(days, seen_at, interval=600, daylight_hours=14, **settings):
    """(time, alert) pairs. The memory goes through JSON each day, as if the device restarted."""
    memory, alerts = AlertMemory(), []
    for now in range(0, days * DAY, interval):
        if now % DAY < interval:
            memory = msgspec.json.decode(msgspec.json.encode(memory), type=AlertMemory)
        rules = AlertRules(AlertSettings(**settings), "north", interval, memory)
        if abs(now % DAY - 12 * HOUR) < daylight_hours * HOUR / 2:
            alerts += [(now, alert) for alert in rules.frame(now, FRAMES[seen_at(now)])]
        else:
            alerts += [(now, alert) for alert in rules.no_frame(now, "The picture is dark.")]
    return alerts


def summary(alerts):
    return [(alert.kind, alert.event) for _, alert in alerts]


def mixture(rng, **shares):
    return rng.choice(list(shares), p=list(shares.values()))


@pytest.mark.parametrize("seed", range(10))
def test_a_season_raises_the_outbreak_once_within_a_day_and_no_false_alert(seed):
    rng = np.random.default_rng(seed)
    # Every day has a two-hour run of one mistake, at any hour.
    runs = [(day * DAY + rng.uniform(4, 18) * HOUR, rng.choice(["rust", "rust", "unsure"])) for day in range(120)]
    onset = rng.uniform(60, 80) * DAY
    cure = onset + 14 * DAY

    def seen_at(now):
        start, mistake = runs[now // DAY]
        if start <= now <= start + 2 * HOUR and not cure <= now < cure + 3 * DAY:
            return mistake
        if onset <= now < cure:
            return mixture(rng, rust=0.55, healthy=0.15, unsure=0.25, blurred=0.05)
        return mixture(rng, rust=0.01, healthy=0.79, unsure=0.15, blurred=0.05)

    alerts = season(120, seen_at)
    assert summary(alerts) == [("disease", "raised"), ("disease", "cleared")]
    (raised_at, raised), (cleared_at, cleared) = alerts
    assert onset < raised_at <= onset + DAY
    assert cure < cleared_at < cure + 3 * DAY
    assert raised.alert_id == cleared.alert_id
    assert "signs of brown rust" in raised.message


@pytest.mark.parametrize("rest", ["healthy", "unsure", "blurred"])
def test_dew_at_dusk_and_dawn_does_not_add_up_across_the_night(rest):
    alerts = season(20, lambda now: "rust" if abs(now % DAY - 12 * HOUR) >= 5 * HOUR else rest)
    assert ("disease", "raised") not in summary(alerts)


@pytest.mark.parametrize(("interval", "within_days"), [(60, 1), (600, 1), (3600, 1), (4 * HOUR, 2)])
def test_an_outbreak_is_raised_at_any_interval_and_on_short_days(interval, within_days):
    assert summary(season(within_days, lambda _: "rust", interval, daylight_hours=9)) == [("disease", "raised")]


def test_an_outbreak_that_is_mostly_unsure_is_still_raised():
    alerts = season(1, lambda now: "rust" if now % 1800 == 0 else "unsure")
    assert summary(alerts) == [("disease", "raised")]


def test_the_settings_count_frames_and_span():
    assert season(1, lambda _: "rust", daylight_hours=25, min_frames=3, min_span_seconds=0)[0][0] == 1200
    assert season(1, lambda _: "rust", daylight_hours=25, min_frames=3, min_span_seconds=HOUR)[0][0] == HOUR


@pytest.mark.parametrize("after", ["unsure", "blurred"])
def test_only_healthy_frames_clear_an_outbreak(after):
    alerts = season(30, lambda now: "rust" if now < 2 * DAY else after)
    assert ("disease", "cleared") not in summary(alerts)


def test_healthy_turning_to_lasting_unsure_says_go_and_look():
    alerts = season(12, lambda now: "unsure" if 4 * DAY < now < 8 * DAY else "healthy")
    assert summary(alerts) == [("changed", "raised"), ("changed", "cleared")]
    assert alerts[0][0] < 5 * DAY
    assert "Go and look" in alerts[0][1].message


def test_a_field_that_was_never_recognised_is_said_to_be_unfamiliar_once():
    assert summary(season(10, lambda _: "unsure")) == [("unfamiliar", "raised")]


def test_a_day_without_a_diagnosis_is_an_alert_but_a_night_is_not():
    alerts = season(8, lambda now: "blurred" if 2.5 * DAY < now < 5 * DAY else "healthy")
    assert summary(alerts) == [("blind", "raised"), ("blind", "cleared")]
    assert alerts[0][0] == 3.5 * DAY
    assert "blurred" in alerts[0][1].message


def feed(memory, names):
    """The alerts that these frames cause, ten minutes apart, and the rules afterwards."""
    rules = AlertRules(AlertSettings(), "north", 600, memory)
    return [alert for name in names for alert in rules.frame((memory.frame_at or 0) + 600, FRAMES[name])], rules


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("named", "label"), [(0, UNKNOWN_CAUSE), (0.1, UNKNOWN_CAUSE), (0.4, RUST), (0.65, RUST)])
def test_frames_with_and_without_a_name_are_one_outbreak(seed, named, label):
    rng = np.random.default_rng(seed)

    def seen_at(now):
        return mixture(rng, rust=named, unnamed=0.7 - named, healthy=0.1, unsure=0.2) if now < 14 * DAY else "healthy"

    alerts = season(17, seen_at)
    assert summary(alerts) == [("disease", "raised"), ("disease", "cleared")]
    (raised_at, raised), (_, cleared) = alerts
    assert raised_at < DAY
    assert (cleared.alert_id, cleared.label) == (raised.alert_id, label)


def test_sick_frames_add_up_where_neither_sort_would_alone():
    alerts, _ = feed(AlertMemory(), ["rust", "healthy", "healthy", "unnamed", "healthy"] * 30)
    assert [alert.event for alert in alerts] == ["raised"]


@pytest.mark.parametrize(("frame", "hint"), [("unnamed", " Perhaps brown or yellow rust."), ("no_hint", "")])
def test_an_unknown_cause_in_words(frame, hint):
    (raised, cleared), _ = feed(AlertMemory(), [frame] * 40 + ["healthy"] * 80)
    assert raised.message.startswith(f"Symptoms, cause unknown.{hint} Seen again and again over 6 hours.")
    assert cleared.message.startswith("No more symptoms are seen")


def test_an_open_alert_gains_a_name_and_keeps_it():
    (raised,), _ = feed(memory := AlertMemory(), ["unnamed"] * 80)
    assert feed(memory, ["rust"] * 12 + ["unnamed"] * 60)[0] == []
    assert list(memory.open.values()) == [raised]
    for frames in (["rust"] * 60, ["unnamed"] * 200):
        alerts, rules = feed(memory, frames)
        (named,) = memory.open.values()
        assert (alerts, rules.suspected(), named.alert_id, named.label) == ([], {}, raised.alert_id, RUST)
        assert "signs of brown rust" in named.message


def test_a_second_disease_has_its_own_alert_but_a_stray_name_has_none():
    assert len(feed(memory := AlertMemory(), (["rust"] * 9 + ["yellow"]) * 30)[0]) == 1
    assert [alert.label for alert in feed(memory, ["rust", "yellow"] * 100)[0]] == [YELLOW]


def test_an_old_outbreak_does_not_name_a_new_one():
    alerts, _ = feed(AlertMemory(), ["rust"] * 200 + ["healthy"] * 120 + ["no_hint"] * 40)
    assert [(alert.event, alert.label) for alert in alerts[1:]] == [("cleared", RUST), ("raised", UNKNOWN_CAUSE)]
    assert "rust" not in alerts[2].message


@pytest.mark.parametrize(("other", "label"), [("rust", RUST), ("unnamed", UNKNOWN_CAUSE)])
def test_one_outbreak_is_suspected_once(other, label):
    assert feed(AlertMemory(), ["rust", "unnamed", other] * 6)[1].suspected() == {label: 0.47}


@pytest.mark.parametrize(
    ("frames", "code", "words"),
    [
        (["too_far"], "too_far", "Move the camera closer"),
        (["little_green"], "little_green", "dead or ripe plants"),
        (["unfamiliar"] * 3 + ["faint_symptoms"] * 3 + ["few_sick_tiles"], "faint_symptoms", "may be sick"),
        (["unfamiliar"], "unfamiliar", "teach it"),
    ],
)
def test_lasting_doubt_gives_the_remedy_for_its_reason(frames, code, words):
    (alert,), _ = feed(AlertMemory(), frames * 200)
    assert (alert.kind, alert.reason_code, words in alert.message) == ("unfamiliar", code, True)
    assert ("teach" in alert.message) == (code == "unfamiliar")


def test_moving_the_camera_closer_ends_its_alert_even_in_a_strange_field():
    alerts, _ = feed(memory := AlertMemory(), ["too_far", "too_far", "unfamiliar"] * 100 + ["unfamiliar"] * 12)
    assert [(alert.event, alert.reason_code) for alert in alerts] == [("raised", "too_far"), ("cleared", "too_far")]
    assert [alert.reason_code for alert in feed(memory, ["unfamiliar"] * 200)[0]] == ["unfamiliar"]


def test_a_memory_from_before_the_votes_carries_on():
    def stored(**more):
        tallies = {f"disease:{RUST}": {"last_seen": 21000, "frames": 35, "seconds": 21000}}
        return msgspec.convert({"tallies": tallies, "daylight": 21000, "frame_at": 21000, **more}, AlertMemory)

    assert [alert.label for alert in feed(stored(), ["rust"])[0]] == [RUST]
    old = {"id": "1", "alert_id": "a", "device_id": "north", "event": "raised", "kind": "disease", "label": RUST}
    old |= {"message": "Go.", "at": "2026-05-01T10:00:00Z", "clock_synced": True}
    (cleared,), _ = feed(stored(open={f"disease:{RUST}": old}), ["unnamed"] * 100 + ["healthy"] * 80)
    assert (cleared.event, cleared.alert_id) == ("cleared", "a")
