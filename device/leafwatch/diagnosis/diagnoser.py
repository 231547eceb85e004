"""Applies a model to a photo or a frame."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from leafwatch.arrays import Rgb
from leafwatch.diagnosis.class_judge import ClassJudge
from leafwatch.diagnosis.reasons import Reason, because
from leafwatch.diagnosis.result import Box, Diagnosis, SickTile, Tiles
from leafwatch.diagnosis.scout_judge import ScoutJudge
from leafwatch.diagnosis.tiling import MAX_TILES, Tiling, TooManyTilesError
from leafwatch.diagnosis.verdict import Judge, Verdict
from leafwatch.errors import PhotoError
from leafwatch.model.manifest import ModelId
from leafwatch.model.model import AnyModel
from leafwatch.model.scout import Scout
from leafwatch.vision.photos import printable_path, read_photo

_MOST_THREADS = 8  # each costs memory, and no supported board has more cores


def usable_cores() -> int:
    """A Jetson in a low power mode has some of its cores offline."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_THREADS)


@dataclass(frozen=True)
class Examination:
    """A diagnosis, with the tiles behind it, row by row."""

    diagnosis: Diagnosis
    boxes: Sequence[Box]
    tiles: Sequence[Verdict]


class Diagnoser:
    """Without a tiling, a picture is one close-up whatever its size. `heartbeat` is called for each tile."""

    def __init__(
        self,
        model: AnyModel,
        crop: str | None = None,
        tiling: Tiling | None = None,
        heartbeat: Callable[[], None] = lambda: None,
        threads: int | None = None,
    ) -> None:
        self.model = model
        self.judge: Judge = (
            ScoutJudge(model, crop, threads or usable_cores()) if isinstance(model, Scout) else ClassJudge(model, crop)
        )
        self._tiling = tiling
        self._heartbeat = heartbeat
        self.model_id = ModelId(model.name, model.sha256)
        self.competing_classes = tuple(model.classes[index] for index in self.judge.competing)

    def diagnose(self, rgb: Rgb, source: str) -> Diagnosis:
        return self.examine(rgb, source).diagnosis

    def examine(self, rgb: Rgb, source: str, tiling: Tiling | None = None) -> Examination:
        whole, tiling = [Box(0, 0, rgb.shape[1], rgb.shape[0])], tiling or self._tiling
        if tiling is None:
            verdict = self.judge.judge_closeup(rgb)
            return Examination(self._report(verdict, source, None), whole, [verdict])
        boxes = tiling.boxes(*rgb.shape[:2])
        verdict, tiles = self.judge.judge_frame(rgb, boxes, self._heartbeat)
        return Examination(
            self._report(verdict, source, None if boxes == whole else _summarise(boxes, tiles)), boxes, tiles
        )

    def diagnose_file(self, path: Path) -> Diagnosis:
        return self.read_and_diagnose(path)[1]

    def read_and_diagnose(self, path: Path) -> tuple[Rgb | None, Diagnosis]:
        source = printable_path(path)
        try:
            rgb = read_photo(path)
            return rgb, self.diagnose(rgb, source)
        except PhotoError as error:
            return None, self._unreadable(source, because("unreadable", cause=error))
        except TooManyTilesError as error:
            return None, self._unreadable(source, because("too_many_tiles", pixels=error.tile_pixels, limit=MAX_TILES))

    def _unreadable(self, source: str, reason: Reason) -> Diagnosis:
        return self._report(Verdict("unreadable", reason, None, (), None, None), source, None)

    def _report(self, verdict: Verdict, source: str, tiles: Tiles | None) -> Diagnosis:
        return Diagnosis(
            source=source,
            status=verdict.status,
            reason=verdict.reason.words if verdict.reason else None,
            reason_code=verdict.reason.code if verdict.reason else None,
            label=verdict.label,
            candidates=verdict.candidates,
            confidence=verdict.confidence,
            symptom_probability=verdict.symptom_probability,
            severity_percent=_percent(verdict.lesion_share),
            green_cover_percent=_percent(verdict.green_share),
            tiles=tiles,
            model=self.model_id,
        )


def _percent(share: float | None) -> float | None:
    return None if share is None else round(100 * share, 1)


def _summarise(boxes: Sequence[Box], tiles: Sequence[Verdict]) -> Tiles:
    sick = tuple(
        SickTile(box.x, box.y, box.width, box.height, tile.label or "", tile.confidence or 0)
        for box, tile in zip(boxes, tiles, strict=True)
        if tile.status == "diseased"
    )
    with_leaf = sum(tile.lesion_share is not None for tile in tiles)
    answered = sum(tile.reason is None for tile in tiles)
    answered_share, sick_share = (round(count / max(with_leaf, 1), 3) for count in (answered, len(sick)))
    return Tiles(len(boxes), with_leaf, answered_share, sick_share, sick)
