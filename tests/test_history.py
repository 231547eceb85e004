"""What the dashboard makes of the messages that it gets."""

import csv
import io
import sqlite3
import time
from contextlib import closing
from datetime import UTC
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from farm import WHEAT, alert, encoded, health, info, jpeg, notice_receiver, report, state, symptoms
from leafwatch.errors import ConfigError
from leafwatch.model.archive import read_archive
from leafwatch.model.starters import STARTERS_FOLDER
from leafwatch_dashboard import pictures, reviews, timeline
from leafwatch_dashboard.advice import Advice
from leafwatch_dashboard.courier import deliver, read_addresses
from leafwatch_dashboard.database import History, fact
from leafwatch_dashboard.devices import find_device
from leafwatch_dashboard.intake import Intake
from leafwatch_dashboard.notices import Notices
from leafwatch_dashboard.verdicts import verdicts

ADVICE = Advice()
HOUR, DAY = 3600, 86400


class Farm:
    def __init__(self, folder, targets=("phone",), picture_bytes=10**6):
        self.database, self.notices = History(folder).connect(), Notices(targets, ADVICE)
        self.intake = Intake(self.database, self.notices, picture_bytes)

    def hear(self, name, message, **options):
        self.intake.store(f"leafwatch/north/{name}", encoded(message), **options)

    def watch(self, statuses=("healthy",) * 10):
        for name, message in (("availability", b"online"), ("info", info()), ("state", state()), ("health", health())):
            self.hear(name, message)
        for number, status in enumerate(statuses, 1):
            self.hear("diagnosis", report(number, status, at=time.time() - 600 * (len(statuses) - number)))

    def verdict(self, later=0, connected=True):
        return verdicts(find_device(self.database, "north"), ADVICE, time.time() + later, connected)[0]

    def headlines(self):
        return [item.headline for item in verdicts(find_device(self.database, "north"), ADVICE, time.time(), True)]

    def column(self, query):
        return [row[0] for row in self.database.execute(query)]


@pytest.fixture
def farm(tmp_path):
    return Farm(tmp_path)


def test_healthy_says_what_was_checked(farm):
    farm.watch()
    assert (farm.verdict().tone, farm.verdict().detail) == ("healthy", "No brown or yellow rust seen at this camera.")
    assert farm.verdict(later=HOUR).headline == "Silent for 60 minutes"
    assert farm.verdict(connected=False).tone == "unseen"


@pytest.mark.parametrize(
    ("name", "message", "headline"),
    [
        ("availability", b"offline", "Offline"),
        ("health", health(at=time.time() - 2 * DAY), "Silent for 2 days"),
        ("state", state(activity="fault"), "Cannot see the crop"),
        ("state", state(activity="out_of_season"), "Out of season"),
        ("state", state(healthy_today=False), "Not checked yet"),
        ("state", state(suspected={WHEAT[2]: 0.5}), "Possible yellow rust"),
        ("alert", alert(), "Brown rust"),
        ("alert", alert(kind="blind", label=None), "Cannot see the crop"),
        ("alert", alert(kind="changed", label=None), "Something has changed"),
        ("alert", alert(kind="unfamiliar", label=None), "Still learning this field"),
    ],
)
def test_any_reason_for_doubt_ends_healthy(farm, name, message, headline):
    farm.watch()
    farm.hear(name, message)
    assert farm.verdict().headline == headline


@pytest.mark.parametrize(
    ("statuses", "headline"),
    [
        (["unsure"] * 8 + ["healthy"] * 2, "Still learning this field"),
        (["healthy"] * 2 + ["poor_image"] * 8, "Cannot see the crop"),
        (["healthy"] * 9 + ["diseased"], "Possible brown rust"),
        (["diseased", "healthy"] * 5, "Possible disease"),
        (["healthy"] * 8 + ["unsure"], "Healthy"),
    ],
)
def test_recent_frames_count(farm, statuses, headline):
    farm.watch(statuses)
    assert farm.verdict().headline == headline


def test_a_retained_report_of_unknown_age_proves_no_life(farm):
    for name, message in (("availability", b"online"), ("state", state()), ("health", health(clock_synced=False))):
        farm.hear(name, message, replayed=True)
    farm.hear("diagnosis", report(1))
    assert farm.verdict().tone == "unseen"


def test_a_unit_on_a_timer_may_be_offline(farm):
    farm.watch()
    farm.hear("state", state(sleeps=True))
    farm.hear("availability", b"offline")
    assert (farm.verdict().tone, farm.verdict(later=HOUR).tone) == ("healthy", "unseen")


