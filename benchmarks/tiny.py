"""Runs every benchmark once on a few drawn leaves, to prove that it still runs. Its figures mean nothing."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.frames import draw_spotted_leaf
from benchmarks.masks import LESION
from benchmarks.starters import OUTDOOR_CROPS
from leafwatch.model.encoder import cached_encoder_path
from leafwatch.simulation import draw_leaf
from leafwatch.vision.scene import preprocess
from leafwatch_trainer.data.fetching.encoder import ensure_encoder, fetch_weights

_ROOT = Path(__file__).parent.parent
# Those in one row share the models that they train, so they take turns.
_BENCHMARKS = (
    ("accuracy data", "seasons data", "teaching data --reuse"),
    ("classifier_accuracy data", "classifier_speed data", "faithfulness data", "energy data"),
    ("reproduce data", "starters data --out starters", "blight_warnings data"),
    ("speed", "memory", "traffic data", "scale data", "first_screen"),
)
_OWN_NETWORK = ("unshare", "--map-root-user", "--net")
_WHEAT = {"Wheat___healthy": "healthy", "Wheat___brown_rust": "rust", "Wheat___yellow_rust": "blight"}
_TOMATO = {"Tomato___healthy": "healthy", "Tomato___Early_blight": "blight"}


def draw_data(data: Path) -> None:
    """In the layout that docs/accuracy.md describes."""
    rng = np.random.default_rng(0)

    def draw(folder: str, classes: dict[str, str], count: int, prefix: str = "drawn", repeats: int = 1) -> None:
        for label, condition in classes.items():
            (data / folder / label).mkdir(parents=True, exist_ok=True)
            for number in range(count):
                rgb = np.tile(draw_leaf(condition, rng, on_soil="plantvillage" not in folder), (1, repeats, 1))
                Image.fromarray(rgb).save(data / folder / label / f"{prefix}-{number}.jpg")

    for source, classes in (("plantvillage", _TOMATO), ("plantdoc", _TOMATO), ("wheat", _WHEAT)):
        draw(f"{source}/train", classes, 5 if source == "plantdoc" else 10)
        draw(f"{source}/test", classes, 2)
    Image.fromarray(draw_spotted_leaf(rng)).save(data / "plantvillage/test/Tomato___Early_blight/spotted.jpg")
    draw("wheat/elsewhere", _WHEAT, 10)
    draw("wheat/other-diseases", {"Wheat___septoria": "blight"}, 2)
    for crop in OUTDOOR_CROPS:
        draw(f"outdoor/{crop}", {f"{crop}___healthy": "healthy", f"{crop}___rust": "rust"}, 5)
    for canopy in ("orchard", "soybean-fixed", "cowpea-soil", "maize-far", "wheat"):
        draw(f"canopies/{canopy}", {"Wheat___healthy": "healthy"}, 1, "plot", repeats=2)
    draw("canopies/wheat", {"Wheat___unlabelled": "blight"}, 1, "plot", repeats=2)
    for split in ("train", "test"):
        (data / "not-leaves" / split).mkdir(parents=True)
        Image.fromarray(rng.integers(256, size=(256, 256, 3), dtype=np.uint8)).save(data / f"not-leaves/{split}/0.png")

    (data / "weather").mkdir()
    hours = "".join(f"2007-06-{1 + n // 24:02}T{n % 24:02}:00Z,{12 + n % 3},{90 + n % 5},0\n" for n in range(72))
    (data / "weather/oak-park-2007.csv").write_text(f"time,temperature_c,humidity_percent,rain_mm\n{hours}")
    (data / "weather/oak-park-blight.csv").write_text("year,planted,blight_first_seen\n2007,2007-04-01,2007-06-30\n")

    draw("coffee-lesions", {"images": "blight"}, 2)
    masks = {photo: f"coffee-lesions/masks/{photo.stem}.png" for photo in data.glob("coffee-lesions/images/*")}
    leaf = "Tomato___healthy/drawn-0"
    masks[data / f"plantvillage/test/{leaf}.jpg"] = f"plantvillage/leaf-masks/{leaf}.png"
    for photo, mask in masks.items():
        scene = preprocess(np.asarray(Image.open(photo)))
        (data / mask).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.where(scene.lesions.mask, LESION, 128 * scene.leaf_mask).astype(np.uint8)).save(data / mask)


def run_in_turn(folder: Path, commands: Sequence[str]) -> bool:
    environment = os.environ | {
        "LEAFWATCH_TINY_BENCHMARKS": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "PYTHONPATH": os.pathsep.join([str(_ROOT), str(_ROOT / "tests")]),
        "XDG_CACHE_HOME": str(folder / "cache"),
    }
    passed = True
    for name, *arguments in map(str.split, commands):
        command = [*(_OWN_NETWORK if name == "traffic" else ()), sys.executable, "-m", f"benchmarks.{name}", *arguments]
        started = time.monotonic()
        result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        outcome = f"FAILED\n{result.stdout}{result.stderr}" if result.returncode else "ran"
        print(f"{name}, {time.monotonic() - started:.0f} s: {outcome}", flush=True)
        passed &= not result.returncode
    return passed


def main() -> int:
    listed = {command.split()[0] for row in _BENCHMARKS for command in row}
    scripts = {path.stem for path in Path(__file__).parent.glob("*.py") if '== "__main__"' in path.read_text()}
    if unlisted := scripts - listed - {Path(__file__).stem}:
        raise SystemExit(f"Add {', '.join(sorted(unlisted))} to {__file__}.")
    ensure_encoder()
    fetch_weights()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(2) as pool:
        folder = Path(scratch)
        for name in ("build", "cache/leafwatch"):
            (folder / name).mkdir(parents=True)
        (folder / "cache/leafwatch/encoders").symlink_to(cached_encoder_path().parent)
        draw_data(folder / "data")
        outcomes = list(pool.map(partial(run_in_turn, folder), _BENCHMARKS))
    return int(not all(outcomes))


if __name__ == "__main__":
    sys.exit(main())
