"""What is wrong right now, for `health` and for the log."""

import logging
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable

log = logging.getLogger(__name__)

_QUIET_SECONDS = 3600
_MOST_CAUSES = 5  # logged for one part in that time


class Problems:
    """One sentence for each failing part. A cause that persists or flaps is logged once, not at each try."""

    def __init__(self, now: Callable[[], float] = time.monotonic) -> None:
        self._now = now
        self._lock = threading.Lock()
        self._current: dict[str, str] = {}
        self._logged: defaultdict[str, deque[tuple[float, str]]] = defaultdict(lambda: deque(maxlen=_MOST_CAUSES))
        self._owed_good_news: set[str] = set()

    def report(self, part: str, sentence: str) -> None:
        with self._lock:
            lately = [said for when, said in self._logged[part] if self._now() - when < _QUIET_SECONDS]
            if sentence != self._current.get(part) and sentence not in lately and len(lately) < _MOST_CAUSES:
                log.warning("%s", sentence)
                self._logged[part].append((self._now(), sentence))
                self._owed_good_news.add(part)
            self._current[part] = sentence

    def clear(self, part: str) -> None:
        with self._lock:
            self._current.pop(part, None)
            if part in self._owed_good_news:
                self._owed_good_news.remove(part)
                log.info("Working again: %s.", part)

    def current(self) -> dict[str, str]:
        with self._lock:
            return dict(self._current)
