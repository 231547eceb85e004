"""What keeps a score from flattering: copies stay together, sources are left out, and doubtful labels are named."""

import json
import re
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageOps

from helpers import leaves, save
from leafwatch.simulation import draw_class_folders
from leafwatch_trainer.data.dataset import read_dataset
from leafwatch_trainer.execution.executor import Executor
from leafwatch_trainer.studies import recipes
from leafwatch_trainer.training import Options, audit_for


def test_flipped_and_turned_copies_under_arbitrary_labels_score_near_chance(tmp_path, leafwatch):
    for number, rgb in enumerate(leaves("rust", 40, seed=0)):
        copies = [rgb, rgb[:, ::-1], rgb[::-1], np.rot90(rgb)]
        save(tmp_path / "data" / ("healthy", "rust")[number % 2] / str(number), map(np.ascontiguousarray, copies))
    code, output, errors = leafwatch(
        "train", tmp_path / "data", "--recipe", "wheat-rf", "--out", tmp_path / "m.leafmodel"
    )
    assert code == 0, errors
    assert "Copies of 40 of the pictures were found" in output
    assert float(re.search(r"held-out photos: first candidate right ([\d.]+)", output)[1]) < 70


def test_cropped_and_tilted_copies_of_real_photos_join_their_original(real_photos, tmp_path):
    originals = sorted((real_photos / "plantdoc/train").glob("*/*.jpg"))[::40][:8]
    for number, path in enumerate(originals):
        photo = Image.open(path).convert("RGB")
        cropped = ImageOps.crop(photo, (photo.width // 6, 0, 0, photo.height // 8))
        copies = (photo, ImageOps.mirror(cropped), photo.rotate(20, Image.Resampling.BICUBIC))
        save(tmp_path / "rust" / str(number), map(np.asarray, copies))
    (tmp_path / "healthy").mkdir()
    shutil.copy(sorted((real_photos / "plantdoc/train").glob("*/*.jpg"))[-1], tmp_path / "healthy")
    photos = audit_for(Options(), read_dataset([tmp_path]), Executor()).photos
    assert len({(photo.path.parent, photo.group) for photo in photos}) == len({photo.group for photo in photos}) == 9


def test_several_sources_are_each_left_out_and_that_figure_leads(tmp_path, leafwatch):
    """One farm has two names the wrong way round, which only the other farm can show."""
    for seed, farm in enumerate(("north", "south")):
        draw_class_folders(tmp_path / farm, photos_per_class=6, seed=seed)
    rust, blight = (tmp_path / f"south/Simulated___{name}" for name in ("rust", "blight"))
    rust.rename(tmp_path / "moved")
    blight.rename(rust)
    (tmp_path / "moved").rename(blight)
    data, model = (tmp_path / "north", tmp_path / "south"), tmp_path / "m.leafmodel"
    code, output, errors = leafwatch("train", *data, "--recipe", "wheat-rf", "--out", model)
    assert code == 0, errors
    scores = re.findall(r"On (.*): first candidate right ([\d.]+)", output)
    assert [name.split(",")[0] for name, _ in scores] == [
        *("a source that the model has not seen", "north", "south", "held-out photos")
    ]
    assert float(scores[0][1]) < 50
    result = json.loads(leafwatch("evaluate", "--model", model, *data, "--json")[1])
    assert {name: source["photos"] for name, source in result["sources"].items()} == {"north": 18, "south": 18}


def test_a_class_whose_photos_contradict_its_name_is_named(real_photos, tmp_path, leafwatch):
    for name, real in (("healthy", "Late_blight"), ("Late_blight", "healthy")):
        (folder := tmp_path / f"data/Potato___{name}").mkdir(parents=True)
        for path in sorted((real_photos / f"plantvillage/train/Potato___{real}").iterdir())[:5]:
            shutil.copy(path, folder)
    output = leafwatch("teach", "--model", "wheat", tmp_path / "data", "--out", tmp_path / "m.leafmodel")[1]
    assert "Potato___healthy is marked healthy, but" in output
    assert "Potato___Late_blight is marked sick, but" in output


@pytest.mark.parametrize(
    ("scout_wrong", "field_wrong", "groups", "recipe", "words"),
    [
        (2, 30, 100, "scout", "That is sure"),
        (30, 2, 100, "field", "That is sure"),
        (3, 2, 100, "scout", "do not show that it is better"),
        (20, 0, 5, "scout", "do not show that it is better"),  # all its mistakes are of one leaf
    ],
)
def test_the_advice_says_how_sure_it_is(scout_wrong, field_wrong, groups, recipe, words, monkeypatch):
    monkeypatch.setattr(recipes, "_score", lambda name, _, points: SimpleNamespace(name=name, score=points.mean()))
    results = {
        name: [SimpleNamespace(is_wrong=number < wrong, answered=True) for number in range(100)]
        for name, wrong in (("scout", scout_wrong), ("field", field_wrong))
    }
    advice = recipes.advise(results, [str(number * groups // 100) for number in range(100)], "a test", True)
    assert advice.sentences[0] == f"Train {recipe}."
    assert words in advice.sentences[1]
