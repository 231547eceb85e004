import io
import json
import sys
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lime.lime_image import LimeImageExplainer
from PIL import Image
from sklearn.metrics import pairwise_distances

from helpers import assert_one_sentence, daemon, wait_until, write_config
from leafwatch.daemon import thumbnails
from leafwatch.diagnosis.diagnoser import Diagnoser
from leafwatch.diagnosis.result import Box, Diagnosis
from leafwatch.diagnosis.tiling import Tiling
from leafwatch.explanation.illustration import illustrate
from leafwatch.explanation.lime import explain, fit_surrogate
from leafwatch.explanation.superpixels import find_superpixels
from leafwatch.explanation.thumbnail import draw_thumbnail
from leafwatch.model.manifest import ModelId
from leafwatch.model.model import load_model
from leafwatch.mqtt.outbox import Outbox
from leafwatch.problems import Problems
from leafwatch.simulation import draw_leaf
from leafwatch.vision.scene import preprocess

BLIGHT = 0
HOUR = 3600


def diagnosis_of(status, label=None):
    return Diagnosis(source="", status=status, label=label, confidence=0.9, model=ModelId("", ""))


@pytest.fixture
def blighted():
    return draw_leaf("blight", np.random.default_rng(11))


@given(st.integers(0, 1000), st.integers(2, 30))
def test_the_surrogate_is_the_lime_packages(seed, count):
    rng = np.random.default_rng(seed)
    samples = np.vstack([np.ones(count, int), rng.integers(2, size=(199, count))])
    responses = 1 / (1 + np.exp(samples @ rng.normal(size=count)))
    distances = pairwise_distances(samples, samples[:1], metric="cosine").ravel()
    intercept, pairs, r_squared, _ = LimeImageExplainer().base.explain_instance_with_data(
        samples, responses[:, None], distances, 0, count, feature_selection="none"
    )
    weights, *rest = fit_surrogate(samples, responses)
    np.testing.assert_allclose(
        [*weights, *rest], [*(weight for _, weight in sorted(pairs)), intercept, r_squared], atol=1e-8
    )


def test_superpixels_divide_the_leaf_and_nothing_else(blighted):
    superpixels = find_superpixels(preprocess(blighted))
    assert 20 <= superpixels.count <= 28
    np.testing.assert_array_equal(superpixels.of_pixel < superpixels.count, superpixels.scene.leaf_mask)
    changed = (superpixels.painted_out([3]) != blighted).any(axis=2)
    assert changed.any()
    assert (superpixels.of_pixel[changed] == 3).all()


@pytest.mark.parametrize("recipe", ["field", "ildd"])
def test_an_explanation_starts_from_the_diagnosis_and_points_at_the_lesions(recipe, trained, blighted):
    model, scene = load_model(trained(recipe)), preprocess(blighted)
    superpixels = find_superpixels(scene)
    explanation = explain(model, superpixels, BLIGHT)
    assert explanation.probability == pytest.approx(model.assess(scene).probabilities[BLIGHT], abs=1e-4)
    assert 0.1 < explanation.r_squared <= 1
    top = np.isin(superpixels.of_pixel, explanation.top(5))
    assert scene.lesions.mask[top].mean() > 2 * scene.lesions.share
    without_best, without_worst = (
        model.assess(preprocess(superpixels.painted_out(hidden))).probabilities[BLIGHT]
        for hidden in (explanation.top(10), explanation.top(superpixels.count)[-10:])
    )
    assert without_best < without_worst - 0.4


def test_one_photo_always_gets_one_thumbnail(model, blighted):
    diagnosis = Diagnoser(model).diagnose(blighted, "")
    assert illustrate(model, blighted, diagnosis).jpeg == illustrate(model, blighted.copy(), diagnosis).jpeg


@pytest.mark.parametrize("shape", [(1, 1), (1, 3000), (3000, 2), (400, 400), (1080, 1920)])
@pytest.mark.parametrize("label", ["Blé___rouille", "小麦", "x" * 250])
def test_even_noise_fits_in_30_kb(shape, label):
    rng = np.random.default_rng(0)
    noise, marks = rng.integers(256, size=(*shape, 3), dtype=np.uint8), rng.random((16, 16)) > 0.5
    jpeg = draw_thumbnail(diagnosis_of("diseased", label), noise, marks, (noise, Box(0, 0, 1, 1)))
    assert len(jpeg) <= 30_000
    assert Image.open(io.BytesIO(jpeg)).width == 400


def test_marks_show_without_colour():
    marked = np.zeros((100, 100), bool)
    marked[30:60, 30:60] = True
    jpeg = draw_thumbnail(diagnosis_of("diseased", "rust"), np.full((100, 100, 3), (70, 130, 55), np.uint8), marked)
    row = np.asarray(Image.open(io.BytesIO(jpeg)).convert("L"))[180].astype(int)
    assert row[180] > 1.4 * row[40]
    assert np.ptp(row[110:130]) > 180


