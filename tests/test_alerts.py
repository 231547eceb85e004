import msgspec
import numpy as np
import pytest

from helpers import diagnosis_of
from leafwatch.daemon.alerts import AlertMemory, AlertRules, AlertSettings

HOUR, DAY = 3600, 86400
RUST = "Wheat___brown_rust"
FRAMES = {
    "healthy": diagnosis_of("healthy", "Wheat___healthy"),
    "rust": diagnosis_of("diseased", RUST),
    "unsure": diagnosis_of("unsure"),
    "blurred": diagnosis_of("poor_image"),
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
