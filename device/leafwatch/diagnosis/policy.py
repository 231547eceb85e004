"""From a scout's evidence to "are there symptoms?". Pure functions: no pictures, no files and no clock."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from leafwatch.diagnosis.chance import beyond_chance
from leafwatch.diagnosis.quality import quality_fault
from leafwatch.diagnosis.reasons import Reason, because
from leafwatch.diagnosis.result import Status
from leafwatch.model.evidence import NO_SYMPTOMS, Evidence
from leafwatch.model.thresholds import Thresholds


@dataclass(frozen=True)
class Decision:
    status: Status
    reason: Reason | None
    deciding: Sequence[Evidence]  # the tiles that it rests on

    @property
    def code(self) -> str:
        return self.reason.code if self.reason else self.status


def shows_leaves(tile: Evidence, thresholds: Thresholds) -> bool:
    return tile.leaf_share >= thresholds.plant.min_leaf_share


def _is_green(tile: Evidence, thresholds: Thresholds) -> bool:
    return tile.green_share >= thresholds.plant.min_green_of_healthy_leaves * tile.leaf_share


def _widespread_score(tiles: Sequence[Evidence], thresholds: Thresholds) -> float:
    """Like a tile's score, but over many more patches. Mistakes are small and scattered; disease is not."""
    scores = np.sort(np.concatenate([tile.symptom_map for tile in tiles]))
    return float(scores[-thresholds.frame.widespread_patches :].mean())


def decide_tile(tile: Evidence, thresholds: Thresholds, in_frame: bool = False) -> Decision:
    """A close-up without green may be a leaf that rust has covered. In a frame, it is more often a ripe plant."""
    plant, symptoms = thresholds.plant, thresholds.symptoms
    if fault := quality_fault(tile.quality, thresholds.picture):
        return Decision("poor_image", fault, [tile])
    if not shows_leaves(tile, thresholds):
        return Decision("no_leaf", because("no_leaf"), [tile])
    if tile.plant_score < plant.min_plant_score:
        return Decision("unsure", because("unfamiliar"), [tile])
    # Dense pustules have the fine texture of distant leaves.
    is_far = tile.distance > plant.max_distance and (
        in_frame or _widespread_score([tile], thresholds) < symptoms.min_sick_score
    )
    if in_frame and tile.green_share < plant.min_green_share:
        doubt = "little_green"
    elif tile.symptom_score >= (symptoms.min_clear_score if is_far else symptoms.min_sick_score):
        return Decision("diseased", None, [tile])
    elif in_frame and not _is_green(tile, thresholds):
        doubt = "little_green"
    elif is_far:
        doubt = "too_far"
    elif tile.symptom_score > symptoms.max_healthy_score:
        doubt = "faint_symptoms"
    elif tile.distance > plant.max_healthy_distance:
        doubt = "too_far"
    elif not _is_green(tile, thresholds):
        doubt = "little_green"
    else:
        return Decision("healthy", None, [tile])
    return Decision("unsure", because(doubt), [tile])


def decide_frame(tiles: Sequence[Evidence], columns: int, thresholds: Thresholds) -> Decision:
    """The tiles come row by row."""
    if len(tiles) == 1:
        return decide_tile(tiles[0], thresholds)
    decisions = [decide_tile(tile, thresholds, in_frame=True) for tile in tiles]
    leafy = [decision for decision in decisions if shows_leaves(decision.deciding[0], thresholds)]
    if not leafy:
        return _commonest(decisions, tiles)
    sick = _with_code(leafy, "diseased")
    if _is_beyond_chance(sick, len(leafy), thresholds):
        return Decision("diseased", None, sick)
    symptoms, (block_score, focus) = thresholds.symptoms, _worst_block(decisions, columns, thresholds)
    if focus and block_score >= symptoms.min_sick_score and len(sick) >= symptoms.sick_false_alarm_rate * len(leafy):
        return Decision("diseased", None, focus)
    seen = [decision.deciding[0] for decision in leafy]
    if _is_mostly_far(seen, thresholds):
        return Decision("unsure", because("too_far"), seen)
    if sick:
        return Decision("unsure", because("few_sick_tiles", sick=len(sick), tiles=len(leafy)), sick)

    healthy, doubtful = _with_code(leafy, "healthy"), _with_code(leafy, "faint_symptoms")
    judged, limits = len(healthy) + len(doubtful), thresholds.frame
    plant = [decision for decision in decisions if _may_be_plant(decision, thresholds)]
    if judged <= limits.min_judged_of_plant * len(plant) or judged < limits.min_judged_of_frame * len(tiles):
        return _too_little_seen(plant, judged, seen)
    green, brown = np.sum([(tile.green_share, tile.brown_share) for tile in tiles], axis=0)
    if green < limits.min_green_to_brown * brown:
        return Decision("unsure", because("little_green"), seen)
    median_score = float(np.median([tile.symptom_score for tile in healthy + doubtful]))
    is_suspect = symptoms.probability(median_score) > limits.max_median_probability
    if doubtful and (is_suspect or block_score > limits.max_healthy_block_score):
        return Decision("unsure", because("suspect_tiles", suspects=len(doubtful), tiles=len(leafy)), doubtful)
    return Decision("healthy", None, healthy + doubtful)


