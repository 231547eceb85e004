"""`leafwatch teach`."""

import json
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import assert_one_sentence, leaves, save
from leafwatch.diagnosis.diagnoser import Diagnoser
from leafwatch.model.archive import read_archive
from leafwatch.model.elm import RadialElm
from leafwatch.model.model import load_model
from leafwatch.model.patch_heads import PatchElm, tile_score
from leafwatch.model.starters import find_model
from leafwatch.model.taught import TaughtPatchElm, with_taught_neurons
from leafwatch.model.update import apply_update, make_update
from leafwatch_dashboard.tile_export import folder_name
from leafwatch_deploy.parts import model_part
from leafwatch_trainer.fitting.scout.causes import RIDGE, Examples, extend_cause_elm
from leafwatch_trainer.fitting.teaching.outcome import Answers, Comparison, Outcome


@pytest.fixture
def teach(trained, leafwatch, tmp_path):
    def run(*data, model=None, out="out"):
        arguments = ("--model", model or trained("scout"), "--out", tmp_path / f"{out}.leafmodel")
        return leafwatch("teach", *arguments, *data)

    return run


def answers(path, condition, on_soil=True):
    diagnoser = Diagnoser(load_model(path))
    return [diagnoser.diagnose(rgb, "") for rgb in leaves(condition, 8, 99, on_soil)]


def labels(path, condition, on_soil=True):
    return [item.label for item in answers(path, condition, on_soil)]


def test_it_learns_a_name_forgets_none_and_travels_as_a_small_update(
    taught_model, trained, teach, teaching_photos, tmp_path
):
    assert "Simulated___mildew" not in labels(trained("scout"), "mildew")
    assert labels(taught_model, "mildew").count("Simulated___mildew") >= 5
    assert labels(taught_model, "healthy").count("Simulated___healthy") >= 7
    assert labels(taught_model, "rust", on_soil=False).count("Simulated___rust") >= 6

    (shipped := tmp_path / "shipped.leafmodel").write_bytes(model_part(trained("scout")).content)
    (rebuilt := tmp_path / "rebuilt.leafmodel").write_bytes(
        apply_update(shipped, update := make_update(trained("scout"), taught_model))
    )
    assert (load_model(rebuilt).sha256, len(update) < 1e5) == (load_model(taught_model).sha256, True)
    assert_one_sentence(teach(teaching_photos, model=shipped), "lacks its teach/")


def test_healthy_photos_alone_keep_the_guard_and_print_no_figure_without_photos(teach, teaching_photos, tmp_path):
    shutil.copytree(teaching_photos / "healthy", tmp_path / "april/Healthy")
    code, output, errors = teach(tmp_path / "april")
    assert (code, "You gave no sick picture" in output, "sick pictures" in output) == (0, True, False), output + errors
    assert "Of 60 sick photos from the model's own training" in output
    assert labels(spring := tmp_path / "out.leafmodel", "healthy").count("Simulated___healthy") >= 7
    assert "healthy" not in {item.status for sick in ("rust", "mildew") for item in answers(spring, sick)}


def test_twenty_healthy_outdoor_leaves_clear_no_sick_one(real_photos, teach, tmp_path):
    """On wheat, which `crops` has never seen."""
    photos = sorted((real_photos / "wheat/elsewhere").glob("*/*"))
    (folder := tmp_path / "spring/healthy").mkdir(parents=True)
    for photo in [photo for photo in photos if "healthy" in photo.parent.name][::2][:20]:
        shutil.copy(photo, folder)
    assert teach(folder.parent, model="crops")[0] == 0
    diagnoser = Diagnoser(load_model(tmp_path / "out.leafmodel"))
    assert "healthy" not in {diagnoser.diagnose_file(photo).status for photo in photos if "rust" in photo.parent.name}
    assert len(make_update(find_model("crops"), tmp_path / "out.leafmodel")) < 2e6


def hub_zip(path, teaching_photos, field, folders):
    with zipfile.ZipFile(path, "w") as zipped:
        names = {photo: f"{photo.parent.name}-{photo.name}" for photo in teaching_photos.glob("*/*")}
        for photo, name in names.items():
            if photo.parent.name in folders:
                zipped.write(photo, f"{folders[photo.parent.name]}/{name}")
        contents = {"fields": [field], "field_of_file": dict.fromkeys(names.values(), field)}
        zipped.writestr("lessons.json", json.dumps(contents))
    return path


def test_a_withdrawn_or_changed_label_leaves_no_trace(teach, teaching_photos, tmp_path):
    def classes(name):
        return [item.label for item in read_archive(tmp_path / f"{name}.leafmodel").manifest.classes[3:]]

    both = hub_zip(tmp_path / "both.zip", teaching_photos, "north", {"healthy": "healthy", "mildew": "mildew"})
    one = hub_zip(tmp_path / "one.zip", teaching_photos, "north", {"healthy": "healthy"})
    assert "New names: mildew" in teach(both, out="both")[1]
    taught = tmp_path / "both.leafmodel"
    assert (teach(one, out="alone")[0], teach(one, model=taught, out="withdrawn")[0]) == (0, 0)
    assert (tmp_path / "withdrawn.leafmodel").read_bytes() == (tmp_path / "alone.leafmodel").read_bytes()

    shutil.copytree(teaching_photos / "mildew", tmp_path / "again/white mould")
    other_field = hub_zip(tmp_path / "south.zip", teaching_photos, "south", {"healthy": "healthy"})
    assert teach(tmp_path / "again", model=taught, out="relabelled")[0] == 0
    assert teach(other_field, model=taught, out="added")[0] == 0
    assert [classes(name) for name in ("withdrawn", "relabelled", "added")] == [
        [],
        ["Simulated___white mould"],
        ["Simulated___mildew"],
    ]


