import copy
import json
import shutil

import cv2
import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image

from helpers import RECIPES
from leafwatch.diagnosis.diagnoser import Diagnoser
from leafwatch.errors import ConfigError
from leafwatch.model.manifest import LeafClass
from leafwatch.model.model import load_model
from leafwatch.simulation import draw_leaf
from leafwatch_trainer.fitting.augmentation import blemish
from leafwatch_trainer.fitting.refusal import choose_max_novelty, choose_min_confidence


def scaled(*gains):
    return lambda rgb: np.clip(rgb * np.array(gains), 0, 255).astype(np.uint8)


def leaves(condition, count=10):
    rng = np.random.default_rng(100)
    return [draw_leaf(condition, rng) for _ in range(count)]


FAULTS = {
    "dark": scaled(0.15, 0.15, 0.15),
    "bright": scaled(4, 4, 4),
    "blurred": lambda rgb: cv2.GaussianBlur(rgb, (0, 0), 5),
    "grey": lambda rgb: rgb[..., [1, 1, 1]],
    "purple": scaled(1.4, 0.8, 1.3),
    "blue": scaled(0.6, 0.9, 1.5),
    "red": scaled(1.5, 0.7, 0.6),
    "pixels": lambda rgb: rgb[:1, :1],
}


@pytest.mark.parametrize("recipe", ["scout", *RECIPES])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_poor_picture_is_refused_with_its_fault(fault, recipe, trained, rusty_leaf):
    result = Diagnoser(load_model(trained(recipe))).diagnose(np.ascontiguousarray(FAULTS[fault](rusty_leaf)), "")
    assert (result.status, result.label, len(result.candidates)) == ("poor_image", None, 3)
    assert fault in result.reason


def test_bare_soil_is_no_leaf_and_has_no_severity(model):
    grain = np.random.default_rng(0).uniform(0.7, 1.3, (256, 256, 1))
    result = Diagnoser(model).diagnose((grain * [150, 110, 70]).astype(np.uint8), "")
    assert (result.status, result.severity_percent) == ("no_leaf", None)


@pytest.mark.parametrize("recipe", RECIPES)
def test_familiar_leaves_are_answered_and_a_green_tablecloth_is_not(recipe, trained):
    diagnoser = Diagnoser(load_model(trained(recipe)))
    labels = [diagnoser.diagnose(rgb, "").label for rgb in leaves("healthy", 20)]
    assert labels.count("Simulated___healthy") >= 14
    assert set(labels) <= {"Simulated___healthy", None}
    checks = (np.indices((256, 256)) // 16).sum(axis=0) % 2
    assert diagnoser.diagnose(np.array([[70, 130, 55], [220, 220, 210]], np.uint8)[checks], "").status == "unsure"


def test_unknown_marks_are_not_healthy_by_elimination(model):
    rng = np.random.default_rng(5)
    statuses = [Diagnoser(model).diagnose(blemish(rgb, rng), "").status for rgb in leaves("healthy", 20)]
    assert "healthy" not in statuses


@pytest.mark.parametrize("recipe", ["scout", "field"])
def test_photos_given_as_unsure_get_no_answer(recipe, drawn_data, tmp_path, leafwatch):
    def spotted(rgb):  # a rusty leaf with its orange turned yellow: a look-alike
        return np.dstack([rgb[..., 0], np.maximum(rgb[..., 0], rgb[..., 1]), rgb[..., 2]])

    for number, rgb in enumerate(leaves("rust", 25)):
        folder = tmp_path / ("look-alikes" if number < 20 else "new")
        folder.mkdir(exist_ok=True)
        Image.fromarray(spotted(rgb)).save(folder / f"{number}.png")
    data, out = shutil.copytree(drawn_data, tmp_path / "data"), tmp_path / "m.leafmodel"
    assert leafwatch("train", data, "--out", out, "--recipe", recipe, "--unsure", tmp_path / "look-alikes")[0] == 0
    output = leafwatch("diagnose", "--model", out, "--json", tmp_path / "new")[1]
    assert [json.loads(line)["status"] for line in output.splitlines()] == ["unsure"] * 5


@pytest.fixture
def two_crops(model):
    """The same classifiers, with blight counted as another crop."""
    renamed = copy.copy(model)
    renamed.classes = (
        LeafClass("Corn_(maize)___blight", "Corn_(maize)", False),
        LeafClass("Pepper,_bell___healthy", "Pepper,_bell", True),
        LeafClass("Pepper,_bell___rust", "Pepper,_bell", False),
    )
    renamed.manifest = replace(model.manifest, classes=renamed.classes)
    return renamed


def test_naming_the_crop_never_raises_confidence_in_another_crops_leaf(two_crops):
    for rgb in leaves("blight"):
        free = {item.label: item.probability for item in Diagnoser(two_crops).diagnose(rgb, "").candidates}
        limited = Diagnoser(two_crops, "bell pepper").diagnose(rgb, "")
        assert limited.status == "unsure"
        assert [item.probability for item in limited.candidates] == [free[item.label] for item in limited.candidates]
        assert all(item.label.startswith("Pepper") for item in limited.candidates)


def test_the_named_crop_is_still_diagnosed(two_crops, rusty_leaf):
    assert Diagnoser(two_crops, "PEPPER").diagnose(rusty_leaf, "").label == "Pepper,_bell___rust"


def test_a_crops_only_class_does_not_win_by_elimination(two_crops):
    results = [Diagnoser(two_crops, "corn").diagnose(rgb, "") for rgb in leaves("blight")]
    assert {result.status for result in results} == {"unsure"}
    assert any("no healthy Corn" in result.reason for result in results)


@pytest.mark.parametrize("crop", ["rice", "", "bell"])
def test_an_unknown_crop_is_an_error(two_crops, crop):
    with pytest.raises(ConfigError, match="it knows: Corn"):
        Diagnoser(two_crops, crop)


def test_thresholds_follow_the_held_out_photos():
    confidence = np.linspace(0.5, 1, 1000)
    assert choose_min_confidence(confidence, confidence > 0.5) == 0.7
    assert choose_min_confidence(confidence, confidence > 0.79) == 0.8
    novelty = np.arange(1000.0)
    assert choose_max_novelty(novelty, np.ones(1000, bool)) == pytest.approx(900, abs=1)
    assert choose_max_novelty(novelty, novelty < 500) == pytest.approx(485, abs=1)
