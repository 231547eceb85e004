"""Draws a frame with its leaf mask, its tiles and their sharpness."""

from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from leafwatch.arrays import Rgb
from leafwatch.diagnosis.aiming import TileView
from leafwatch.diagnosis.diagnoser import cut


def draw_aiming_picture(rgb: Rgb, tiles: Sequence[TileView]) -> Image.Image:
    """Whatever is not leaf, or lies outside the region, is dimmed."""
    view = cv2.convertScaleAbs(rgb, alpha=0.35)
    for tile in tiles:
        leaves = cv2.resize(tile.leaf_mask.astype(np.uint8), (tile.box.width, tile.box.height)).astype(bool)
        cut(view, tile.box)[leaves] = cut(rgb, tile.box)[leaves]
    picture = Image.fromarray(view)
    pen = ImageDraw.Draw(picture)
    for tile in tiles:
        box = tile.box
        pen.rectangle((box.x, box.y, box.x + box.width - 1, box.y + box.height - 1), outline="white")
        caption = f"{tile.finding.status.replace('_', ' ')}\nsharp {tile.sharpness:.1f}"
        font = ImageFont.load_default(max(10, min(box.width, box.height) // 9))
        pen.text((box.x + 6, box.y + 4), caption, fill="white", font=font, stroke_width=2, stroke_fill="black")
    return picture
