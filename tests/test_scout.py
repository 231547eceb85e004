"""Diagnosing with a scout. Drawn leaves test the plumbing; test_starters.py has the real photos."""

import json
import threading

import cv2
import numpy as np
import pytest
from PIL import Image

from benchmarks.frames import draw_spotted_leaf
from helpers import assert_one_sentence, daemon, rewrite_model, write_config
from leafwatch.diagnosis.diagnoser import Diagnoser
from leafwatch.diagnosis.tiling import Tiling
from leafwatch.errors import ModelError
from leafwatch.explanation.illustration import illustrate, marked_superpixels
from leafwatch.model import scout as scout_module
from leafwatch.model.encoder import Encoder
from leafwatch.model.model import load_model
from leafwatch.model.starters import find_model
from leafwatch.simulation import draw_leaf
from leafwatch.vision.photos import read_photo


@pytest.fixture(scope="module")
def scout(trained):
    return load_model(trained("scout"))


@pytest.fixture
def passes(monkeypatch):
    """The thread of each pass of the encoder."""
    threads, encode = [], Encoder.__call__
    monkeypatch.setattr(Encoder, "__call__", lambda *call: threads.append(threading.get_ident()) or encode(*call))
    return threads


def frame_of(*conditions):
    """Four tiles to a row."""
    rng = np.random.default_rng(3)
    flat = {"sky": (150, 190, 235), "dead": (140, 105, 60)}
    tiles = [
        (rng.uniform(0.8, 1.05, (256, 256, 1)) * flat[name]).astype(np.uint8) if name in flat else draw_leaf(name, rng)
        for name in conditions
    ]
    return np.vstack([np.hstack(tiles[start : start + 4]) for start in range(0, len(tiles), 4)])


def test_severity_rises_and_green_cover_falls_as_rust_spreads(scout, drawn_data):
    """On leaves that the model knows. By design, one new leaf in ten gets no name."""
    diagnoser, results = Diagnoser(scout, tiling=Tiling(256)), []
    for sick in (0, 3, 8):
        tiles = [
            read_photo(drawn_data / f"Simulated___{'rust' if n < sick else 'healthy'}/00{n}.jpg") for n in range(8)
        ]
        results.append(diagnoser.diagnose(np.vstack([np.hstack(tiles[:4]), np.hstack(tiles[4:])]), ""))
    assert [item.label for item in results] == ["Simulated___healthy", "Simulated___rust", "Simulated___rust"]
    assert results[0].severity_percent < 0.5 < results[1].severity_percent < results[2].severity_percent
    assert results[0].green_cover_percent > results[2].green_cover_percent
    assert results[0].symptom_probability < 0.2 < 0.8 < results[1].symptom_probability
    assert {(tile.x, tile.y) for tile in results[1].tiles.sick} == {(0, 0), (256, 0), (512, 0)}


@pytest.mark.parametrize("recipe", ["scout", "field"])
def test_a_mostly_dead_frame_is_never_healthy(recipe, trained):
    frame = frame_of(*["healthy"] * 3, *["dead"] * 25)
    result = Diagnoser(load_model(trained(recipe)), tiling=Tiling(256)).diagnose(frame, "")
    assert (result.status, result.reason_code) == ("unsure", "little_green")


def test_tiles_share_the_cores_feed_the_watchdog_and_skip_the_sky(scout, passes):
    frame, heartbeats = frame_of(*["sky"] * 4, *["healthy"] * 8), []
    result = Diagnoser(scout, tiling=Tiling(256), heartbeat=lambda: heartbeats.append(1), threads=3).diagnose(frame, "")
    assert (result.status, len(passes), len(set(passes)), len(heartbeats)) == ("healthy", 8, 3, 12)
    assert Diagnoser(scout, tiling=Tiling(256), threads=1).diagnose(frame, "") == result


