"""Thumbnails and fetched frames, within a cap."""

import sqlite3

from leafwatch_dashboard import untrusted
from leafwatch_dashboard.database import fact

# The oldest go first. These go only when nothing else is left; a frame that the farmer has labelled never does.
_IN_USE = """
    rowid = (SELECT max(rowid) FROM pictures AS p WHERE p.device = pictures.device AND p.kind = pictures.kind)
    OR EXISTS (SELECT 1 FROM alerts WHERE device = pictures.device AND is_open AND diagnosis = pictures.diagnosis)
"""
_LABELLED = """kind = 'photo' AND EXISTS (
    SELECT 1 FROM reviews WHERE device = pictures.device AND diagnosis = pictures.diagnosis AND stage = 'labelled'
)"""


def add(database: sqlite3.Connection, device: str, diagnosis: str, kind: str, jpeg: bytes, now: float) -> None:
    database.execute("INSERT OR IGNORE INTO pictures VALUES (?, ?, ?, ?, ?)", (device, diagnosis, kind, now, jpeg))


def find(database: sqlite3.Connection, device: str, diagnosis: str, kind: str) -> bytes | None:
    query = "SELECT jpeg FROM pictures WHERE device = ? AND kind = ? AND diagnosis = ?"
    row = database.execute(query, (device, kind, diagnosis)).fetchone()
    return bytes(row[0]) if row else None


def store_photo(database: sqlite3.Connection, device: str, diagnosis: str, jpeg: bytes, now: float) -> None:
    """Only a frame that was asked for is kept. An empty one is no longer on the device."""
    if jpeg:
        untrusted.jpeg_comment(jpeg, "photo")
    change = "UPDATE reviews SET stage = ? WHERE device = ? AND diagnosis = ? AND stage = 'wanted'"
    if database.execute(change, ("ready" if jpeg else "gone", device, diagnosis)).rowcount and jpeg:
        add(database, device, diagnosis, "photo", jpeg, now)


def trim(database: sqlite3.Connection, max_bytes: int) -> None:
    if fact(database, "picture_bytes") <= max_bytes:
        return
    exempt = database.execute(f"SELECT total(length(jpeg)) FROM pictures WHERE {_LABELLED}").fetchone()[0]
    for spared in (f"({_LABELLED}) OR {_IN_USE}", _LABELLED):
        oldest = f"DELETE FROM pictures WHERE rowid = (SELECT min(rowid) FROM pictures WHERE NOT ({spared}))"
        while fact(database, "picture_bytes") - exempt > max_bytes and database.execute(oldest).rowcount:
            pass
    database.execute(
        "DELETE FROM reviews WHERE stage = 'ready' AND NOT EXISTS "
        "(SELECT 1 FROM pictures WHERE device = reviews.device AND kind = 'photo' AND diagnosis = reviews.diagnosis)"
    )
