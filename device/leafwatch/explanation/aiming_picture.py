"""Draws a frame with its leaf mask, its tiles and their sharpness."""

from collections.abc import Mapping

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from leafwatch.arrays import Rgb
from leafwatch.diagnosis.result import Box
from leafwatch.diagnosis.tiling import cut
from leafwatch.diagnosis.verdict import TileView


def draw_aiming_picture(rgb: Rgb, tiles: Mapping[Box, TileView]) -> Image.Image:
    """Whatever is not leaf, or lies outside the region, is dimmed."""
    view = cv2.convertScaleAbs(rgb, alpha=0.35)
    for box, tile in tiles.items():
        leaves = cv2.resize(tile.leaf_mask.astype(np.uint8), (box.width, box.height)).astype(bool)
        cut(view, box)[leaves] = cut(rgb, box)[leaves]
    picture = Image.fromarray(view)
    pen = ImageDraw.Draw(picture)
    for box, tile in tiles.items():
        pen.rectangle((box.x, box.y, box.x + box.width - 1, box.y + box.height - 1), outline="white")
        caption = f"{tile.words}\nsharp {tile.sharpness:.1f}"
        font = ImageFont.load_default(max(10, min(box.width, box.height) // 9))
        pen.text((box.x + 6, box.y + 4), caption, fill="white", font=font, stroke_width=2, stroke_fill="black")
    return picture