def test_an_explanation_is_cheap_repeatable_and_points_at_the_lesion(scout, passes):
    leaf = draw_leaf("healthy", np.random.default_rng(1))
    for centre in ((118, 120), (146, 132), (122, 150)):
        cv2.circle(leaf, centre, 15, (85, 55, 30), -1, cv2.LINE_AA)
    diagnosis = Diagnoser(scout).diagnose(leaf, "")
    passes.clear()
    first = illustrate(scout, leaf, diagnosis)
    assert (diagnosis.status, len(passes) < 20) == ("diseased", True)
    assert first.explanation.probability == pytest.approx(diagnosis.symptom_probability, abs=1e-3)
    marked = np.isin(first.explanation.superpixels.of_pixel, marked_superpixels(first.explanation))
    assert marked[len(marked) * 120 // 256, len(marked) * 118 // 256]
    assert marked.mean() < 0.15
    assert illustrate(scout, leaf, diagnosis).jpeg == first.jpeg


@pytest.mark.parametrize(
    ("step", "fault"),
    [
        ("to_input", lambda sound: lambda rgb: sound(rgb)[..., ::-1].copy()),
        ("to_lab", lambda sound: lambda rgb: 0 * sound(rgb)),
        ("tile_score", lambda _: lambda scores: 0.0),
        ("is_green", lambda sound: lambda *given: ~sound(*given)),
        ("mark_lesions", lambda sound: lambda *given: ~sound(*given)),
        ("fineness", lambda _: lambda *given: 1.0),
        ("measure_quality", lambda sound: lambda original, rgb, cells: sound(original, rgb // 2, cells)),
        ("forest_inputs", lambda sound: lambda *given: sound(*given) * np.nan),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_probes_cover_each_step_that_decides(step, fault, trained, monkeypatch):
    path = trained("scout")
    monkeypatch.setattr(scout_module, step, fault(getattr(scout_module, step)))
    with pytest.raises(ModelError, match=r"other results here|finite"):
        load_model(path)


def test_the_thresholds_come_from_the_model_file(trained, rusty_leaf, tmp_path):
    def never_near(manifest, _):
        manifest["thresholds"]["plant"]["max_distance"] = -9
        manifest["thresholds"]["symptoms"]["min_clear_score"] = 9

    model = load_model(rewrite_model(trained("scout"), tmp_path / "m.leafmodel", never_near))
    assert Diagnoser(model).diagnose(rusty_leaf, "").reason_code == "too_far"


def test_a_crop_that_the_model_lacks_is_judged_by_its_symptoms(tmp_path, leafwatch):
    Image.fromarray(draw_spotted_leaf(np.random.default_rng(0))).save(photo := tmp_path / "leaf.png")
    result = json.loads(leafwatch("diagnose", "--model", "crops", "--crop", "coffee", "--json", photo)[1])
    assert (result["status"], result["label"], result["candidates"]) == ("diseased", "unknown_cause", [])
    assert_one_sentence(leafwatch("diagnose", "--model", "crops", "--crop", "potatoe", photo), "Potato")


def test_a_photo_with_too_many_tiles_is_named_and_the_rest_go_on(model_path, rusty_leaf, tmp_path, leafwatch):
    Image.new("RGB", (6500, 6500), "green").save(tmp_path / "a-huge.jpg")
    Image.fromarray(rusty_leaf[96:160, 96:160]).save(tmp_path / "b.png")
    code, output, _ = leafwatch("diagnose", "--model", model_path, "--tile", 64, "--json", tmp_path)
    huge, small = map(json.loads, output.splitlines())
    assert (code, huge["source"].endswith("a-huge.jpg"), huge["reason_code"]) == (1, True, "too_many_tiles")
    assert small["status"] != "unreadable"


def test_the_daemon_publishes_an_unnamed_disease_with_its_picture(broker, tmp_path):
    (tmp_path / "frames").mkdir()
    Image.fromarray(frame_of(*["blight"] * 4)).save(tmp_path / "frames/frame.jpg", quality=92)
    subscriber, alerts = broker.subscribe(), "[alerts]\nmin_frames = 2\nmin_span_seconds = 1"
    with daemon(write_config(tmp_path, find_model("wheat"), "frames", broker.url, top=alerts, interval=0.5)):
        alert, (result, *_) = subscriber.wait_for("alert"), subscriber.diagnoses(1)
    assert (result["status"], result["label"], result["reason_code"]) == ("diseased", "unknown_cause", None)
    assert result["symptom_probability"] > 0.5
    assert (alert["label"], "cause unknown" in alert["message"]) == ("unknown_cause", True)
