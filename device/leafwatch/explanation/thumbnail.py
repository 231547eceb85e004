"""Draws the small JPEG that a farmer sees."""

import io
import unicodedata
from typing import TypeAlias

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from leafwatch.arrays import Mask, Rgb
from leafwatch.diagnosis.result import HEALTHY, UNKNOWN_CAUSE, Box, Diagnosis
from leafwatch.wording import STILL_LEARNING, cause_words, doubt_of, label_pairs

Caption: TypeAlias = list[tuple[str, int]]  # lines, each with its size

MAX_BYTES, MAX_VIEW_BYTES = 30_000, 150_000
_VIEW_PIXELS = 1280
_WIDTH = 400
_MAX_HEIGHT = 400
_MAP_HEIGHT = 150
_LINE_HEIGHT = 27
_QUALITIES = (85, 75, 65, 55, 45, 35, 25, 15, 8, 1)
_STATUS_WORDS = {"unsure": "Unsure", "no_leaf": "No leaf in view", "poor_image": "Poor picture"}
_BLACK, _WHITE = (0, 0, 0), (255, 255, 255)


def draw_thumbnail(
    diagnosis: Diagnosis,
    picture: Rgb,
    marked: Mask | None = None,
    frame: tuple[Rgb, Box] | None = None,
    comment: str = "",
    caption: Caption | None = None,
) -> bytes:
    """`frame` is the whole frame and the tile in it that `picture` shows.

    Marks differ from their surroundings in brightness alone, so they need no colour vision.
    """
    view = _fit(picture, _MAX_HEIGHT - (_MAP_HEIGHT // 2 if frame else 0))
    panels = [view if marked is None else _mark(view, marked)]
    if frame:
        panels.append(_locate(*frame, diagnosis))
    panels.append(_lettering(caption or _caption(diagnosis, has_marks=marked is not None and bool(marked.any()))))
    return _encode(np.vstack([_centre(panel) for panel in panels]), comment, MAX_BYTES)


def draw_view(rgb: Rgb) -> bytes:
    """The whole frame, large enough to compare one spot from day to day."""
    scale = min(1, _VIEW_PIXELS / max(rgb.shape[:2]))
    size = [max(1, round(side * scale)) for side in rgb.shape[1::-1]]
    return _encode(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), "", MAX_VIEW_BYTES)


def spot_caption(label: str) -> Caption:
    heading = cause_words(label, ()) if label == UNKNOWN_CAUSE else _spoken(label) or "Symptoms"
    return [(heading, 22), ("Seen here again and again", 18)]


def _fit(rgb: Rgb, max_height: int) -> Rgb:
    scale = min(_WIDTH / rgb.shape[1], max_height / rgb.shape[0])
    size = (max(1, round(rgb.shape[1] * scale)), max(1, round(rgb.shape[0] * scale)))
    return cv2.resize(rgb, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def _centre(panel: Rgb) -> Rgb:
    spare = _WIDTH - panel.shape[1]
    return np.pad(panel, ((0, 0), (spare // 2, spare - spare // 2), (0, 0)))


def _mark(view: Rgb, marked: Mask) -> Rgb:
    if not marked.any():
        return view
    inside = cv2.GaussianBlur(cv2.resize(marked.astype(np.float32), view.shape[1::-1]), (0, 0), 3) > 0.4
    view = np.where(inside[..., None], view, cv2.convertScaleAbs(view, alpha=0.65))
    outlines = cv2.findContours(inside.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    for colour, thickness in ((_BLACK, 4), (_WHITE, 2)):
        cv2.drawContours(view, outlines, -1, colour, thickness, cv2.LINE_AA)
    return view


def _locate(rgb: Rgb, shown: Box, diagnosis: Diagnosis) -> Rgb:
    """The frame, with thin boxes on its sick tiles and a thick one on the tile shown above it."""
    small = _fit(rgb, _MAP_HEIGHT)
    scale = small.shape[1] / rgb.shape[1]
    view = cv2.convertScaleAbs(small, alpha=0.65)
    boxes: list[tuple[Box, int]] = [(tile, 1) for tile in diagnosis.tiles.sick] if diagnosis.tiles else []
    for box, thickness in [*boxes, (shown, 3)]:
        left, top, right, bottom = (
            round(scale * edge) for edge in (box.x, box.y, box.x + box.width, box.y + box.height)
        )
        view[top:bottom, left:right] = small[top:bottom, left:right]
        for colour, width in ((_BLACK, thickness + 2), (_WHITE, thickness)):
            cv2.rectangle(view, (left, top), (right - 1, bottom - 1), colour, width)
    return np.pad(view, ((6, 0), (0, 0), (0, 0)))


def _caption(diagnosis: Diagnosis, has_marks: bool) -> Caption:
    if diagnosis.label is None:
        lines = [(_STATUS_WORDS[diagnosis.status], 22)]
        if diagnosis.status == "unsure" and (doubt := doubt_of(diagnosis.reason_code)) != STILL_LEARNING:
            lines.append((doubt.headline, 18))
    else:
        # Rounding must not turn 99.6 % into certainty.
        detail = f"{min(99, round(100 * (diagnosis.confidence or 0)))}% sure"
        detail += " of symptoms" if diagnosis.label == UNKNOWN_CAUSE else ""
        if diagnosis.tiles and diagnosis.status == "diseased":
            detail += f", {len(diagnosis.tiles.sick)} of {diagnosis.tiles.with_leaf} tiles sick"
        lines = [(_spoken(diagnosis.label) or diagnosis.status.capitalize(), 22)]
        if diagnosis.label == HEALTHY:
            lines = [("Healthy", 22)]
        elif diagnosis.label == UNKNOWN_CAUSE:
            headline, _, hint = cause_words(diagnosis.label, label_pairs(diagnosis.candidates)).partition(". ")
            lines = [(headline, 22), *([(_spoken(hint), 18)] if _spoken(hint) else [])]
        marks = ["Evidence outlined"] if has_marks else []
        is_long = diagnosis.label == UNKNOWN_CAUSE and diagnosis.tiles
        lines += [(line, 18) for line in ([detail, *marks] if is_long else [". ".join([detail, *marks])])]
    return lines


def _lettering(lines: Caption) -> Rgb:
    bar = Image.new("RGB", (_WIDTH, 8 + _LINE_HEIGHT * len(lines)))
    for row, (text, size) in enumerate(lines):
        while (font := ImageFont.load_default(size)).getlength(text) > _WIDTH - 16:
            size, text = (size - 1, text) if size > 17 else (size, text[:-4] + "...")
        ImageDraw.Draw(bar).text((8, 5 + row * _LINE_HEIGHT), text, fill=_WHITE, font=font)
    return np.asarray(bar)


def _spoken(label: str) -> str:
    """The label as words, or nothing if the built-in font lacks its letters."""
    letters = "".join(item for item in unicodedata.normalize("NFKD", label) if not unicodedata.combining(item))
    words = " ".join(letters.replace("___", ": ").replace("_", " ").split())
    return words if words.isascii() else ""


def _encode(rgb: Rgb, comment: str, max_bytes: int) -> bytes:
    """Made from bare pixels, so it holds none of the camera's metadata."""
    for quality in _QUALITIES:
        jpeg = io.BytesIO()
        Image.fromarray(rgb).save(jpeg, "JPEG", quality=quality, optimize=True, comment=comment)
        if jpeg.tell() <= max_bytes:
            break
    return jpeg.getvalue()
