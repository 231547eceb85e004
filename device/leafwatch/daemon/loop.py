"""When turns happen."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from leafwatch.daemon.commands import Commands
from leafwatch.daemon.status import Status
from leafwatch.daemon.watch import Watch
from leafwatch.monitor.events import Clash, Event
from leafwatch.monitor.sentences import CLASH

# Waits are short sleeps: on the Jetson's old glibc, a timed wait on a lock follows the wall clock.
_NAP_SECONDS = 0.2
_INBOX_POLL_SECONDS = 60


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


def attend(watch: Watch, status: Status, commands: Commands) -> bool:
    """To what has come over the link since the last call. Whether there was anything."""
    events: list[Event] = [commands.marks.get() for _ in range(commands.marks.qsize())]
    if is_contested := commands.claim.is_contested:
        watch.problems.report("device_id", CLASH)
    else:
        watch.problems.clear("device_id")
    if is_contested != (watch.memory.field.clash_since is not None):
        events.append(Clash(is_contested))
    for event in events:
        watch.handle(event)
    has_order = status.downloads.has_order
    if has_order and (diagnoser := status.downloads.install()):
        watch.use(diagnoser)
    if is_aimed := not commands.aim_orders.empty():
        watch.tiling = status.aimer.carry_out(commands.aim_orders.get(), watch.diagnoser, watch.tiling)
    if has_news := bool(events) or has_order or is_aimed:
        status.publish_state()
    return has_news


def run_loop(
    watch: Watch, status: Status, commands: Commands, signals: Signals, heartbeat: Callable[[], None], wait: float = 0
) -> None:
    """The first turn comes after `wait`. Ends when `heartbeat` raises."""
    due, interval = time.monotonic() + wait, watch.config.camera.interval_seconds
    awaits_files = watch.config.pace.awaits_files
    while True:
        heartbeat()
        attend(watch, status, commands)
        asked, is_due = commands.take_capture() or signals.capture, time.monotonic() >= due
        if not (asked or is_due or watch.has_more):
            time.sleep(max(0, min(_NAP_SECONDS, due - time.monotonic())))
            continue
        if asked:
            signals.capture = False
        watch.turn(asked)
        status.publish_state()
        if asked:
            status.requested_captures += 1
            status.publish_health()
        if awaits_files:
            due = time.monotonic() + min(interval, _INBOX_POLL_SECONDS)
        elif is_due:
            due, missed = next_turn(due, time.monotonic(), interval)
            status.skipped_turns += missed
