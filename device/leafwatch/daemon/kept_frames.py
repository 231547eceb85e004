"""Frames kept on the device: the latest, and a sample spread over the season."""

import os
import re
import shutil
import zlib
from collections import defaultdict
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from leafwatch.arrays import Rgb
from leafwatch.cameras.compression import as_jpeg
from leafwatch.diagnosis.result import Diagnosis
from leafwatch.files import write_atomically
from leafwatch.problems import Problems

MIN_FREE_BYTES = 100_000_000  # left for the outbox, the system and an update
_MOST_RECENT = 100
_RECENT_SHARE = 0.25  # of the cap
_SAMPLE_EVERY_SECONDS = 2.5 * 3600  # no divisor of a day, so the samples wander through its light
_NAME = re.compile(r"(\d+)-([0-9a-z]+)-[0-9a-f]{32}\.jpg")  # device time in milliseconds, sort, diagnosis id


def _frames_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*.jpg") if _NAME.fullmatch(path.name))


def _time_and_sort(path: Path) -> tuple[float, str]:
    milliseconds, sort, _ = path.name.split("-")
    return int(milliseconds) / 1000, sort


def _most_redundant(frames: list[Path]) -> Path:
    """The frame that follows most closely on another of its sort."""
    by_sort = defaultdict(list)
    for path in frames:
        by_sort[_time_and_sort(path)[1]].append(path)
    pairs = [pair for paths in by_sort.values() for pair in pairwise(paths)]
    return min(pairs, key=lambda p: _time_and_sort(p[1])[0] - _time_and_sort(p[0])[0], default=(None, frames[0]))[1]


class KeptFrames:
    """File names are the only record, so there is no index to go out of step."""

    def __init__(self, folder: Path, max_bytes: int, problems: Problems) -> None:
        self._recent, self._season = folder / "recent", folder / "season"
        self._state_dir = folder.parent
        self._max_bytes = max_bytes
        self._problems = problems

    def season_sort(self, now: float, diagnosis: Diagnosis, alerting: bool, raises: bool) -> str | None:
        """The sort under which this frame joins the season's sample, if it does."""
        if not self._max_bytes or not (raises or diagnosis.status == "unsure" or (alerting and diagnosis.label)):
            return None
        if raises:
            return "alert"
        if diagnosis.reason_code == "too_far":  # nothing can be learnt from it
            return None
        # Frames that lean to different classes are different enough to keep, however close in time.
        leaning = diagnosis.label or next((item.label for item in diagnosis.candidates), diagnosis.reason_code or "")
        sort = f"{zlib.crc32((diagnosis.status + leaning).encode()):08x}"
        alike = [when for when, other in map(_time_and_sort, _frames_in(self._season)) if other == sort]
        return sort if all(abs(now - when) >= _SAMPLE_EVERY_SECONDS for when in alike) else None

    def keep(self, now: float, rgb: Rgb, diagnosis_id: str, season_sort: str | None) -> None:
        try:
            if self._make_room() and self._max_bytes:
                self._write(
                    rgb, f"{max(0, round(now * 1000)):015}-{season_sort or 'recent'}-{diagnosis_id}.jpg", season_sort
                )
                self._prune()
        except OSError as error:
            self._problems.report("disk", f"Frames cannot be kept ({error.strerror}); check the card and its space.")

    def find(self, diagnosis_id: str) -> bytes | None:
        for path in _frames_in(self._recent) + _frames_in(self._season):
            if path.stem.rpartition("-")[2] == diagnosis_id:
                with suppress(OSError):
                    return path.read_bytes()
        return None

    def _make_room(self) -> bool:
        """Recent frames are deleted when something else fills the disk. The season's cannot be taken again."""
        recent = _frames_in(self._recent)
        while shutil.disk_usage(self._state_dir).free < MIN_FREE_BYTES:
            if not recent:
                self._problems.report("disk", "The disk has under 100 MB free, so no frames are kept; free some space.")
                return False
            recent.pop(0).unlink()
        return True

    def _write(self, rgb: Rgb, name: str, season_sort: str | None) -> None:
        folder = self._season if season_sort else self._recent
        folder.mkdir(parents=True, exist_ok=True)
        for draft in folder.glob(".*.draft"):  # left by a power cut
            draft.unlink()
        write_atomically(folder / name, as_jpeg(rgb))
        self._problems.clear("disk")

    def _prune(self) -> None:
        recent, season = _frames_in(self._recent), _frames_in(self._season)
        while len(recent) > _MOST_RECENT or sum(map(os.path.getsize, recent)) > _RECENT_SHARE * self._max_bytes:
            recent.pop(0).unlink()
        while sum(map(os.path.getsize, season)) > (1 - _RECENT_SHARE) * self._max_bytes:
            victim = _most_redundant([path for path in season if "-alert-" not in path.name] or season)
            victim.unlink()
            season.remove(victim)
