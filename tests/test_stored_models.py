"""Models of formats 1 and 2, as earlier commits wrote them, against the diagnoses that those commits gave."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from leafwatch.diagnosis.diagnoser import Diagnoser
from leafwatch.model.model import load_model
from leafwatch.simulation import draw_leaf
from leafwatch_trainer.augmentation import recompress

FIELD_MODELS = ["1-field", "2-field", "2-taught", "2-backbone"]
DIAGNOSES = [json.loads(line) for line in (Path(__file__).parent / "stored/diagnoses.jsonl").read_text().splitlines()]


def probabilities(diagnosis):
    return {candidate["label"]: candidate["probability"] for candidate in diagnosis["candidates"]}


@pytest.mark.parametrize("name", [*FIELD_MODELS, "2-ildd", "2-wheat-rf"])
def test_it_gives_the_answers_that_it_gave(name, stored, leafwatch, monkeypatch, tmp_path):
    monkeypatch.chdir(stored)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    code, output, errors = leafwatch("diagnose", "--model", f"{name}.leafmodel", "--json", "photos")
    assert (code, (tmp_path / "cache").exists()) == (0, False), errors  # so it fetched no encoder
    assert load_model(Path(f"{name}.leafmodel")).manifest.format_version == int(name[0])
    before = [diagnosis for diagnosis in DIAGNOSES if diagnosis["model"]["name"] == name]
    assert {"diseased", "unsure", "poor_image"} <= {diagnosis["status"] for diagnosis in before}
    for old, new in zip(before, map(json.loads, output.splitlines()), strict=True):
        same = ("source", "status", "label", "model")
        assert [new[key] for key in same] == [old[key] for key in same]
        assert probabilities(new) == pytest.approx(probabilities(old), abs=0.01)
        assert new["severity_percent"] == pytest.approx(old["severity_percent"], abs=0.1)
        assert (new["symptom_probability"], new["reason_code"] is None) == (None, old["reason"] is None)


def leaves_on_soil(condition, count, seed):
    rng = np.random.default_rng(seed)
    return [recompress(draw_leaf(condition, rng, on_soil=True), 90) for _ in range(count)]


def answers(path, condition):
    diagnoser = Diagnoser(load_model(path))
    return [diagnoser.diagnose(rgb, "").label for rgb in leaves_on_soil(condition, 10, seed=99)]


@pytest.mark.parametrize("name", FIELD_MODELS)
def test_a_field_model_can_still_be_taught(name, stored, leafwatch, tmp_path):
    model, out = stored / f"{name}.leafmodel", tmp_path / "taught.leafmodel"
    for seed, condition in enumerate(("healthy", "rust")):
        (folder := tmp_path / "field" / condition).mkdir(parents=True)
        for number, rgb in enumerate(leaves_on_soil(condition, 12, seed + 10)):
            Image.fromarray(rgb).save(folder / f"{number}.jpg", quality=92)
    code, output, errors = leafwatch("teach", "--model", model, tmp_path / "field", "--out", out)
    assert code == 0, output + errors
    assert answers(model, "rust").count("Simulated___rust") <= 2
    assert answers(out, "rust").count("Simulated___rust") >= 7
    assert answers(out, "healthy").count("Simulated___healthy") >= 7
    assert "Simulated___healthy" not in answers(out, "blight")