def _with_code(decisions: Sequence[Decision], code: str) -> list[Evidence]:
    return [decision.deciding[0] for decision in decisions if decision.code == code]


def _commonest(decisions: Sequence[Decision], deciding: Sequence[Evidence]) -> Decision:
    status, reason = Counter((decision.status, decision.reason) for decision in decisions).most_common(1)[0][0]
    return Decision(status, reason, deciding)


def _is_mostly_far(tiles: Sequence[Evidence], thresholds: Thresholds) -> bool:
    """By leaf area. Ripe ears have the fine texture of distant leaves, so only green tiles can be far."""
    far = [tile for tile in tiles if tile.distance > thresholds.frame.max_distance and _is_green(tile, thresholds)]
    return 2 * sum(tile.leaf_share for tile in far) > sum(tile.leaf_share for tile in tiles)


def _is_beyond_chance(sick: Sequence[Evidence], leafy: int, thresholds: Thresholds) -> bool:
    """A few clearly sick tiles count as much as several that are just sick."""
    symptoms, risk = thresholds.symptoms, thresholds.frame.false_alarm_risk
    clear = sum(tile.symptom_score >= symptoms.min_clear_score for tile in sick)
    return any(
        count >= max(2, beyond_chance(leafy, rate, risk))
        for count, rate in ((len(sick), symptoms.sick_false_alarm_rate), (clear, symptoms.clear_false_alarm_rate))
    )


def _worst_block(decisions: Sequence[Decision], columns: int, thresholds: Thresholds) -> tuple[float, list[Evidence]]:
    """The highest widespread score of any 2 x 2 tiles, and the sick ones among those."""
    rows = [decisions[start : start + columns] for start in range(0, len(decisions), columns)]
    blocks: list[tuple[float, list[Evidence]]] = [(NO_SYMPTOMS, [])]
    for top, left in product(range(max(1, len(rows) - 1)), range(max(1, columns - 1))):
        block = [decision for row in rows[top : top + 2] for decision in row[left : left + 2]]
        sick = _with_code(block, "diseased")
        if marked := sick + _with_code(block, "faint_symptoms"):
            blocks.append((_widespread_score(marked, thresholds), sick))
    return max(blocks, key=lambda block: block[0])


def _may_be_plant(decision: Decision, thresholds: Thresholds) -> bool:
    """All but sky and the like. Soil cannot be told from a dead crop, nor darkness from a hidden one."""
    tile = decision.deciding[0]
    is_brown = tile.brown_share >= thresholds.plant.min_brown_share
    return shows_leaves(tile, thresholds) or is_brown or decision.code == "too_dark"


def _too_little_seen(plant: Sequence[Decision], judged: int, seen: Sequence[Evidence]) -> Decision:
    """Names the main obstacle."""
    unjudged = [decision for decision in plant if decision.code not in ("healthy", "faint_symptoms")]
    poor = [decision for decision in unjudged if decision.status == "poor_image" and decision.deciding[0].green_share]
    far = _with_code(unjudged, "too_far")
    if 2 * len(poor) > len(plant):
        return _commonest(poor, seen)
    if 2 * len(_with_code(unjudged, "unfamiliar")) > len(unjudged):
        return Decision("unsure", because("unfamiliar"), seen)
    if len(far) > max(judged, len(poor)):
        return Decision("unsure", because("too_far"), seen)
    if 2 * (len(poor) + len(far) + len(_with_code(unjudged, "too_dark"))) > len(unjudged) or not unjudged:
        return Decision("unsure", because("hidden_plant", judged=judged, tiles=len(plant)), seen)
    return Decision("unsure", because("little_green"), seen)
