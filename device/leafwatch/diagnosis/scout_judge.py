"""Judges pictures with a scout: gathers each tile's evidence, and applies the policy."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from leafwatch.arrays import Rgb
from leafwatch.diagnosis.crops import classes_of_crop
from leafwatch.diagnosis.naming import name
from leafwatch.diagnosis.policy import Decision, decide_frame, decide_tile, shows_leaves
from leafwatch.diagnosis.result import UNKNOWN_CAUSE, Box
from leafwatch.diagnosis.tiling import cut
from leafwatch.diagnosis.verdict import TileView, Verdict
from leafwatch.model.evidence import Evidence
from leafwatch.model.scout import Scout


class ScoutJudge:
    def __init__(self, model: Scout, crop: str | None = None, threads: int = 1) -> None:
        self.competing = classes_of_crop(model, crop, may_be_unknown=True)
        self._model = model
        self._threads = threads

    def judge_closeup(self, rgb: Rgb) -> Verdict:
        return self._judge_tile(self._model.examine(rgb), in_frame=False)

    def judge_frame(
        self, rgb: Rgb, boxes: Sequence[Box], heartbeat: Callable[[], None]
    ) -> tuple[Verdict, list[Verdict]]:
        tiles = self.examine_tiles(rgb, boxes, heartbeat)
        columns = len({box.x for box in boxes})
        verdict = self._verdict(decide_frame(tiles, columns, self._model.thresholds), tiles)
        return verdict, [self._judge_tile(tile, in_frame=len(tiles) > 1) for tile in tiles]

    def view(self, rgb: Rgb) -> TileView:
        tile = self._model.examine(rgb)
        leaves = self._model.masks(rgb, tile).leaves
        return TileView(self._judge_tile(tile, in_frame=True), leaves, tile.quality.sharpness)

    def examine_tiles(self, rgb: Rgb, boxes: Sequence[Box], heartbeat: Callable[[], None]) -> list[Evidence]:
        """`heartbeat` is called on this thread, once for each tile, so a stuck encoder starves the watchdog."""
        pool, tiles = ThreadPoolExecutor(self._threads, "tiles"), []
        try:
            for future in [pool.submit(self._model.examine, cut(rgb, box), len(boxes) > 1) for box in boxes]:
                heartbeat()
                tiles.append(future.result())
        finally:
            pool.shutdown(cancel_futures=True)
        return tiles

    def _judge_tile(self, tile: Evidence, in_frame: bool) -> Verdict:
        thresholds = self._model.thresholds
        verdict = self._verdict(decide_tile(tile, thresholds, in_frame), [tile])
        margins = tile.symptom_map - thresholds.symptoms.min_sick_score
        return replace(verdict, symptom_margins=margins, sharpness=tile.quality.sharpness)

    def _verdict(self, decision: Decision, tiles: Sequence[Evidence]) -> Verdict:
        label, candidates = name(decision, self._model.manifest, self.competing)
        symptoms = None
        if decision.status not in ("no_leaf", "poor_image"):
            scores = np.array([tile.symptom_score for tile in decision.deciding])
            symptoms = round(float(self._model.symptom_probability(scores).mean()), 4)
        confidence = candidates[0].probability if candidates else None
        if symptoms is not None and (label == UNKNOWN_CAUSE or decision.status == "healthy"):
            confidence = symptoms if label == UNKNOWN_CAUSE else round(1 - symptoms, 4)
        leafy = [tile for tile in tiles if shows_leaves(tile, self._model.thresholds)]
        lesion_share = sum(t.lesion_share for t in leafy) / sum(t.leaf_share for t in leafy) if leafy else None
        green_share = sum(tile.green_share for tile in leafy) / len(tiles)
        return Verdict(
            decision.status, decision.reason, label, candidates, confidence, lesion_share, symptoms, green_share
        )