def test_a_wrong_clock_is_corrected_and_marked(farm):
    slow = time.time() - 400 * DAY
    farm.hear("health", health(at=slow, clock_synced=False))
    farm.hear("diagnosis", report(1, at=slow - HOUR, clock_synced=False))
    assert farm.column("SELECT at FROM diagnoses") == [pytest.approx(time.time() - HOUR, abs=60)]
    assert ",no,north," in "".join(timeline.csv_lines(farm.database, "north", UTC))


@given(st.lists(st.integers(1, 30), min_size=1))
def test_repeats_are_dropped_and_gaps_found(tmp_path_factory, numbers):
    farm = Farm(tmp_path_factory.mktemp("history"))
    for number in numbers:
        farm.hear("diagnosis", report(number))
    assert sorted(farm.column("SELECT sequence FROM diagnoses")) == sorted(set(numbers))
    lost = {n for gap in timeline.gaps(farm.database, "north") for n in range(gap["first"], gap["last"] + 1)}
    assert lost == set(range(min(numbers), max(numbers))) - set(numbers)


@given(
    st.permutations([("alert", alert())] * 2 + [("alert", alert("cleared"))] * 2 + [("state", state(alerts=[alert()]))])
)
def test_an_alert_makes_one_notice_each_way_in_any_order(tmp_path_factory, messages):
    farm = Farm(tmp_path_factory.mktemp("history"))
    for name, message in messages:
        farm.hear(name, message)
    assert sorted(farm.column("SELECT title FROM notices")) == ["north: alert ended (brown rust)", "north: brown rust"]
    assert farm.column("SELECT is_open FROM alerts") == [0]


