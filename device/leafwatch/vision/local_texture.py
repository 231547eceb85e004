"""Describes the surroundings of each cell of a scene.

The description is the same however the leaf is turned. It is built on logarithms of colour, less the
leaf's mean, so that the strength and colour of the light drop out.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from leafwatch.arrays import Floats, Rgb
from leafwatch.vision.resize import shrink_by

_LOG = np.log(np.arange(256) + 12).astype(np.float32)
# Brightness, red against green, yellow against blue; scaled to vary about equally on leaves.
_OPPONENTS = np.array([[0.33, 0.5, 0.17], [2.5, -2.5, 0], [0.75, 0.75, -1.5]], dtype=np.float32)


def describe_cells(rgb: Rgb, cover: Floats) -> Floats:
    """One column for each cell of `cover`, the grid that gives each cell's share of leaf."""
    planes = [plane for maps in _maps(rgb, cover) for plane in cv2.split(_to_grid(maps, cover.shape))]
    return np.array(planes).reshape(len(planes), -1)


def _maps(rgb: Rgb, cover: Floats) -> Iterator[Floats]:
    grid = cover.shape
    # How much leaf lies around a cell tells the margin, and its teeth and lobes, from the middle.
    yield from (cover, cv2.blur(cover, (5, 5)), cv2.blur(cover, (15, 15)))

    grain = cv2.Laplacian(cv2.LUT(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), _LOG), -1, scale=0.25)
    yield from _strength_and_polarity(grain, grid)

    colour = cv2.transform(cv2.LUT(shrink_by(rgb, 2), _LOG), _OPPONENTS)
    cell_colour = _to_grid(colour, grid)
    weights = cover.ravel()
    yield cell_colour - weights @ cell_colour.reshape(-1, 3) / weights.sum()

    for octave in range(4):
        coarser = cv2.pyrDown(colour)
        spots = colour - cv2.pyrUp(coarser, dstsize=colour.shape[1::-1])
        if octave == 0:
            yield from _strength_and_polarity(spots, grid)
        else:
            yield 0.4 * np.arcsinh(spots / 0.03)
        if octave == 1:
            yield 0.5 * np.log(cv2.blur(np.abs(spots), (5, 5)) + 0.005)
        if octave <= 2:
            yield from _edges(colour, grid, finest=octave == 0)
        colour = coarser


def _strength_and_polarity(detail: Floats, grid: tuple[int, ...]) -> Iterator[Floats]:
    """For detail finer than a cell: how much there is, and whether it is specks of dark or of light."""
    strength = np.abs(detail)
    yield 0.5 * np.log(_to_grid(strength, grid) + 0.01)
    yield 0.25 * np.arcsinh(_to_grid(detail * strength, grid) / 0.001)


def _edges(colour: Floats, grid: tuple[int, ...], finest: bool) -> Iterator[Floats]:
    across, down = cv2.Sobel(colour, -1, 1, 0, scale=1 / 8), cv2.Sobel(colour, -1, 0, 1, scale=1 / 8)
    (x, red_x, yellow_x), (y, red_y, yellow_y) = cv2.split(across), cv2.split(down)
    tensor = cv2.merge([x * x - y * y, 2 * x * y, x * x + y * y])
    if finest:
        tensor = _to_grid(tensor, grid)
        # Whether the brighter side of an edge is also the redder or yellower one: a lesion, not a shadow.
        for colour_x, colour_y in ((red_x, red_y), (yellow_x, yellow_y)):
            yield 0.7 * np.arcsinh(_to_grid(x * colour_x + y * colour_y, grid) / (tensor[..., 2] + 1e-4))
    else:
        yield 0.5 * np.log(np.sqrt(across * across + down * down) + 0.01)
        brightness = cv2.extractChannel(colour, 0)
        xx, yy, xy = (cv2.Sobel(brightness, -1, *order) for order in ((2, 0), (0, 2), (1, 1)))
        yield 0.5 * np.log(np.sqrt((xx - yy) ** 2 + 4 * xy * xy) + 0.1)  # ridges, such as veins
    window = (3, 3) if finest else (7, 7)
    straight, diagonal, energy = cv2.split(_to_grid(cv2.GaussianBlur(tensor, window, 0), grid))
    yield np.sqrt(straight * straight + diagonal * diagonal) / (energy + 2e-5)  # stripes rather than spots
    yield 0.25 * np.log(energy + 1e-4)


def _to_grid(maps: Floats, grid: tuple[int, ...]) -> Floats:
    if maps.shape[:2] == grid:
        return maps
    return cv2.resize(maps, grid[::-1], interpolation=cv2.INTER_AREA if len(maps) > grid[0] else cv2.INTER_LINEAR)
