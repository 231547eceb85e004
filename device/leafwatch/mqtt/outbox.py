"""Messages wait here, on disk, until the broker has acknowledged them."""

import sqlite3
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from leafwatch.errors import OutboxError

FORMAT_VERSION = 1
_SCHEMA = (
    "CREATE TABLE stream (id TEXT NOT NULL, last_sequence INTEGER NOT NULL)",
    "CREATE TABLE messages (id INTEGER PRIMARY KEY AUTOINCREMENT, topic TEXT NOT NULL, payload BLOB NOT NULL)",
    "CREATE INDEX messages_by_topic ON messages (topic)",
)


@dataclass(frozen=True)
class Message:
    id: int
    topic: str  # below leafwatch/<device_id>/
    payload: bytes


class Outbox:
    """Safe to share between the loop that adds messages and the link that sends them."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            self._database.execute("PRAGMA journal_mode = WAL")
            self._database.execute("PRAGMA synchronous = FULL")  # NORMAL can lose commits in a power cut
        except (OSError, sqlite3.Error) as error:
            raise OutboxError(f"The outbox {path} cannot be opened ({error}); check state_dir.") from error
        with self._transaction() as database:
            version = database.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                raise OutboxError(f"The outbox {path} was written by a newer Leafwatch; upgrade Leafwatch.")
            if version == 0:
                for statement in _SCHEMA:
                    database.execute(statement)
                database.execute("INSERT INTO stream VALUES (?, 0)", (uuid.uuid4().hex,))
                database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def add_diagnosis(self, payload_for: Callable[[str, int], bytes]) -> None:
        """Store a diagnosis, built from its stream and sequence number. No number is used without one."""
        with self._transaction() as database:
            database.execute("UPDATE stream SET last_sequence = last_sequence + 1")
            payload = payload_for(*database.execute("SELECT id, last_sequence FROM stream").fetchone())
            database.execute("INSERT INTO messages (topic, payload) VALUES ('diagnosis', ?)", (payload,))

    def set_thumbnail(self, jpeg: bytes) -> None:
        """An unsent one is replaced, since the retained topic would keep only the newest anyway."""
        with self._transaction() as database:
            database.execute("DELETE FROM messages WHERE topic = 'thumbnail'")
            database.execute("INSERT INTO messages (topic, payload) VALUES ('thumbnail', ?)", (jpeg,))

    def next_to_send(self) -> Message | None:
        """Diagnoses, oldest first, and only then the thumbnail."""
        with self._transaction() as database:
            for topic in ("diagnosis", "thumbnail"):
                query = "SELECT id, topic, payload FROM messages WHERE topic = ? ORDER BY id LIMIT 1"
                if row := database.execute(query, (topic,)).fetchone():
                    return Message(*row)
        return None

    def remove(self, message: Message) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM messages WHERE id = ?", (message.id,))

    def close(self) -> None:
        with self._lock:
            self._database.close()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._database:
                self._database.execute("BEGIN IMMEDIATE")
                yield self._database
        except sqlite3.Error as error:
            raise OutboxError(f"The outbox {self._path} cannot be used: {error}.") from error
