"""What the daemon remembers across restarts. It is stored in the outbox, together with the messages that it led to."""

import logging

import msgspec
from msgspec import Struct, field

from leafwatch.daemon.alerts import AlertMemory
from leafwatch.daemon.clock import ClockReading
from leafwatch.mqtt.messages import Report
from leafwatch.mqtt.outbox import Outbox
from leafwatch.mqtt.store import Store

log = logging.getLogger(__name__)
_NOTE = "daemon"


class Memory(Struct):
    clock: ClockReading | None = None
    alerts: AlertMemory = field(default_factory=AlertMemory)
    newest: Report | None = None
    frame_checksum: int | None = None
    thumbnail_at: float | None = None

    def save(self, store: Store) -> None:
        store.set_note(_NOTE, msgspec.json.encode(self))


def recall(outbox: Outbox) -> Memory:
    try:
        return msgspec.json.decode(outbox.note(_NOTE) or b"{}", type=Memory)
    except (ValueError, TypeError) as error:
        log.warning("The daemon's memory is damaged (%s); an open alert may be raised again.", error)
        return Memory()
