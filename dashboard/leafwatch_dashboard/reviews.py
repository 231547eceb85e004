"""Frames for the farmer to judge. A review is `wanted`, then `ready` or `gone`, then `labelled` or `skipped`."""

import io
import sqlite3
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
from PIL import Image

from leafwatch.diagnosis.result import Box
from leafwatch.diagnosis.tiling import Tiling
from leafwatch.errors import ConfigError
from leafwatch.mqtt.messages import Report
from leafwatch_dashboard import pictures
from leafwatch_dashboard.devices import Device

_AHEAD = 3  # each frame costs the device's data allowance
_RECENT_ON_DEVICE = 100
_MOST_SAMPLED = 2000
_ASK_AGAIN_SECONDS = 120
_WANTED_SECONDS = 3 * 24 * 3600
_DOUBT = {"unsure": 0, "diseased": 1, "healthy": 2}


@dataclass(frozen=True)
class Frame:
    report: Report
    at: float
    width: int
    height: int
    boxes: list[Box]


def want_more(database: sqlite3.Connection, device: str, now: float) -> None:
    """Unsure frames first, and among those, the days and findings that have been reviewed least."""
    database.execute("DELETE FROM reviews WHERE stage = 'wanted' AND wanted_at < ?", (now - _WANTED_SECONDS,))
    stages = dict(database.execute("SELECT diagnosis, stage FROM reviews WHERE device = ?", (device,)).fetchall())
    latest = "SELECT * FROM (SELECT id, at, status, report FROM diagnoses WHERE {} ORDER BY at DESC LIMIT {})"
    recent = latest.format("device = :device", _RECENT_ON_DEVICE)
    query = f"{recent} UNION {latest.format('device = :device AND sampled', _MOST_SAMPLED)}"
    frames = {row["id"]: row for row in database.execute(query, {"device": device}) if row["status"] in _DOUBT}
    sorts = {}
    for name, row in list(frames.items()):
        report = msgspec.json.decode(row["report"], type=Report)
        leaning = report.label or next((item.label for item in report.candidates), report.reason_code)
        sorts[name] = (row["at"] // 86400, row["status"], leaning)
        if report.reason_code == "too_far":  # no label can teach what the picture does not show
            del frames[name]
    seen = [name for name in frames if stages.get(name, "gone") != "gone"]
    for _ in range(_AHEAD - sum(stage in ("wanted", "ready") for stage in stages.values())):
        counts, times = Counter(sorts[name] for name in seen), [frames[name]["at"] for name in seen] or [0]
        order = {
            name: (counts[sorts[name]] + _DOUBT[row["status"]], -min(abs(row["at"] - at) for at in times))
            for name, row in frames.items()
            if name not in stages and name not in seen
        }
        if order:
            seen.append(min(order, key=order.__getitem__))
            want(database, device, seen[-1], now)


def want(database: sqlite3.Connection, device: str, diagnosis: str, now: float) -> None:
    database.execute(
        "INSERT OR IGNORE INTO reviews (device, diagnosis, wanted_at) VALUES (?, ?, ?)", (device, diagnosis, now)
    )


def frames_to_ask_for(database: sqlite3.Connection, now: float) -> list[tuple[str, str]]:
    """A command is lost if the device is away, so it is repeated. A frame that comes is not asked for again."""
    due = database.execute(
        "SELECT device, diagnosis FROM reviews JOIN devices ON id = device "
        "WHERE stage = 'wanted' AND availability = 'online' AND asked_at < ? AND wanted_at > ?",
        (now - _ASK_AGAIN_SECONDS, now - _WANTED_SECONDS),
    ).fetchall()
    for device, diagnosis in due:
        database.execute("UPDATE reviews SET asked_at = ? WHERE device = ? AND diagnosis = ?", (now, device, diagnosis))
    return [(device, diagnosis) for device, diagnosis in due]


def stage_counts(database: sqlite3.Connection, device: str) -> Counter[str]:
    return Counter(
        dict(
            database.execute(
                "SELECT stage, count(*) FROM reviews WHERE device = ? GROUP BY stage", (device,)
            ).fetchall()
        )
    )


def next_ready(database: sqlite3.Connection, device: str) -> str | None:
    row = database.execute(
        "SELECT diagnosis FROM reviews WHERE device = ? AND stage = 'ready' ORDER BY rowid", (device,)
    ).fetchone()
    return row[0] if row else None


def last_answer(database: sqlite3.Connection, device: str) -> sqlite3.Row | None:
    query = "SELECT * FROM reviews WHERE device = ? AND stage = 'labelled' ORDER BY answered_at DESC LIMIT 1"
    row: sqlite3.Row | None = database.execute(query, (device,)).fetchone()
    return row


def load_frame(database: sqlite3.Connection, device: Device, diagnosis: str) -> Frame | None:
    jpeg = pictures.find(database, device.id, diagnosis, "photo")
    row = database.execute(
        "SELECT report, at FROM diagnoses WHERE device = ? AND id = ?", (device.id, diagnosis)
    ).fetchone()
    if not jpeg or not row:
        return None
    with Image.open(io.BytesIO(jpeg)) as picture:
        width, height = picture.size
    try:
        tiling = Tiling(device.info.tile_pixels, device.info.region) if device.info else Tiling(256)
        boxes = tiling.boxes(height, width)
    except ConfigError:
        boxes = [Box(0, 0, width, height)]
    return Frame(msgspec.json.decode(row["report"], type=Report), row["at"], width, height, boxes)


def answer(
    database: sqlite3.Connection, device: str, diagnosis: str, label: str | None, boxes: Sequence[Box], now: float
) -> None:
    database.execute(
        "UPDATE reviews SET stage = ?, label = ?, boxes = ?, answered_at = ? WHERE device = ? AND diagnosis = ?",
        ("labelled" if label else "skipped", label, msgspec.json.encode(boxes), now, device, diagnosis),
    )


def own_labels(database: sqlite3.Connection, device: str) -> list[str]:
    query = "SELECT DISTINCT label FROM reviews WHERE device = ? AND stage = 'labelled' ORDER BY label"
    return [row[0] for row in database.execute(query, (device,))]
