import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import RECIPES, assert_one_sentence, rewrite_model
from leafwatch.errors import ModelError
from leafwatch.model.archive import read_archive
from leafwatch.model.model import Model, load_model
from leafwatch.vision.scene import Scene, preprocess
from leafwatch_export.model_file import write_model

EDITS = {
    "newer than": lambda manifest, _: manifest.update(format_version=99, classes="changed"),
    "not a Leafwatch model": lambda manifest, _: manifest.update(format="other"),
    "upgrade": lambda manifest, _: manifest["recipe"].update(segmentation="from_the_future"),
    "has changed": lambda _, parts: parts.update({"forest.onnx": b"x"}),
    "incomplete": lambda _, parts: parts.pop("forest.onnx"),
    "do not fit": lambda manifest, _: manifest["classes"].pop(),
    "damaged": lambda manifest, _: manifest.pop("recipe"),
}


@pytest.mark.parametrize("words", EDITS)
def test_an_edited_model_gets_one_sentence(words, model_path, tmp_path, leafwatch):
    edited = rewrite_model(model_path, tmp_path / "edited.leafmodel", EDITS[words])
    assert_one_sentence(leafwatch("diagnose", "--model", edited, tmp_path), words)


def test_a_foreign_or_missing_file_gets_one_sentence(tmp_path, leafwatch):
    (tmp_path / "text").write_text("hello")
    with zipfile.ZipFile(tmp_path / "zip", "w") as zipped:
        zipped.writestr("a", "b")
    for name in ("text", "zip"):
        assert_one_sentence(leafwatch("diagnose", "--model", tmp_path / name, tmp_path), "not a Leafwatch model")
    assert_one_sentence(leafwatch("diagnose", "--model", tmp_path / "gone", tmp_path), "gone")


@given(position=st.floats(0, 1, exclude_max=True), truncate=st.booleans())
def test_damage_anywhere_is_refused_or_harmless(model_path, tmp_path_factory, position, truncate):
    content = bytearray(model_path.read_bytes())
    index = int(position * len(content))
    content[index] ^= 0xFF
    path = tmp_path_factory.mktemp("damage") / "damaged.leafmodel"
    path.write_bytes(content[:index] if truncate else content)
    try:
        archive = read_archive(path)
    except ModelError:
        return
    assert archive == read_archive(model_path)


@pytest.mark.parametrize("recipe", RECIPES)
def test_probes_fail_on_swapped_channels(recipe, trained, monkeypatch):
    path, features = trained(recipe), Model.features
    monkeypatch.setattr(
        Model, "features", lambda model, scene: features(model, preprocess(scene.original[..., ::-1].copy()))
    )
    with pytest.raises(ModelError, match="other results here"):
        load_model(path)


@pytest.mark.parametrize("recipe", RECIPES)
def test_probes_cover_the_global_descriptor_that_decides_novelty(recipe, trained, monkeypatch):
    path, global_descriptor = trained(recipe), Scene.global_descriptor
    monkeypatch.setattr(Scene, "global_descriptor", lambda scene: np.ones_like(global_descriptor(scene)))
    with pytest.raises(ModelError, match="other results here"):
        load_model(path)


def test_a_failed_write_keeps_the_earlier_model(model_path, tmp_path, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    archive, earlier = read_archive(model_path), tmp_path / "earlier.leafmodel"
    earlier.write_bytes(b"earlier")
    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(ModelError, match="No space"):
        write_model(earlier, archive.manifest, archive.parts, np.ones(1))
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"earlier"]


def test_a_forest_is_never_asked_about_nan(model_path, rusty_leaf):
    model = load_model(model_path)
    with pytest.raises(ModelError, match="finite"):
        model.probabilities(model.features(preprocess(rusty_leaf))[None] * np.nan)


@pytest.mark.parametrize("step", ["leafwatch.model.model.read_archive", "leafwatch.model.model.failed_probes"])
def test_a_model_too_large_for_the_memory_gets_a_sentence(step, model_path, monkeypatch):
    monkeypatch.setattr(step, lambda *_: np.empty(2**60, np.uint8))
    with pytest.raises(ModelError, match="too large for this machine's memory"):
        load_model(model_path)