def test_a_tiled_frame_is_explained_at_a_sick_tile(model):
    rng = np.random.default_rng(3)
    frame = np.vstack([np.hstack([draw_leaf(kind, rng) for kind in ("healthy", "healthy", "rust")]) for _ in range(3)])
    illustration = illustrate(model, frame, Diagnoser(model, tiling=Tiling(256)).diagnose(frame, ""))
    assert (illustration.box.x, illustration.box.width) == (512, 256)
    assert illustration.explanation.probability == pytest.approx(illustration.box.confidence, abs=1e-3)


def test_explain_writes_thumbnails_and_weights_without_metadata(blighted, model_path, tmp_path, leafwatch):
    exif = Image.Exif()
    exif[0x010F] = "SecretCameraMaker"
    for folder, rgb in (("a", blighted), ("b", blighted // 10)):
        (tmp_path / folder).mkdir()
        Image.fromarray(rgb).save(tmp_path / folder / "leaf.jpg", exif=exif, quality=95)
    photo = (tmp_path / "a/leaf.jpg").read_bytes()
    out = tmp_path / "a"
    assert leafwatch("diagnose", "--model", model_path, "--explain", out, tmp_path / "a", tmp_path / "b")[0] == 0
    assert (out / "leaf.jpg").read_bytes() == photo
    assert b"SecretCameraMaker" not in (out / "leaf.lime.jpg").read_bytes()
    explained, refused = (json.loads((out / f"{name}.lime.json").read_text()) for name in ("leaf", "leaf-2"))
    assert explained["explanation"]["probability"] == pytest.approx(explained["diagnosis"]["confidence"], abs=2e-4)
    assert 0 < explained["explanation"]["r_squared"] <= 1
    assert 1 <= sum(item["marked"] for item in explained["explanation"]["superpixels"]) <= 5
    assert (refused["diagnosis"]["status"], refused["explanation"]) == ("poor_image", None)


def test_a_papers_recipe_without_lime_names_the_extra(trained, tmp_path, leafwatch, monkeypatch):
    monkeypatch.setitem(sys.modules, "lime", None)
    assert_one_sentence(leafwatch("diagnose", "--model", trained("ildd"), "--explain", tmp_path, tmp_path), "[lime]")


@pytest.mark.parametrize(
    ("when", "expected"),
    [("diseased", [0, 2, 26, 62]), ("always", [0, 1, 2, 25, 26, 50, 62]), ("never", [])],
)
def test_which_frames_get_a_thumbnail(when, expected):
    frames = {
        0: "healthy",
        1: "unsure",
        2: "diseased",
        25: "healthy",
        26: "no_leaf",
        50: "poor_image",
        62: "poor_image",
    }
    taken = []
    for hour, status in frames.items():
        if thumbnails.takes_thumbnail(when, diagnosis_of(status), hour * HOUR, taken[-1] * HOUR if taken else None):
            taken.append(hour)
    assert taken == expected


def test_a_stuck_or_failing_explanation_holds_nothing_up(model, blighted, tmp_path, monkeypatch):
    started, release = threading.Event(), threading.Event()

    def stuck(*_):
        started.set()
        release.wait()
        raise MemoryError

    monkeypatch.setattr(thumbnails, "illustrate", stuck)
    problems = Problems()
    outbox = Outbox(tmp_path / "outbox.sqlite", 10**7, problems)
    maker = thumbnails.ThumbnailMaker(model, outbox, problems)
    for number in range(20):
        maker.submit(blighted, diagnosis_of("diseased", "rust"), f"frame-{number}")
        started.wait()
        outbox.add("diagnosis", "diagnosis", b"{}")
    assert outbox.queue().waiting == {"diagnosis": 20}
    release.set()
    maker.finish(lambda: None)
    assert b"frame-19" in outbox.oldest("thumbnail").payload
    assert "without an explanation" in problems.current()["thumbnails"]
    maker.stop()
    outbox.close()


def test_the_daemon_publishes_a_retained_thumbnail_with_the_diagnosis_id(broker, model_path, drawn_data, tmp_path):
    subscriber = broker.subscribe()
    with daemon(write_config(tmp_path, model_path, drawn_data / "Simulated___rust", broker.url, interval=0.3)):
        jpeg = wait_until(lambda: subscriber.payloads("thumbnail"), "a thumbnail")[0]
    assert Image.open(io.BytesIO(jpeg)).info["comment"].decode() in {item["id"] for item in subscriber.diagnoses(1)}
    latecomer = broker.subscribe()
    assert len(wait_until(lambda: latecomer.payloads("thumbnail"), "the retained thumbnail")[0]) <= 30_000


def test_an_alerts_picture_does_not_wait_for_a_slow_explanation(model, rusty_leaf, monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(thumbnails, "illustrate", lambda *_: release.wait())
    monkeypatch.setattr(thumbnails, "ALERT_PATIENCE_SECONDS", 0.1)
    maker = thumbnails.ThumbnailMaker(model, None, Problems())
    jpeg = maker.draw_now(rusty_leaf, diagnosis_of("diseased", "Wheat___brown_rust"), "abc")
    release.set()
    maker.stop()
    assert Image.open(io.BytesIO(jpeg)).info["comment"] == b"abc"
