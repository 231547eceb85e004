"""Drawn leaves, for the demo, the tests and a model's probes. They teach a model nothing about real crops."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from leafwatch.arrays import Floats, Rgb

CONDITIONS = ("healthy", "rust", "blight")
# Count, radius in pixels and colour of the marks.
_MARKS = {"rust": ((40, 80), (2, 5), (200, 120, 30)), "blight": ((3, 7), (11, 20), (85, 55, 30))}
_SIZE = 256


def draw_leaf(condition: str, rng: np.random.Generator, on_soil: bool = False) -> Rgb:
    """One leaf, on a grey bench or on soil."""
    length, width = rng.uniform(100, 120), rng.uniform(58, 78)
    along = np.linspace(-1, 1, 60)
    half_width = width * (1 - along**2) * (1 - 0.25 * along)
    outline = np.c_[np.r_[along, along[::-1]] * length, np.r_[half_width, -half_width[::-1]]]
    angle = rng.uniform(0, 2 * np.pi)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])

    def place(points: Floats) -> Floats:
        return np.asarray(np.rint(points @ turn + _SIZE / 2), dtype=np.int32)

    green = np.array([70, 130, 55]) + rng.uniform(-14, 14, 3)
    blade = np.full((_SIZE, _SIZE, 3), green, dtype=np.uint8)
    veins = [np.array([[-length, 0], [length, 0]])]
    veins += [np.array([[x, 0], [x + 45, side * width]]) for x in range(-90, 90, 26) for side in (-1, 1)]
    cv2.polylines(blade, [place(vein) for vein in veins], False, (green + 28).tolist(), 1, cv2.LINE_AA)
    if condition != "healthy":
        counts, radii, colour = _MARKS[condition]
        for _ in range(rng.integers(*counts)):
            centre = place(rng.uniform(-1, 1, 2) * [0.6 * length, 0.55 * width]).tolist()
            shade = (colour + rng.uniform(-15, 15, 3)).tolist()
            cv2.circle(blade, centre, int(rng.integers(*radii)), shade, -1, cv2.LINE_AA)

    inside = np.zeros((_SIZE, _SIZE), dtype=np.uint8)
    cv2.fillPoly(inside, [place(outline)], (1,))
    bench = rng.uniform(140, 190) + rng.uniform(-4, 4, 3)
    if on_soil:
        clods = cv2.resize(rng.uniform(0.55, 1.3, (40, 40)), (_SIZE, _SIZE), interpolation=cv2.INTER_CUBIC)
        bench = clods[..., None] * [92, 74, 70]
    light = cv2.resize(rng.uniform(0.85, 1.1, (4, 4)), (_SIZE, _SIZE), interpolation=cv2.INTER_CUBIC)
    picture = np.where(inside[..., None], blade, bench) * light[..., None] + rng.normal(0, 4, (_SIZE, _SIZE, 1))
    return np.asarray(np.clip(picture, 0, 255), dtype=np.uint8)


def draw_class_folders(folder: Path, photos_per_class: int, seed: int) -> None:
    """A data set laid out as `leafwatch train` expects."""
    rng = np.random.default_rng(seed)
    for condition in CONDITIONS:
        class_folder = folder / f"Simulated___{condition}"
        class_folder.mkdir(parents=True)
        for number in range(photos_per_class):
            Image.fromarray(draw_leaf(condition, rng)).save(class_folder / f"{number:03}.jpg", quality=92)
