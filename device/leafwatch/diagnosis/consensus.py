"""One finding for a frame, from those of its tiles."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from leafwatch.diagnosis.chance import beyond_chance
from leafwatch.diagnosis.closeup import Finding
from leafwatch.diagnosis.reasons import Reason, because
from leafwatch.diagnosis.result import Box, Status
from leafwatch.model.manifest import Manifest

_FALSE_ALARM_RISK = 0.01
# Tiles share their light and their dew, so their mistakes are not as independent as the binomial assumes.
_MIN_SICK_SHARE = 0.04
_MAX_SUSPECT_SHARE = 0.09


def sick_tiles_needed(tiles: int, false_alarm_rate: float) -> int:
    """It grows with the number of tiles, so that the risk of a false alarm does not."""
    by_chance = beyond_chance(tiles, false_alarm_rate, _FALSE_ALARM_RISK)
    return max(2, by_chance, math.ceil(_MIN_SICK_SHARE * tiles))


def combine(
    boxes: Sequence[Box], tiles: Sequence[Finding], manifest: Manifest, second_looks: Sequence[Finding] = ()
) -> Finding:
    """`second_looks` are extra tiles that overlap the sick ones. They can support those, but are not counted."""
    leafy = [tile for tile in tiles if tile.leaf_share]
    if leafy and len(tiles) > 1:
        support = _fringe(boxes, tiles) + Counter(tile.best for tile in second_looks if tile.status == "diseased")
        status, reason, deciding = _decide(leafy, support, manifest)
        # These recipes know leaves by their green, so they cannot tell a dead crop from soil or sky.
        if status == "healthy" and 2 * len(leafy) <= len(tiles):
            status, reason = "unsure", because("little_green")
    else:
        status, reason, deciding = _commonest(tiles)
    leaf_area = sum(tile.leaf_share for tile in leafy)
    lesion_share = sum(tile.leaf_share * tile.lesion_share for tile in leafy) / leaf_area if leafy else 0.0
    probabilities = np.mean([tile.probabilities for tile in deciding], axis=0)
    return Finding(status, reason, probabilities, leaf_area / len(tiles), lesion_share)


def _fringe(boxes: Sequence[Box], tiles: Sequence[Finding]) -> Counter[int]:
    """For each disease, the unsure tiles that lean to it and touch a tile that has it: the edge of a patch."""
    placed = list(zip(boxes, tiles, strict=True))
    sick = [(box, tile.best) for box, tile in placed if tile.status == "diseased"]
    return Counter(
        tile.best
        for box, tile in placed
        if tile.status == "unsure" and any(tile.best == disease and _touch(box, other) for other, disease in sick)
    )


def _touch(first: Box, second: Box) -> bool:
    across = first.x <= second.x + second.width and second.x <= first.x + first.width
    return across and first.y <= second.y + second.height and second.y <= first.y + first.height


def _decide(
    tiles: Sequence[Finding], support: Counter[int], manifest: Manifest
) -> tuple[Status, Reason | None, Sequence[Finding]]:
    rate = manifest.refusal.false_alarm_rate
    sick = [tile for tile in tiles if tile.status == "diseased"]
    healthy = [tile for tile in tiles if tile.status == "healthy"]
    refused = [tile for tile in tiles if tile.reason]
    needed = sick_tiles_needed(len(tiles), rate)
    if sick:
        agreeing = _largest_class(sick)
        # In a frame that is unfamiliar all over, the leanings of unsure tiles mean nothing.
        half_votes = support[agreeing[0].best] / 2 if 2 * len(refused) < len(tiles) else 0
        if len(agreeing) + half_votes >= needed or (len(sick) >= needed and 2 * len(agreeing) > len(sick)):
            return "diseased", None, agreeing
    if len(sick) >= needed:
        return "unsure", because("mixed_diseases"), sick
    if len(sick) >= beyond_chance(len(tiles), rate, risk=0.25):
        return "unsure", because("few_sick_tiles", sick=len(sick), tiles=len(tiles)), sick
    if 2 * len(healthy) <= len(tiles):
        status, reason, _ = _commonest(refused or tiles)
        return (
            "poor_image" if status == "poor_image" else "unsure",
            (reason or because("no_clear_match")).of_most_tiles(len(healthy) + len(sick), len(tiles)),
            tiles,
        )
    suspects = [tile for tile in tiles if tile.status != "poor_image" and not manifest.classes[tile.best].healthy]
    if len(suspects) > _MAX_SUSPECT_SHARE * len(tiles):
        return "unsure", because("suspect_tiles", suspects=len(suspects), tiles=len(tiles)), suspects
    agreeing = _largest_class(healthy)
    if 2 * len(agreeing) <= len(healthy):
        return "unsure", because("mixed_crops"), healthy
    return "healthy", None, agreeing


def _largest_class(tiles: Sequence[Finding]) -> list[Finding]:
    best = Counter(tile.best for tile in tiles).most_common(1)[0][0]
    return [tile for tile in tiles if tile.best == best]


def _commonest(tiles: Sequence[Finding]) -> tuple[Status, Reason | None, Sequence[Finding]]:
    status, reason = Counter((tile.status, tile.reason) for tile in tiles).most_common(1)[0][0]
    return status, reason, tiles
