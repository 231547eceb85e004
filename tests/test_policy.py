"""The scout's policy, on made-up evidence. A frame is a string, with a letter for each tile."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

from leafwatch.diagnosis.chance import beyond_chance
from leafwatch.diagnosis.naming import name
from leafwatch.diagnosis.policy import decide_frame
from leafwatch.diagnosis.reasons import WORDS
from leafwatch.model.evidence import Evidence
from leafwatch.model.manifest import Calibration, LeafClass, Manifest, Refusal
from leafwatch.model.thresholds import SymptomLimits, Thresholds
from leafwatch.vision.picture_quality import PictureQuality
from leafwatch.vision.recipes import SCOUT

THRESHOLDS = Thresholds(SymptomLimits(-0.3, 0.4, 0.85, 4, 0, sick_false_alarm_rate=0.035, clear_false_alarm_rate=0.003))
CLASSES = (
    LeafClass("Wheat___healthy", "Wheat", True),
    LeafClass("Wheat___brown_rust", "Wheat", False),
    LeafClass("Wheat___yellow_rust", "Wheat", False),
    LeafClass("Orange___greening", "Orange", False),
    LeafClass("Blueberry___healthy", "Blueberry", True),
)
MANIFEST = Manifest(
    recipe=SCOUT, classes=CLASSES, calibration=Calibration(1, 1), refusal=Refusal(0.9, 1, 0.035), ridge=1
)
WHEAT, BROWN, YELLOW, ORANGE, BLUEBERRY = np.eye(5) * 0.99 + 0.002
GOOD = PictureQuality(256, np.array([150.0, 170, 130]), 0, False, 2)
SOUND = Evidence(GOOD, 0, WHEAT, novelty=0.5, symptom_score=-0.8, plant_score=1, leaf_share=0.8, green_share=0.8)
TILES = {
    "h": SOUND,
    "?": replace(SOUND, symptom_score=0),
    "s": replace(SOUND, symptom_score=0.5, probabilities=BROWN),
    "B": replace(SOUND, symptom_score=1, probabilities=BROWN),
    "Y": replace(SOUND, symptom_score=1, probabilities=YELLOW),
    "f": replace(SOUND, distance=2),  # far away
    "m": replace(SOUND, distance=0.9),  # near enough for one tile, but not for most
    "b": replace(SOUND, leaf_share=0.2, green_share=0.2, brown_share=0.7),  # a few green leaves among dead ones
    "x": replace(SOUND, plant_score=-1),  # green, but no plant
    "~": replace(SOUND, quality=replace(GOOD, sharpness=1)),
    "r": replace(SOUND, symptom_score=1, green_share=0, brown_share=0.8, distance=1),  # ripe
    "d": Evidence(GOOD, 0.9, np.zeros(5)),  # dead, or soil
    "#": Evidence(replace(GOOD, highlights=np.full(3, 10.0)), 0, np.zeros(5)),  # dark
    ".": Evidence(GOOD, 0, np.zeros(5)),  # sky
}
FRAMES = st.lists(st.tuples(st.sampled_from(list(TILES)), st.integers(1, 20)), min_size=1, max_size=4).map(
    lambda runs: "".join(kind * count for kind, count in runs)
)


def decide(frame):
    return decide_frame([TILES[kind] for kind in frame], 7, THRESHOLDS)


def named(*tiles, competing=range(5)):
    return name(decide_frame(tiles, 8, THRESHOLDS), MANIFEST, np.array(competing, dtype=int))


@pytest.mark.parametrize(
    ("counts", "code"),
    [
        ({"h": 28}, "healthy"),
        ({"h": 14, ".": 14}, "healthy"),
        ({"h": 22, "?": 6}, "healthy"),
        ({"h": 10, "?": 18}, "suspect_tiles"),
        ({"h": 27, "B": 1}, "few_sick_tiles"),
        ({"h": 26, "B": 2}, "diseased"),
        ({"h": 22, "s": 6}, "diseased"),
        ({"f": 26, "B": 2}, "diseased"),
        ({"h": 3, "d": 25}, "little_green"),
        ({"h": 3, "r": 25}, "little_green"),
        ({"h": 10, "#": 18}, "hidden_plant"),
        ({"h": 3, ".": 25}, "hidden_plant"),
        ({"h": 10, "f": 18}, "too_far"),
        ({"h": 10, "m": 18}, "too_far"),
        ({"h": 18, "m": 10}, "healthy"),
        ({"h": 5, "~": 23}, "blurred"),
        ({"b": 28}, "little_green"),
        ({"x": 1}, "unfamiliar"),
        ({"h": 8, "x": 20}, "unfamiliar"),
        ({"d": 28}, "no_leaf"),
        ({"r": 28}, "little_green"),
        ({"r": 1}, "diseased"),
        ({"?": 1}, "faint_symptoms"),
        ({"f": 1}, "too_far"),
    ],
    ids=str,
)
def test_what_a_frame_is_called(counts, code):
    assert decide("".join(kind * count for kind, count in counts.items())).code == code


@pytest.mark.parametrize(
    ("places", "patches", "tiles", "code"),
    [
        ((8, 9), 30, 28, "diseased"),
        ((8, 15), 30, 28, "diseased"),
        ((8, 9), 11, 28, "few_sick_tiles"),  # two small marks
        ((6, 7), 30, 28, "few_sick_tiles"),  # at opposite ends of two rows
        ((8,), 30, 28, "few_sick_tiles"),
        ((8,), 60, 28, "diseased"),
        ((8, 9), 30, 700, "few_sick_tiles"),  # among so many tiles, it may be chance
    ],
)
def test_wide_symptoms_on_neighbouring_tiles_are_a_disease(places, patches, tiles, code):
    sick = replace(TILES["s"], symptom_map=np.where(np.arange(225) < patches, 0.5, -1))
    assert decide_frame([sick if place in places else SOUND for place in range(tiles)], 7, THRESHOLDS).code == code


def test_faint_marks_on_many_patches_keep_a_frame_from_healthy():
    faint = replace(TILES["?"], symptom_map=np.full(225, 0.1))
    assert decide_frame([faint, *[SOUND] * 27], 7, THRESHOLDS).code == "suspect_tiles"


def test_healthy_needs_nearer_leaves_than_a_disease_does():
    codes = [decide_frame([replace(TILES[kind], distance=1.1)], 1, THRESHOLDS).code for kind in "hs"]
    assert codes == ["too_far", "diseased"]


def test_a_close_up_covered_in_pustules_is_not_taken_for_a_distant_canopy():
    marked = replace(TILES["s"], distance=2)
    covered = replace(marked, symptom_map=np.full(225, 0.5))
    assert [decide_frame([tile], 1, THRESHOLDS).code for tile in (marked, covered)] == ["too_far", "diseased"]


@settings(max_examples=400)
@given(FRAMES)
def test_healthy_needs_most_of_the_plant_seen_and_no_clear_symptom(frame):
    decision = decide(frame)
    assert (decision.reason is None) == (decision.status in ("healthy", "diseased"))
    assert decision.reason is None or decision.reason.code in WORDS
    assert decide(frame[::-1]).status == decision.status
    if decision.status == "healthy":
        assert not set(frame) & set("BY")
        assert 2 * sum(map(frame.count, "hmb?s")) > len(frame) - frame.count(".")
    if decision.status == "diseased" and len(frame) > 1:
        assert sum(map(frame.count, "sBY")) >= 2


@settings(max_examples=400)
@given(FRAMES)
def test_a_tile_that_falls_sick_never_makes_a_frame_look_better(frame):
    order = {"healthy": 0, "diseased": 2}
    before, after = (order.get(decide(tiles).status, 1) for tiles in (frame, frame.replace("h", "B", 1)))
    assert after >= before


@given(st.integers(3, 10_000), st.floats(0.001, 0.09))
def test_more_tiles_do_not_mean_more_false_alarms(tiles, rate):
    count = beyond_chance(tiles, rate, 0.01)
    assert binom.sf(count - 1, tiles, rate) <= 0.01 < binom.sf(count - 2, tiles, rate)


def test_two_rusts_in_equal_parts_get_no_name():
    assert named(*[TILES["B"]] * 32)[0] == "Wheat___brown_rust"
    label, candidates = named(*[TILES["B"]] * 16, *[TILES["Y"]] * 16)
    assert label == "unknown_cause"
    assert [item.probability for item in candidates[:2]] == pytest.approx([0.5, 0.5], abs=0.01)


def test_an_unfamiliar_leaf_gets_no_name_however_sure_the_heads_are():
    label, candidates = named(replace(TILES["B"], novelty=2))
    assert (label, candidates[0].label) == ("unknown_cause", "Wheat___brown_rust")
    assert named(replace(SOUND, novelty=2))[0] == "healthy"


def test_symptoms_decide_for_a_crop_with_only_sick_or_only_healthy_photos():
    assert named(replace(SOUND, probabilities=ORANGE))[0] == "healthy"
    label, candidates = named(replace(TILES["B"], probabilities=BLUEBERRY))
    assert (label, any("healthy" in item.label for item in candidates)) == ("unknown_cause", False)


def test_a_given_crop_keeps_its_healthy_label_and_gains_no_confidence():
    assert named(replace(SOUND, novelty=2), competing=[0, 1, 2])[0] == "Wheat___healthy"
    label, candidates = named(replace(TILES["B"], probabilities=ORANGE), competing=[0, 1, 2])
    assert (label, candidates[0].probability < 0.01) == ("unknown_cause", True)
    assert named(TILES["B"], competing=[]) == ("unknown_cause", ())
