"""The labels that people have given, across the farm: to cameras' frames, and to photos from a phone."""

import hashlib
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from leafwatch_dashboard.devices import find_device
from leafwatch_dashboard.fields import crop_key
from leafwatch_dashboard.label_names import class_of

# A withdrawn frame stays for as long as its picture does, so that it can be put back.
_ALL = """(
    SELECT reviews.device AS field, reviews.diagnosis AS picture, stage, label, at, answered_at, boxes
    FROM reviews JOIN diagnoses ON diagnoses.device = reviews.device AND diagnoses.id = reviews.diagnosis
    JOIN pictures ON pictures.device = reviews.device AND pictures.diagnosis = reviews.diagnosis AND kind = 'photo'
    WHERE stage IN ('labelled', 'withdrawn')
    UNION ALL
    SELECT field, id, stage, label, at, answered_at, NULL FROM leaf_checks WHERE stage IN ('labelled', 'withdrawn')
)"""


@dataclass(frozen=True)
class TeachingExample:
    field: str
    picture: str  # a diagnosis's id, or a leaf check's
    label: str
    at: float
    boxes: bytes | None  # as JSON; None for a phone's photo


def listed(database: sqlite3.Connection, label: str | None, skip: int, count: int) -> list[sqlite3.Row]:
    """The newest answer first."""
    query = (
        f"SELECT *, json_array_length(CAST(boxes AS TEXT)) AS squares FROM {_ALL} "
        "WHERE :label IS NULL OR label = :label ORDER BY answered_at DESC, picture LIMIT :count OFFSET :skip"
    )
    return database.execute(query, {"label": label, "skip": skip, "count": count}).fetchall()


def counts(database: sqlite3.Connection) -> dict[str, int]:
    """Of pictures, by label."""
    query = f"SELECT label, count(*) FROM {_ALL} WHERE stage = 'labelled' GROUP BY label"
    return dict(database.execute(query).fetchall())


def all_examples(database: sqlite3.Connection) -> list[TeachingExample]:
    query = f"SELECT field, picture, label, at, boxes FROM {_ALL} WHERE stage = 'labelled' ORDER BY field, picture"
    return [TeachingExample(*row) for row in database.execute(query)]


def examples_for(database: sqlite3.Connection, crop: str | None) -> list[TeachingExample]:
    """From every field. A label that names no crop has its field's, and a field without a crop gets all examples."""
    examples, crops = all_examples(database), dict(database.execute("SELECT id, crop FROM fields").fetchall())
    for field in {example.field for example in examples} - crops.keys():
        crops[field] = device.crop if (device := find_device(database, field)) else None
    return [
        example
        for example in examples
        if not crop or crop_key(class_of(example.label).crop or crops[example.field]) == crop_key(crop)
    ]


def digest(examples: Sequence[TeachingExample]) -> str:
    return hashlib.sha256(msgspec.json.encode(examples)).hexdigest()


def set_withdrawn(database: sqlite3.Connection, field: str, picture: str, is_withdrawn: bool) -> None:
    values = (*(("withdrawn", "labelled") if is_withdrawn else ("labelled", "withdrawn")), field, picture)
    database.execute("UPDATE reviews SET stage = ? WHERE stage = ? AND device = ? AND diagnosis = ?", values)
    database.execute("UPDATE leaf_checks SET stage = ? WHERE stage = ? AND field = ? AND id = ?", values)


def rename(database: sqlite3.Connection, label: str, new_label: str) -> None:
    """To a label that is in use, this merges the two."""
    for table in ("reviews", "leaf_checks"):
        database.execute(f"UPDATE {table} SET label = ? WHERE label = ?", (new_label, label))
