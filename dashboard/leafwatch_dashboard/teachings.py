"""Each time that someone taps "Teach and install". One is `waiting`, and then `taught`, `refused` or `failed`.

A taught one can be `undone`. The newest that is still `taught` gives its group's model.
"""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import msgspec

Group: TypeAlias = tuple[str, str]  # a base model's hash, and a crop's key
_KEPT = 10  # for each group; so many times, "Undo" finds an earlier one
_COLUMNS = "id, base, crop, at, stage, lessons, model, sentences"


@dataclass(frozen=True)
class Teaching:
    id: int
    group: Group
    at: float
    stage: str
    label_digest: str | None
    model: str | None  # its hash
    sentences: list[str]


def begin(database: sqlite3.Connection, group: Group, now: float) -> None:
    """A second tap joins the first."""
    last = latest(database, group)
    if not last or last.stage != "waiting":
        database.execute("INSERT INTO teachings (base, crop, at) VALUES (?, ?, ?)", (*group, now))


def next_waiting(database: sqlite3.Connection) -> Teaching | None:
    return _first(database, "stage = 'waiting' ORDER BY id")


def latest(database: sqlite3.Connection, group: Group) -> Teaching | None:
    return _first(database, "base = ? AND crop = ? ORDER BY id DESC", *group)


def current(database: sqlite3.Connection, group: Group) -> Teaching | None:
    return _first(database, "base = ? AND crop = ? AND stage = 'taught' ORDER BY id DESC", *group)


def current_model(database: sqlite3.Connection, group: Group) -> str:
    teaching = current(database, group)
    return (teaching and teaching.model) or group[0]


def of_model(database: sqlite3.Connection, model: str) -> Teaching | None:
    return _first(database, "model = ? ORDER BY id DESC", model)


def update_for(database: sqlite3.Connection, model: str) -> bytes:
    row = database.execute("SELECT changes FROM teachings WHERE model = ?", (model,)).fetchone()
    return bytes(row[0]) if row else b""


def give_up(database: sqlite3.Connection, teaching: Teaching, stage: str, sentences: Sequence[str]) -> None:
    change = "UPDATE teachings SET stage = ?, sentences = ? WHERE id = ?"
    database.execute(change, (stage, msgspec.json.encode(sentences), teaching.id))


def succeed(
    database: sqlite3.Connection,
    teaching: Teaching,
    label_digest: str,
    model: str,
    update: bytes,
    sentences: Sequence[str],
) -> None:
    change = "UPDATE teachings SET stage = 'taught', lessons = ?, model = ?, changes = ?, sentences = ? WHERE id = ?"
    database.execute(change, (label_digest, model, update, msgspec.json.encode(sentences), teaching.id))
    kept = "SELECT id FROM teachings WHERE base = ?1 AND crop = ?2 AND stage = 'taught' ORDER BY id DESC LIMIT ?3"
    database.execute(
        f"DELETE FROM teachings WHERE base = ?1 AND crop = ?2 AND id < (SELECT min(id) FROM ({kept}))",
        (*teaching.group, _KEPT),
    )


def undo(database: sqlite3.Connection, group: Group, teaching_id: int) -> bool:
    """Only the one that the person saw, so a double tap undoes once."""
    teaching = current(database, group)
    if not teaching or teaching.id != teaching_id:
        return False
    database.execute("UPDATE teachings SET stage = 'undone' WHERE id = ?", (teaching_id,))
    return True


def _first(database: sqlite3.Connection, condition: str, *values: object) -> Teaching | None:
    row = database.execute(f"SELECT {_COLUMNS} FROM teachings WHERE {condition} LIMIT 1", values).fetchone()
    if not row:
        return None
    group, sentences = (row["base"], row["crop"]), msgspec.json.decode(row["sentences"], type=list[str])
    return Teaching(row["id"], group, row["at"], row["stage"], row["lessons"], row["model"], sentences)
