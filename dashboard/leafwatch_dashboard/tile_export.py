"""Labelled tiles and photos as class folders, in a zip that `leafwatch teach` reads."""

import csv
import io
import re
import sqlite3
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, tzinfo
from typing import IO

import msgspec
import numpy as np
from PIL import Image

from leafwatch.arrays import Rgb
from leafwatch.diagnosis.quality import picture_fault, shows_leaf
from leafwatch.diagnosis.reasons import Reason, because
from leafwatch.diagnosis.result import Box
from leafwatch.diagnosis.tiling import cut
from leafwatch.vision.scene import preprocess
from leafwatch_dashboard import leaf_checks, pictures
from leafwatch_dashboard.devices import all_devices
from leafwatch_dashboard.label_list import LABEL_LIST_FILE, LabelList
from leafwatch_dashboard.label_names import class_of
from leafwatch_dashboard.labels import TeachingExample


def folder_name(label: str) -> str:
    """A label comes from a device or a farmer, and must be neither a path nor a formula."""
    name = re.sub(r'[\\/:*?"<>|;\x00-\x1f]', "_", label).encode()[:200].decode(errors="ignore")
    return name.lstrip(". =+-@").rstrip(". ") or "unnamed"


def _pixels(jpeg: bytes) -> Rgb:
    return np.asarray(Image.open(io.BytesIO(jpeg)).convert("RGB"))


def _obstacle(tile: Rgb, is_healthy: bool) -> Reason | None:
    """Sky and soil are not healthy leaves. But a square that was tapped as sick may well be all brown or yellow."""
    scene = preprocess(tile)
    fault = picture_fault(scene)
    if is_healthy:
        return fault or (None if shows_leaf(scene) else because("no_leaf"))
    return None if fault and fault.code == "colour_cast" else fault


def left_out_squares(jpeg: bytes, boxes: Sequence[Box], is_healthy: bool) -> Counter[str]:
    """By the words for why."""
    rgb = _pixels(jpeg)
    return Counter(reason.words for box in boxes if (reason := _obstacle(cut(rgb, box), is_healthy)))


def write_tiles(
    database: sqlite3.Connection,
    examples: Sequence[TeachingExample],
    fields: Sequence[str],
    zone: tzinfo,
    file: IO[bytes],
) -> int:
    """Returns how many of the examples are too poor to use.

    They must be all that `fields` have, since `teach` drops whatever else it had from those.
    """
    unused = set(examples)
    groups, classes = io.StringIO(), [item for known in all_devices(database) for item in known.classes]
    table, contents = csv.writer(groups), LabelList(fields=list(fields))
    table.writerow(["path", "group"])
    with zipfile.ZipFile(file, "w") as zipped:
        for example in examples:
            day = f"{datetime.fromtimestamp(example.at, zone):%Y-%m-%d}_{example.field}"
            folder = folder_name(example.label)
            # A fixed camera shows the same leaves all day, but a person walks on.
            scene = day if example.boxes else f"{day}_{example.picture}"
            for ending, content in _files(database, example, class_of(example.label, classes).healthy):
                name = f"{day}_{example.picture}{ending}"
                unused.discard(example)
                zipped.writestr(f"{folder}/{name}", content)
                table.writerow([f"{folder}/{name}", scene])
                contents.field_of_file[name], contents.label_of_folder[folder] = example.field, example.label
        zipped.writestr("groups.csv", groups.getvalue().encode("utf-8-sig"))
        zipped.writestr(LABEL_LIST_FILE, msgspec.json.encode(contents))
    return len(unused)


def _files(database: sqlite3.Connection, example: TeachingExample, is_healthy: bool) -> Iterator[tuple[str, bytes]]:
    if example.boxes is None:
        check, jpeg = leaf_checks.find(database, example.picture), leaf_checks.picture(database, example.picture)
        if check and jpeg and not check.obstacle(is_healthy):
            yield ".jpg", jpeg
    elif jpeg := pictures.find(database, example.field, example.picture, "photo"):
        rgb = _pixels(jpeg)
        for box in msgspec.json.decode(example.boxes, type=list[Box]):
            if not _obstacle(cut(rgb, box), is_healthy):
                Image.fromarray(cut(rgb, box)).save(png := io.BytesIO(), "PNG", compress_level=3)
                yield f"_{box.x}_{box.y}.png", png.getvalue()
