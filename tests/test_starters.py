"""The starters on real photos. These catch a broken build; `make accuracy` has the figures."""

import zipfile
from collections import Counter

import numpy as np
import pytest

from benchmarks import frames
from helpers import assert_one_sentence, rewrite_model
from leafwatch.diagnosis.diagnoser import Diagnoser
from leafwatch.diagnosis.result import HEALTHY, UNKNOWN_CAUSE
from leafwatch.model.model import load_model
from leafwatch.model.starters import find_model
from leafwatch.vision.photos import find_photos


@pytest.fixture
def diagnose(real_photos):
    """Diagnoses about `count` photos, spread over the folder."""

    def run(starter, folder, count, **options):
        diagnoser, paths = Diagnoser(load_model(find_model(starter)), **options), find_photos(real_photos / folder)
        return [diagnoser.diagnose_file(path) for path in paths[:: max(1, len(paths) // count)]]

    return run


def share(results, status):
    return Counter(result.status for result in results)[status] / len(results)


@pytest.mark.parametrize("name", ["wheat", "crops"])
def test_a_starter_is_small_credited_and_loads_without_its_teach_part(name, tmp_path):
    def drop_teach(_, parts):
        for part in [part for part in parts if part.startswith("teach/")]:
            del parts[part]

    with zipfile.ZipFile(find_model(name)) as zipped:
        assert sum(item.compress_size for item in zipped.infolist() if not item.filename.startswith("teach/")) <= 15e6
    assert load_model(rewrite_model(find_model(name), tmp_path / "lean.leafmodel", drop_teach)).manifest.credits


@pytest.mark.parametrize(("name", "folder"), [("wheat", "wheat/test"), ("crops", "plantvillage/test")])
def test_a_starter_answers_its_own_photos_and_declines_others(name, folder, diagnose):
    results = diagnose(name, folder, 120)
    answers = [(result.label, result.source.split("/")[-2]) for result in results if result.label]
    right = [label in (truth, HEALTHY if truth.endswith("healthy") else UNKNOWN_CAUSE) for label, truth in answers]
    assert len(right) >= 0.75 * len(results)
    assert sum(right) >= 0.97 * len(right)
    assert sum(bool(result.label) for result in diagnose(name, "not-leaves/test", 200)) <= 2


def test_crops_finds_rust_on_wheat_which_it_has_never_seen(diagnose):
    healthy, sick = (diagnose("crops", f"wheat/test/Wheat___{name}", 30) for name in ("healthy", "yellow_rust"))
    assert Counter(result.label for result in sick)[UNKNOWN_CAUSE] >= 0.7 * len(sick)
    assert max(share(sick, "healthy"), share(healthy, "diseased")) <= 0.1


def test_outdoor_scab_is_more_severe_than_a_healthy_apple_leaf(diagnose):
    healthy, scab = (
        np.median([result.severity_percent or 0 for result in diagnose("crops", f"plantdoc/test/Apple___{name}", 20)])
        for name in ("healthy", "Apple_scab")
    )
    assert healthy < 1 < scab


def test_outdoor_potato_blight_is_answered_when_the_crop_is_given(diagnose):
    results = diagnose("crops", "plantdoc/test/Potato___Late_blight", 20, crop="potato")
    assert (share(results, "diseased") >= 0.7, share(results, "healthy")) == (True, 0)


def test_green_wheat_canopies_are_not_rust(diagnose):
    assert share(diagnose("wheat", "canopies/wheat/Wheat___healthy", 25, tiling=frames.TILING), "diseased") == 0


@pytest.mark.parametrize("shrink", [2, 4])
def test_distant_rust_is_found_or_too_far(shrink, real_photos):
    healthy, rust = (
        frames.pieces_of(find_photos(real_photos / f"wheat/test/Wheat___{name}")) for name in ("healthy", "brown_rust")
    )
    diagnoser = Diagnoser(load_model(find_model("wheat")), tiling=frames.TILING)
    result = diagnoser.diagnose(frames.compose_frame(healthy, rust, 0.25, seed=0, shrink=shrink), "")
    assert (result.reason_code or result.status) in ("diseased", "too_far")


def test_an_unknown_name_lists_the_starters(leafwatch, tmp_path):
    assert_one_sentence(leafwatch("diagnose", "--model", "barley", tmp_path), "crops, wheat")
