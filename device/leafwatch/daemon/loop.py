"""When turns happen."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from leafwatch.daemon.commands import Commands
from leafwatch.daemon.status import Status
from leafwatch.daemon.watch import Watch

# Waits are short sleeps: on the Jetson's old glibc, a timed wait on a lock follows the wall clock.
_NAP_SECONDS = 0.2


@dataclass
class Signals:
    """Plain flags, which a signal handler may set at any moment."""

    stop: bool = False
    capture: bool = False


class Stopping(BaseException):
    """Unwinds the loop from wherever it is working."""


def next_turn(due: float, now: float, interval: float) -> tuple[float, int]:
    """When the next turn is due, and how many were missed. A slow board skips those instead of queueing them."""
    missed = int((now - due) // interval)
    return due + (missed + 1) * interval, missed


def run_loop(watch: Watch, status: Status, commands: Commands, signals: Signals, pulse: Callable[[], None]) -> None:
    """Ends when `pulse` raises."""
    due = time.monotonic()
    while True:
        pulse()
        asked, is_due = signals.capture or commands.capture_wanted, time.monotonic() >= due
        if not (asked or is_due):
            time.sleep(max(0, min(_NAP_SECONDS, due - time.monotonic())))
            continue
        if asked:
            signals.capture = commands.capture_wanted = False
        watch.turn(asked)
        status.publish_state()
        if asked:
            status.requested_captures += 1
            status.publish_health()
        if is_due:
            due, missed = next_turn(due, time.monotonic(), watch.config.camera.interval_seconds)
            status.skipped_turns += missed
