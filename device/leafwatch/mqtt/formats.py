"""Lets releases with different outbox formats follow each other, in either direction."""

import logging
import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from leafwatch.errors import OutboxError
from leafwatch.mqtt.store import FORMAT_VERSION, Store

log = logging.getLogger(__name__)

# Of two files, the one with the higher turn was in use last, so its notes (the open alerts) are the true ones.
_TURN = "turn"


def open_store(path: Path, max_bytes: int) -> Store:
    """If the outbox is newer, or must stay readable to the release before, messages go to a file beside it."""
    if int(os.environ.get("LEAFWATCH_STORE_FORMAT", FORMAT_VERSION)) < FORMAT_VERSION:
        return _open_beside(path, max_bytes)
    try:
        store = Store(path, max_bytes)
    except OutboxError:
        log.warning("The outbox %s is of a newer Leafwatch; its messages wait until that is installed again.", path)
        return _open_beside(path, max_bytes)
    for side in sorted(path.parent.glob("outbox.format-*.sqlite")):
        with suppress(sqlite3.Error, OSError, OutboxError):  # it is tried again at the next start
            _take_in(side, store, max_bytes)
    if any(path.parent.glob("outbox.format-*.sqlite")):
        with suppress(sqlite3.Error):
            store.set_note(_TURN, b"%d" % (_turn(store.notes()) + 2))
    return store


def _turn(notes: dict[str, bytes]) -> int:
    return int(notes.get(_TURN, 0))


def _open_beside(path: Path, max_bytes: int) -> Store:
    store = Store(path.with_name(f"outbox.format-{FORMAT_VERSION}.sqlite"), max_bytes)
    uri = f"{path.absolute().as_uri()}?mode=ro"
    with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as other, store.transaction():
        notes = dict(other.execute("SELECT name, content FROM notes"))
        if _turn(store.notes()) <= _turn(notes):
            for name, content in (notes | {_TURN: b"%d" % (_turn(notes) + 1)}).items():
                store.set_note(name, content)
    return store


def _take_in(side: Path, store: Store, max_bytes: int) -> None:
    with closing(Store(side, max_bytes)) as other, store.transaction():
        kept_notes = store.notes() if _turn(other.notes()) <= _turn(store.notes()) else {}
        other.copy_to(store)
        for name, content in kept_notes.items():
            store.set_note(name, content)
    side.unlink()