def test_wrong_labels_write_no_model(teach, trained, tmp_path):
    save(tmp_path / "swapped/healthy", leaves("rust", 6, 1, on_soil=False))
    save(tmp_path / "swapped/rust", leaves("healthy", 6, 2, on_soil=False))
    out = shutil.copy(trained("scout"), tmp_path / "out.leafmodel")
    assert_one_sentence(teach(tmp_path / "swapped", model=out), "No model was written", "check the labels")
    assert out.read_bytes() == trained("scout").read_bytes()


def test_sick_tiles_that_it_would_miss_are_refused_and_count_as_their_scenes(teach, tmp_path):
    """The "sick" tiles show nothing that it could learn."""
    save(tmp_path / "data/healthy", leaves("healthy", 20, 1, on_soil=False))
    save(tmp_path / "data/rust", leaves("healthy", 5, 2, on_soil=False))
    rows = [f"healthy/{number}.jpg,day{number % 4}" for number in range(20)] + [f"rust/{n}.jpg,x" for n in range(5)]
    (tmp_path / "data/groups.csv").write_text("\n".join(["path,group", *rows]))
    result = teach(tmp_path / "data")
    assert_one_sentence(result, "No model was written", "call your sick pictures healthy")
    assert "5 sick pictures of 1 scene" in result[1]


def comparison(sick, before, after):
    """Each letter is a scene: h for called healthy, d for diseased, u for unsure."""

    def answers_of(letters):
        letters = np.array(list(letters))
        return Answers(letters == "h", letters == "d", letters == "", letters == "")

    return Comparison(np.arange(len(before)) < sick, np.arange(len(before)), answers_of(before), answers_of(after))


@pytest.mark.parametrize(
    ("new", "carried", "words"),
    [
        ((2, "du" + "u" * 8, "dd" + "h" * 8), "d" * 99 + "h", None),
        ((0, "u" * 10, "h" * 10), "d" * 98 + "hh", "overlook diseases"),
        ((0, "u" * 10, "h" * 10), "d" * 94 + "u" * 6, "overlook diseases"),
        ((10, "d" * 10, "d" * 8 + "hh"), "d" * 100, "sick pictures healthy"),
        ((0, "h" * 10, "h" * 7 + "ddd"), "d" * 100, "more wrong answers"),
    ],
)
def test_a_model_that_got_worse_is_refused(new, carried, words):
    objection = Outcome(comparison(*new), comparison(100, "d" * 100, carried), [], True, False).objection
    assert words in objection if words else objection is None


def test_what_cannot_be_taught_says_why(teach, tmp_path):
    save(tmp_path / "few/healthy", leaves("healthy", 2, 1))
    assert_one_sentence(teach(tmp_path / "few"), "at least 5")


@given(st.integers(0, 10**6), st.floats(0, 0.5), st.floats(0, 1))
def test_teaching_never_lowers_a_score_by_more_than_the_limit(seed, caution, max_drop):
    rng = np.random.default_rng(seed)
    patches, centres, (weights, taught) = rng.normal(size=(40, 4)), rng.normal(size=(3, 4)), rng.normal(size=(2, 8))
    before = PatchElm(centres, weights).scores(patches)
    after = TaughtPatchElm(centres, weights, taught, caution, max_drop).scores(patches)
    assert tile_score(after) >= tile_score(before) - max_drop - 1e-9
    assert (after >= PatchElm(centres, taught).scores(patches) - 1e-9).all()


@given(st.integers(0, 10**6))
def test_extending_an_elm_is_fitting_it_with_more_photos(seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(0, 0.6, (30, 6)).astype(np.float16).astype(np.float32)
    labels, groups = np.r_[rng.integers(2, size=20), rng.integers(4, size=10)], np.arange(10) // 2

    def fitted(rows, class_count):
        layer = RadialElm(np.zeros(6), np.eye(6), points[rows], np.empty(0))
        overlap = layer.hidden(layer.centres) + RIDGE / 2 * np.eye(len(layer.centres))
        return RadialElm(
            layer.mean, layer.projection, layer.centres, np.linalg.solve(overlap, np.eye(class_count)[labels[rows]])
        )

    base = fitted(np.arange(20), 2)
    extension = extend_cause_elm(base, Examples(points[20:], labels[20:], np.ones(10, bool)), 4)
    extended = with_taught_neurons(base, extension.centres, extension.weight_changes)
    assert extended.scores(points) == pytest.approx(fitted(np.arange(30), 4).scores(points), abs=0.02)
    held_out = extension.held_out(points[20:], groups, groups)[0]
    assert held_out[8:] == pytest.approx(fitted(np.arange(28), 4).scores(points[28:]), abs=1e-3)


def test_teaching_needs_only_the_libraries_that_a_hub_gets(trained, teaching_photos, tmp_path):
    lacking = ["onnx", "skl2onnx", "safetensors", "filelock", "skimage", "cryptography", "tomli_w", "amqtt", "dask"]
    program = f"import sys; sys.modules.update(dict.fromkeys({lacking})); import leafwatch_cli.__main__"
    arguments = ["teach", "--model", trained("scout"), "--out", tmp_path / "m.leafmodel", "--json", teaching_photos]
    result = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)
    assert json.loads(result.stdout or "{}").get("written"), result.stderr


@pytest.mark.parametrize("label", ["../../etc", "=1+1", "a\\b", "", "x" * 999])
def test_a_label_makes_one_harmless_folder(label):
    name = folder_name(label)
    assert (name[0] in ".=", "/" in name, "\\" in name, len(name) > 255) == (False,) * 4
