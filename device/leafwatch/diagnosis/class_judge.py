"""Judges pictures with a model that asks only "which of my classes is this?": field, ildd and wheat-rf."""

from collections.abc import Callable, Sequence

from leafwatch.arrays import Rgb
from leafwatch.diagnosis.closeup import Examiner, Finding
from leafwatch.diagnosis.consensus import combine
from leafwatch.diagnosis.naming import candidates_of
from leafwatch.diagnosis.quality import scene_quality
from leafwatch.diagnosis.result import Box
from leafwatch.diagnosis.tiling import corner_boxes, cut
from leafwatch.diagnosis.verdict import TileView, Verdict
from leafwatch.model.model import Model
from leafwatch.vision.scene import preprocess


class ClassJudge:
    def __init__(self, model: Model, crop: str | None = None) -> None:
        self._model = model
        self._examiner = Examiner(model, crop)
        self.competing = self._examiner.competing

    def judge_closeup(self, rgb: Rgb) -> Verdict:
        return self._verdict(self._examiner.examine(rgb))

    def judge_frame(
        self, rgb: Rgb, boxes: Sequence[Box], heartbeat: Callable[[], None]
    ) -> tuple[Verdict, list[Verdict]]:
        def examine(box: Box) -> Finding:
            heartbeat()
            return self._examiner.examine(cut(rgb, box))

        findings = [examine(box) for box in boxes]
        finding = combine(boxes, findings, self._model.manifest)
        sick = [box for box, tile in zip(boxes, findings, strict=True) if tile.status == "diseased"]
        if sick and finding.status != "diseased":
            second_looks = [examine(box) for box in corner_boxes(sick, boxes)]
            finding = combine(boxes, findings, self._model.manifest, second_looks)
        return self._verdict(finding), [self._verdict(tile) for tile in findings]

    def view(self, rgb: Rgb) -> TileView:
        scene = preprocess(rgb)
        verdict = self._verdict(self._examiner.examine_scene(scene))
        return TileView(verdict, scene.leaf_mask, scene_quality(scene).sharpness)

    def _verdict(self, finding: Finding) -> Verdict:
        candidates = candidates_of(self._model.classes, finding.probabilities, self.competing.tolist())
        label = None if finding.reason else candidates[0].label
        lesion_share = finding.lesion_share if finding.leaf_share else None
        return Verdict(finding.status, finding.reason, label, candidates, candidates[0].probability, lesion_share)
