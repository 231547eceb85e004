"""Applies a model to a photo or a frame."""

from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import astuple

from leafwatch.arrays import Rgb
from leafwatch.diagnosis.closeup import Examiner, Finding
from leafwatch.diagnosis.consensus import combine
from leafwatch.diagnosis.result import Box, Candidate, Diagnosis, ModelId, SickTile, Tiles
from leafwatch.diagnosis.tiling import Tiling, corner_boxes
from leafwatch.errors import PhotoError
from leafwatch.model.model import Model
from leafwatch.vision.photos import printable_path, read_photo


def cut(rgb: Rgb, box: Box) -> Rgb:
    return rgb[box.y : box.y + box.height, box.x : box.x + box.width]


class Diagnoser:
    """Without a tiling, a picture is one close-up whatever its size. `pulse` is called before each tile."""

    def __init__(
        self,
        model: Model,
        crop: str | None = None,
        tiling: Tiling | None = None,
        pulse: Callable[[], None] = lambda: None,
    ) -> None:
        self.model = model
        self._examiner = Examiner(model, crop)
        self._tiling = tiling
        self._pulse = pulse
        self.model_id = ModelId(model.name, model.sha256)
        self.competing_classes = tuple(model.classes[index] for index in self._examiner.competing)

    def diagnose(self, rgb: Rgb, source: str) -> Diagnosis:
        if self._tiling is None:
            return self._report(self._examiner.examine(rgb), source, None)
        boxes = self._tiling.boxes(*rgb.shape[:2])
        findings = [self._examine_tile(rgb, box) for box in boxes]
        tiles = self._summarise(boxes, findings) if boxes != [Box(0, 0, rgb.shape[1], rgb.shape[0])] else None
        finding = combine(boxes, findings, self.model.manifest)
        sick = [box for box, tile in zip(boxes, findings, strict=True) if tile.status == "diseased"]
        if sick and finding.status != "diseased":
            second_looks = [self._examine_tile(rgb, box) for box in corner_boxes(sick, boxes)]
            finding = combine(boxes, findings, self.model.manifest, second_looks)
        return self._report(finding, source, tiles)

    def diagnose_file(self, path: Path) -> Diagnosis:
        return self.read_and_diagnose(path)[1]

    def read_and_diagnose(self, path: Path) -> tuple[Rgb | None, Diagnosis]:
        source = printable_path(path)
        try:
            rgb = read_photo(path)
        except PhotoError as error:
            return None, Diagnosis(
                source=source, status="unreadable", reason=str(error), reason_code="unreadable", model=self.model_id
            )
        return rgb, self.diagnose(rgb, source)

    def _examine_tile(self, rgb: Rgb, box: Box) -> Finding:
        self._pulse()
        return self._examiner.examine(cut(rgb, box))

    def _candidate(self, finding: Finding, index: int) -> Candidate:
        return Candidate(self.model.classes[index].label, round(float(finding.probabilities[index]), 4))

    def _report(self, finding: Finding, source: str, tiles: Tiles | None) -> Diagnosis:
        ranking = sorted(self._examiner.competing, key=lambda index: -finding.probabilities[index])
        candidates = tuple(self._candidate(finding, index) for index in ranking[:3])
        return Diagnosis(
            source=source,
            status=finding.status,
            reason=finding.reason.words if finding.reason else None,
            reason_code=finding.reason.code if finding.reason else None,
            label=None if finding.reason else candidates[0].label,
            candidates=candidates,
            confidence=candidates[0].probability,
            severity_percent=round(100 * finding.lesion_share, 1) if finding.leaf_share else None,
            tiles=tiles,
            model=self.model_id,
        )

    def _summarise(self, boxes: Sequence[Box], findings: Sequence[Finding]) -> Tiles:
        sick = tuple(
            SickTile(*astuple(box), *astuple(self._candidate(finding, finding.best)))
            for box, finding in zip(boxes, findings, strict=True)
            if finding.status == "diseased"
        )
        with_leaf = sum(finding.leaf_share > 0 for finding in findings)
        answered = sum(finding.reason is None for finding in findings)
        shares = (round(count / max(with_leaf, 1), 3) for count in (answered, len(sick)))
        return Tiles(len(boxes), with_leaf, next(shares), next(shares), sick)