BAD = {
    "not json": ("diagnosis", b"{"),
    "not utf-8": ("alert", b'{"id": "\xff"}'),
    "deep": ("state", b'{"x":' + b"[" * 100_000),
    "huge": ("diagnosis", report(1, padding="x" * 3_000_000)),
    "long text": ("alert", alert(message="x" * 100_000)),
    "giant number": ("diagnosis", report(10**30)),
    "severity": ("diagnosis", report(1, severity_percent=1e9)),
    "symptom probability": ("diagnosis", symptoms(1, symptom_probability=1.5)),
    "green cover": ("diagnosis", symptoms(1, green_cover_percent=-1)),
    "no time": ("diagnosis", report(1, captured_at="soon")),
    "year one": ("diagnosis", report(1, captured_at="0001-01-01T00:00:00+23:00")),
    "path as id": ("diagnosis", report(1, id="../x")),
    "another device": ("diagnosis", report(1, device="south")),
    "svg": ("thumbnail", b"<svg onload='alert(1)'/>"),
    "cut short": ("thumbnail", jpeg("a")[:200]),
    "bomb": ("thumbnail", jpeg("a", (3000, 3000))),
    "availability": ("availability", b"<b>"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_message_is_counted_and_leaves_no_trace(farm, case):
    farm.hear(*BAD[case])
    assert (fact(farm.database, "rejected"), farm.column("SELECT id FROM devices")) == (1, [])


def test_the_spreadsheet_keeps_text_as_text_and_time_local(farm):
    farm.hear("diagnosis", report(1, "diseased", '=HYPERLINK("x");@y', at=1_700_000_000, reason="a\n+b"))
    lines = "".join(timeline.csv_lines(farm.database, "north", ZoneInfo("Asia/Kolkata")))
    (row,) = csv.DictReader(io.StringIO(lines.lstrip("\ufeff")))
    assert (row["time"], row["label"], row["reason"]) == ("2023-11-15 03:43:20", "'=HYPERLINK(\"x\");'@y", "a +b")


def test_the_cap_spares_an_open_alerts_picture_and_labelled_frames(tmp_path):
    farm = Farm(tmp_path, picture_bytes=4.5 * len(jpeg("00")))
    farm.hear("alert", alert(diagnosis_id="00"))
    reviews.want(farm.database, "north", "mine", 0)
    for name in ("mine", "unasked"):
        farm.hear(f"photo/{name}", jpeg())
    reviews.answer(farm.database, "north", "mine", WHEAT[1], [], 0)
    for number in range(20):
        farm.hear("thumbnail", jpeg(f"{number:02}"))
    assert sorted(farm.column("SELECT diagnosis FROM pictures")) == ["00", "17", "18", "19", "mine"]
    assert pictures.find(farm.database, "north", "00", "thumbnail") == jpeg("00")


def test_silence_is_told_once_and_not_blamed_on_devices_while_the_broker_is_away(farm):
    farm.watch()
    now = time.time()

    def check(hours, connected=True, since=-1):
        farm.notices.about_silence(farm.database, now + hours * HOUR, 3 * HOUR, connected, now + since * HOUR)
        return farm.column("SELECT title FROM notices")

    assert check(2) == []
    assert check(4, connected=False) == check(5, connected=False) == ["Leafwatch cannot hear the cameras"]
    assert check(6, since=6)[1:] == ["Leafwatch can hear the cameras again"]
    assert check(7, since=6)[2:] == check(8, since=6)[2:] == ["north: silent for 7 hours"]
    farm.hear("health", health(at=now + 9 * HOUR), now=now + 9 * HOUR)
    assert check(9)[3:] == ["north: back in touch"]


def test_a_failing_address_is_retried_without_repeats_on_another(tmp_path):
    with notice_receiver() as good, notice_receiver() as flaky:
        (tmp_path / "notify").write_bytes(f"\ufeff# phones\r\n{good.url}\r\n\r\n {flaky.url}?format=html \r\n".encode())
        addresses, flaky.failures = read_addresses(tmp_path / "notify"), 2
        farm = Farm(tmp_path, [address.key for address in addresses])
        farm.hear("alert", alert(message="<img src=x> @everyone", diagnosis_id="d"))
        assert not deliver(farm.database, addresses[0], time.time())  # it waits for the picture
        farm.hear("thumbnail", jpeg("d"))
        for minutes in range(5):
            for address in addresses:
                deliver(farm.database, address, time.time() + 60 * minutes)
    assert [len(notice["attachments"]) for notice in good.notices + flaky.notices] == [1, 1]
    assert "<img src=x>" in good.notices[0]["message"]
    assert "<img" not in flaky.notices[0]["message"]
    assert "@everyone" not in good.notices[0]["message"]


def test_a_mistyped_address_is_named_by_its_line_and_not_quoted(tmp_path):
    (tmp_path / "notify").write_text("\nnfty://secret-topic")
    with pytest.raises(ConfigError, match="line 2") as refusal:
        read_addresses(tmp_path / "notify")
    assert "secret-topic" not in str(refusal.value)


def test_every_starter_class_has_advice_that_users_can_translate(tmp_path):
    for path in STARTERS_FOLDER.glob("*.leafmodel"):
        for item in read_archive(path).manifest.classes:
            entry = ADVICE.entry(item.label)
            assert all((entry.name, entry.cause, entry.look_for, entry.first_steps)), item.label
    (tmp_path / "own.toml").write_text('[classes."wheat brown-rust"]\nname = "Braunrost"')
    entry = Advice(tmp_path / "own.toml").entry(WHEAT[0])
    assert (entry.name, entry.cause) == ("Braunrost", ADVICE.entry(WHEAT[0]).cause)


def test_a_newer_history_is_refused_and_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "history.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    before = (tmp_path / "history.sqlite").read_bytes()
    with pytest.raises(ConfigError, match="newer"):
        History(tmp_path)
    assert (tmp_path / "history.sqlite").read_bytes() == before


def test_unsure_and_varied_frames_are_reviewed_first(farm):
    now = time.time()
    days = [9, 9, 9, 5, 5, 1, 1, 0, 0]
    for number, day in enumerate(days, 1):
        farm.hear("diagnosis", report(number, "unsure" if day else "healthy", at=now - day * DAY))
    reviews.want_more(farm.database, "north", now)
    assert sorted(days[int(name, 16) - 1] for name in farm.column("SELECT diagnosis FROM reviews")) == [1, 5, 9]


UNNAMED = alert(label="unknown_cause", candidates=symptoms(1)["candidates"], message="Cause unknown.")


def test_symptoms_without_a_name(farm):
    farm.watch()
    farm.hear("diagnosis", symptoms(11))
    assert farm.headlines() == ["Possible symptoms, cause unknown"]
    assert farm.verdict().detail.startswith("Perhaps brown or yellow rust. Seen in recent")
    farm.hear("state", state(alerts=[UNNAMED]))
    assert (farm.verdict().tone, farm.headlines()) == ("sick", ["Symptoms, cause unknown"])
    assert farm.verdict().detail.startswith("Perhaps brown or yellow rust. Seen again")
    assert farm.column("SELECT title FROM notices") == ["north: symptoms, cause unknown"]
    assert ADVICE.entry("unknown_cause").look_for in farm.column("SELECT body FROM notices")[0]


@pytest.mark.parametrize(
    ("message", "headline"),
    [
        (state(alerts=[alert()]), "Brown rust"),
        (state(alerts=[UNNAMED]), "Symptoms, cause unknown"),
        (state(suspected={WHEAT[0]: 0.5}), "Possible brown rust"),
        (state(suspected={"unknown_cause": 0.5}), "Possible symptoms, cause unknown"),
    ],
)
def test_the_verdict_does_not_flip_with_the_frames(farm, message, headline):
    farm.watch()
    farm.hear("state", message)
    for frame in (symptoms(11), report(12, "diseased")):
        farm.hear("diagnosis", frame)
        assert farm.headlines() == [headline]


def test_an_alert_that_gains_a_name_is_told_once_and_stays_one_alert(farm):
    farm.watch()
    for name, message in [("alert", UNNAMED), ("state", state(alerts=[alert()]))] * 2 + [("alert", UNNAMED)]:
        farm.hear(name, message)
    assert (farm.headlines(), farm.column("SELECT message FROM alerts")) == (["Brown rust"], [alert()["message"]])
    assert farm.column("SELECT title FROM notices")[1:] == ["north: the symptoms look like brown rust"]


@pytest.mark.parametrize(
    ("code", "headline", "teach"),
    [
        ("too_far", "Camera too far away", False),
        ("little_green", "Little green in view", False),
        ("hidden_plant", "Leaves not clear enough", False),
        ("faint_symptoms", "Possible symptoms", True),
        ("unfamiliar", "Still learning this field", True),
        (None, "Still learning this field", True),
        ("from_a_later_release", "Cannot tell", False),
    ],
)
def test_doubt_is_told_by_its_reason(farm, code, headline, teach):
    farm.watch(["healthy"] * 2)
    doubt = alert(kind="unfamiliar", label=None, reason_code=code)
    farm.hear("state", state(alerts=[doubt]))
    assert farm.headlines() == [headline]
    assert farm.column("SELECT title FROM notices") == [f"north: {headline.lower()}"]
    farm.hear("state", state())
    for number in range(3, 9):
        farm.hear("diagnosis", report(number, "unsure", reason_code=code))
    assert (farm.verdict().headline, farm.verdict().needs_teaching) == (headline, teach)


def test_a_camera_that_was_moved_back_is_not_offered_teaching(farm):
    farm.watch()
    farm.hear("state", state(alerts=[alert(kind="changed", label=None, reason_code="too_far")]))
    assert ("Move the camera closer" in farm.verdict().detail, farm.verdict().needs_teaching) == (True, False)


def test_frames_from_too_far_are_not_fetched_for_review(farm):
    farm.hear("diagnosis", report(1, "unsure", reason_code="too_far"))
    farm.hear("diagnosis", symptoms(2, candidates=[]))
    reviews.want_more(farm.database, "north", time.time())
    assert farm.column("SELECT diagnosis FROM reviews") == [symptoms(2)["id"]]


def test_healthy_on_a_crop_without_classes(farm):
    farm.watch([])
    farm.hear("info", info([]))
    farm.hear("diagnosis", report(1, label="healthy", candidates=[], symptom_probability=0.0, at=time.time() - 600))
    farm.hear("diagnosis", report(2, "poor_image"))
    assert (farm.verdict().headline, farm.verdict().detail) == (
        "Healthy",
        "No symptoms seen on the leaves at this camera.",
    )


def test_old_and_new_reports_share_the_charts_and_the_spreadsheet(farm):
    now = time.time()
    old = ("north", "old", now, now, "s", 1, "diseased", 12, False, encoded(report(1, "diseased")))
    farm.database.execute("INSERT INTO diagnoses VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", old)
    farm.hear("diagnosis", symptoms(2, at=now))
    farm.hear("diagnosis", report(3, "unsure", at=now, reason_code="too_far", green_cover_percent=41.0))
    (bar,) = timeline.series(farm.database, "north", 1, now, UTC).rows
    assert (bar["frames"], bar["sick"], bar["unnamed"], bar["green"]) == (3, 2, 1, 51)
    rows = csv.DictReader(io.StringIO("".join(timeline.csv_lines(farm.database, "north", UTC))))
    assert {(row["reason_code"], row["symptom_probability"], row["finding"]) for row in rows} == {
        ("", "", "Brown rust"),
        ("", "0.9", "Symptoms, cause unknown. Perhaps brown or yellow rust"),
        ("too_far", "", ""),
    }
