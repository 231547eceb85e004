"""Tells systemd that the daemon is ready, and still working."""

import math
import os
import socket
import time
from contextlib import suppress


class Systemd:
    """Does nothing outside a notify unit."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._feed_every_seconds = float(os.environ.get("WATCHDOG_USEC", math.inf)) / 1e6 / 4
        self._fed_at = time.monotonic()

    def notify(self, state: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.sendto(state.encode(), socket.MSG_DONTWAIT, self._address)

    def feed_watchdog(self) -> None:
        if time.monotonic() - self._fed_at >= self._feed_every_seconds:
            self._fed_at = time.monotonic()
            self.notify("WATCHDOG=1")
