import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from PIL import Image
from scipy.stats import binom

from helpers import daemon, write_config
from leafwatch.diagnosis.closeup import Finding
from leafwatch.diagnosis.consensus import combine, sick_tiles_needed
from leafwatch.diagnosis.reasons import because
from leafwatch.diagnosis.result import Box
from leafwatch.diagnosis.tiling import Tiling, corner_boxes
from leafwatch.model.manifest import Refusal
from leafwatch.simulation import draw_leaf

BLIGHT, HEALTHY, RUST = np.eye(3)
TILES = {
    "h": Finding("healthy", None, HEALTHY, 0.5, 0.0),
    "r": Finding("diseased", None, RUST, 0.5, 0.2),
    "b": Finding("diseased", None, BLIGHT, 0.5, 0.2),
    "?": Finding("unsure", because("unfamiliar"), HEALTHY, 0.5, 0.0),
    "!": Finding("unsure", because("unfamiliar"), RUST, 0.5, 0.0),
    "~": Finding("poor_image", because("blurred"), HEALTHY, 0.5, 0.0),
    ".": Finding("no_leaf", because("no_leaf"), RUST, 0.0, 0.0),
}


@pytest.mark.parametrize(
    ("tiles", "status"),
    [
        ("h" * 30, "healthy"),
        ("h" * 20 + "." * 10, "healthy"),
        ("h" * 5 + "." * 25, "unsure"),
        ("h" * 16 + "?" * 14, "healthy"),
        ("h" * 15 + "?" * 15, "unsure"),
        ("h" * 24 + "!" * 6, "unsure"),
        ("h" * 29 + "r", "unsure"),
        ("h" * 27 + "!r!", "diseased"),
        ("!!" + "h" * 27 + "r", "unsure"),
        ("?" * 27 + "!r!", "unsure"),
        ("h" * 28 + "rb", "unsure"),
        ("h" * 27 + "rrr", "diseased"),
        ("?" * 27 + "rrr", "diseased"),
        ("h" * 999 + "r", "healthy"),
        ("h" * 990 + "r" * 10, "unsure"),
        ("r" + "." * 29, "unsure"),
        ("r", "diseased"),
        ("h" * 5 + "~" * 25, "poor_image"),
        ("." * 30, "no_leaf"),
    ],
    ids=lambda value: (
        value if len(value) < 12 else "".join(f"{value.count(kind)}{kind}" for kind in dict.fromkeys(value))
    ),
)
def test_what_a_frame_is_called(tiles, status, model):
    manifest = replace(model.manifest, refusal=Refusal(0.7, 1, false_alarm_rate=0.003))
    finding = combine([Box(x, 0, 1, 1) for x in range(len(tiles))], [TILES[kind] for kind in tiles], manifest)
    assert finding.status == status
    assert (finding.reason is None) == (status in ("healthy", "diseased"))


def test_a_second_look_confirms_a_patch_that_the_grid_cut_up(model):
    boxes, tiles = Tiling(100).boxes(500, 600), [TILES[kind] for kind in "r" + "h" * 29]
    assert corner_boxes(boxes[:1], boxes) == [Box(50, 50, 100, 100)]
    assert len(corner_boxes(boxes[7:9], boxes)) == 6
    manifest = replace(model.manifest, refusal=Refusal(0.7, 1, false_alarm_rate=0.003))
    verdicts = [combine(boxes, tiles, manifest, [TILES[kind] for kind in looks]).status for looks in ("rrh", "rbh")]
    assert verdicts == ["diseased", "unsure"]


@given(st.integers(2, 10_000), st.floats(0.003, 0.09))
def test_more_tiles_do_not_mean_more_false_alarms(tiles, rate):
    assert binom.sf(sick_tiles_needed(tiles, rate) - 1, tiles, rate) <= 0.01


@given(st.integers(1, 2000), st.integers(1, 2000), st.integers(64, 700))
def test_tiles_cover_the_frame_once(height, width, tile_pixels):
    covered = np.zeros((height, width), int)
    for box in Tiling(tile_pixels).boxes(height, width):
        covered[box.y : box.y + box.height, box.x : box.x + box.width] += 1
    assert (covered == 1).all()


@pytest.fixture
def frame_path(tmp_path):
    """Four by three leaves; those in the right-hand column are rusty."""
    rng = np.random.default_rng(3)
    rows = [np.hstack([draw_leaf("rust" if column == 3 else "healthy", rng) for column in range(4)]) for _ in range(3)]
    (tmp_path / "frames").mkdir()
    Image.fromarray(np.vstack(rows)).save(tmp_path / "frames" / "frame.png")
    return tmp_path / "frames" / "frame.png"


def test_a_tiled_file_reports_where_the_disease_is(frame_path, model_path, leafwatch):
    result = json.loads(leafwatch("diagnose", "--model", model_path, "--json", "--tile", 256, frame_path)[1])
    assert result["label"] == "Simulated___rust"
    assert {(tile["x"], tile["width"]) for tile in result["tiles"]["sick"]} == {(768, 256)}
    assert result["tiles"]["sick_share"] == pytest.approx(len(result["tiles"]["sick"]) / 12, abs=0.001)
    assert result["tiles"]["answered_share"] > 0.5
    assert result["severity_percent"] > 0.5
    assert json.loads(leafwatch("diagnose", "--model", model_path, "--json", frame_path)[1])["tiles"] is None


def test_a_close_up_is_the_same_at_any_resolution(rusty_leaf, tmp_path, model_path, leafwatch):
    Image.fromarray(rusty_leaf).resize((2048, 2048), Image.Resampling.LANCZOS).save(tmp_path / "large.jpg")
    assert (
        json.loads(leafwatch("diagnose", "--model", model_path, "--json", tmp_path)[1])["label"] == "Simulated___rust"
    )


def test_the_daemon_tiles_only_its_region(frame_path, model_path, broker, tmp_path):
    subscriber = broker.subscribe()
    camera = "region = [0, 0, 0.75, 1]"
    with daemon(write_config(tmp_path, model_path, "frames", broker.url, top="crop = 'Simulated'", camera=camera)):
        result = subscriber.diagnoses(1)[0]
    assert (result["status"], result["tiles"]["total"]) == ("healthy", 9)
