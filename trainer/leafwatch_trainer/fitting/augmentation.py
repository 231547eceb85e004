"""Copies of a training photo as another day, distance or lens would have shown it."""

import cv2
import numpy as np

from leafwatch.arrays import Floats, Rgb
from leafwatch.cameras.compression import recompress
from leafwatch.vision.scene import preprocess

# Yellowing, rust, dead brown, black, mildew and straw.
_BLEMISH_COLOURS = ((205, 190, 60), (190, 115, 40), (115, 80, 45), (50, 40, 30), (205, 205, 190), (190, 165, 110))


def relight(rgb: Rgb, rng: np.random.Generator) -> Rgb:
    gains = rng.uniform(0.83, 1.17, 3) * rng.uniform(0.65, 1.3)
    levels = np.clip(np.arange(256)[:, None] / 255 * gains, 0, 1) ** np.exp(rng.uniform(-0.22, 0.22))
    return cv2.LUT(rgb, np.rint(255 * levels).astype(np.uint8)[None])


def zoom(rgb: Rgb, factor: float, rng: np.random.Generator) -> Rgb:
    """A part of the photo, more often from its middle, where the subject is."""
    height, width = (max(1, round(side / factor)) for side in rgb.shape[:2])
    top, left = (round(rng.beta(2, 2) * spare) for spare in (rgb.shape[0] - height, rgb.shape[1] - width))
    return rgb[top : top + height, left : left + width]


def shrink(rgb: Rgb, factor: float) -> Rgb:
    height, width = (max(1, round(side / factor)) for side in rgb.shape[:2])
    return cv2.resize(rgb, (width, height), interpolation=cv2.INTER_AREA)


def splice(rgb: Rgb, neighbour: Rgb, rng: np.random.Generator) -> Rgb:
    """The photo with up to half of it covered by another, as a tile cuts through a canopy."""
    height, width = rgb.shape[:2]
    if (neighbour.shape[0] > neighbour.shape[1]) != (height > width):
        neighbour = np.ascontiguousarray(np.rot90(neighbour))
    neighbour = cv2.resize(neighbour, (width, height), interpolation=cv2.INTER_AREA)
    rows, columns = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    angle = rng.uniform(0, 2 * np.pi)
    covered = rows * np.sin(angle) + columns * np.cos(angle) > rng.uniform(0, 0.5)
    return np.where(covered[..., None], neighbour, rgb)


def blemish(rgb: Rgb, rng: np.random.Generator) -> Rgb:
    """A healthy photo with spots, blotches or streaks of no real disease.

    Trained as "no answer", these make `healthy` mean unmarked leaves, not just the healthy photos' scenery.
    """
    scene = preprocess(rgb)
    shape = scene.leaf_mask.shape
    grain = np.exp(rng.uniform(np.log(2), np.log(14)))
    pattern = noise(shape, grain, grain * rng.choice([1, 1, 5]), rng) + 0.3 * noise(shape, 1.2, 1.2, rng)
    pattern += 0.7 * noise(shape, 25, 25, rng)  # disease comes in patches
    edge = np.quantile(pattern[scene.leaf_mask] if scene.leaf_mask.any() else pattern, 1 - rng.uniform(0.05, 0.4))
    gray = cv2.cvtColor(scene.rgb, cv2.COLOR_RGB2GRAY) + np.float32(20)
    shading = np.sqrt(gray / np.median(gray[scene.leaf_mask] if scene.leaf_mask.any() else gray))[..., None]
    picture = scene.rgb.astype(np.float32)
    halo = (_BLEMISH_COLOURS[0], edge - 0.6, rng.choice([0, 0.5]))
    core = (_BLEMISH_COLOURS[rng.integers(len(_BLEMISH_COLOURS))], edge - 0.1, rng.uniform(0.7, 1))
    for colour, start, opacity in (halo, core):
        paint = (opacity * np.clip((pattern - start) / 0.35, 0, 1) * scene.leaf_mask)[..., None]
        picture += paint * ((colour + rng.normal(0, 10, 3)) * shading - picture)
    painted = np.clip(picture, 0, 255).astype(np.uint8)
    return cv2.resize(painted, rgb.shape[1::-1], interpolation=cv2.INTER_AREA)


def noise(shape: tuple[int, ...], width: float, height: float, rng: np.random.Generator) -> Floats:
    coarse = rng.standard_normal((2 + int(shape[0] / height / 2), 2 + int(shape[1] / width / 2)), dtype=np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def augment(rgb: Rgb, rng: np.random.Generator, may_zoom: bool = True) -> Rgb:
    rgb = np.rot90(rgb[:, :: rng.choice([-1, 1])], int(rng.integers(4)))
    if may_zoom and rng.random() < 0.4:
        rgb = zoom(rgb, rng.uniform(1, 2.2), rng)
    rgb = relight(np.ascontiguousarray(rgb), rng)
    softening = rng.random()
    if softening < 0.5:
        rgb = cv2.GaussianBlur(rgb, (0, 0), rng.uniform(0.3, 1.3))
    elif softening < 0.75:
        rgb = shrink(rgb, rng.uniform(1.2, 2.5))
    return recompress(rgb, int(rng.integers(65, 98)))
