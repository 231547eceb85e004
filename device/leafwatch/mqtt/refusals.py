"""Remembers what the broker would not take, so that the rest can go first."""

import time
from collections import Counter
from collections.abc import Callable, Container

from leafwatch.mqtt.store import Key

_STRIKES = 3
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 2, 600
_FIRST_ASIDE_SECONDS, _LONGEST_ASIDE_SECONDS = 60, 6 * 3600


class Refusals:
    """A denied topic is paused as a whole, which keeps its order. A message that fails by itself is skipped."""

    def __init__(self, now: Callable[[], float] = time.monotonic) -> None:
        self._now = now
        self._pauses: dict[str, tuple[float, float]] = {}  # by lane: until when, and for how long
        self._strikes: Counter[Key] = Counter()
        self._aside: dict[Key, float] = {}

    def is_paused(self, lane: str) -> bool:
        return lane in self._pauses and self._now() < self._pauses[lane][0]

    def passed_over(self) -> set[Key]:
        self._aside = {key: until for key, until in self._aside.items() if self._now() < until}
        return set(self._aside)

    def pause(self, lane: str) -> None:
        seconds = min(2 * self._pauses[lane][1], _LONGEST_PAUSE_SECONDS) if lane in self._pauses else 0
        seconds = max(seconds, _FIRST_PAUSE_SECONDS)
        self._pauses[lane] = (self._now() + seconds, seconds)

    def strike(self, key: Key) -> bool:
        """Whether the message is now skipped for a while. One failure may be the link's fault."""
        self._strikes[key] += 1
        if self._strikes[key] < _STRIKES:
            return False
        seconds = min(_FIRST_ASIDE_SECONDS * 2 ** (self._strikes[key] - _STRIKES), _LONGEST_ASIDE_SECONDS)
        self._aside[key] = self._now() + seconds
        return True

    def taken(self, lane: str, key: Key) -> None:
        self._pauses.pop(lane, None)
        self._strikes.pop(key, None)

    def lift_pauses(self, except_for: Container[str]) -> None:
        self._pauses = {lane: pause for lane, pause in self._pauses.items() if lane in except_for}
