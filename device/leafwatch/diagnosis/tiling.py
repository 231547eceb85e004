"""Cuts a frame into tiles."""

from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from leafwatch.diagnosis.result import Box
from leafwatch.errors import ConfigError

MIN_TILE_PIXELS = 64
MAX_TILES = 10_000
WHOLE_FRAME = (0.0, 0.0, 1.0, 1.0)


@dataclass(frozen=True)
class Tiling:
    tile_pixels: int
    region: tuple[float, float, float, float] = WHOLE_FRAME  # left, top, right, bottom, as fractions

    def __post_init__(self) -> None:
        if self.tile_pixels < MIN_TILE_PIXELS:
            raise ConfigError(f"A tile must be at least {MIN_TILE_PIXELS} pixels wide.")
        left, top, right, bottom = self.region
        if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
            raise ConfigError("The region must be [left, top, right, bottom], as fractions of the frame from 0 to 1.")

    def boxes(self, height: int, width: int) -> list[Box]:
        """Tiles are stretched or squeezed a little, so that they cover the region with no strip left over."""
        left, top, right, bottom = self.region
        rows, columns = self._spans(top, bottom, height), self._spans(left, right, width)
        if len(rows) * len(columns) > MAX_TILES:
            raise ConfigError(
                f"Tiles of {self.tile_pixels} pixels make over {MAX_TILES} of a {width} x {height} frame."
            )
        return [Box(x, y, x_end - x, y_end - y) for (y, y_end), (x, x_end) in product(rows, columns)]

    def _spans(self, start_share: float, end_share: float, pixels: int) -> list[tuple[int, int]]:
        start = min(round(start_share * pixels), pixels - 1)
        end = max(round(end_share * pixels), start + 1)
        count = max(1, round((end - start) / self.tile_pixels))
        return list(pairwise(np.linspace(start, end, count + 1).round().astype(int).tolist()))
