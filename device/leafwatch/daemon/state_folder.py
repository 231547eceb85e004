"""Keeps a state folder to one daemon."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from leafwatch.errors import ConfigError


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """The lock is on the folder itself: it needs no free space, and ends with the process however that dies."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise ConfigError(f"The state folder {folder} cannot be used ({error.strerror}); check state_dir.") from error
    try:
        # A worn card turns read-only. That is a fault to report from the field, not a setting to refuse.
        if not os.access(folder, os.W_OK) and not os.statvfs(folder).f_flag & os.ST_RDONLY:
            raise ConfigError(f"This user may not write to {folder}; check state_dir.")
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ConfigError(f"Another daemon is using {folder}; stop it, or choose another state_dir.") from None
        yield
    finally:
        os.close(descriptor)
