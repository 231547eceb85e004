"""Wall-clock time, and whether to believe it."""

import ctypes
import sys
from datetime import UTC, datetime

_TIME_ERROR = 5
_TIMEX_BYTES = 512  # more than struct timex takes on any Linux


def utc_timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def clock_is_synced() -> bool:
    """Ask the kernel, which any NTP client informs. A Pi restores a plausible date at boot, so that proves nothing."""
    if sys.platform != "linux":
        return False
    # All zeros means "change nothing".
    state: int = ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(_TIMEX_BYTES))
    return 0 <= state < _TIME_ERROR
