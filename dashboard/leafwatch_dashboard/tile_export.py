"""Reviewed tiles as class folders, in a zip that `leafwatch teach` reads."""

import csv
import io
import re
import sqlite3
import zipfile
from datetime import datetime, tzinfo
from typing import IO

import msgspec
import numpy as np
from PIL import Image

from leafwatch.diagnosis.quality import picture_fault, shows_leaf
from leafwatch.diagnosis.result import Box
from leafwatch.diagnosis.tiling import cut
from leafwatch.vision.scene import survey

_LABELLED = """
    SELECT reviews.device, reviews.diagnosis, label, boxes, at, jpeg FROM reviews
    JOIN diagnoses ON diagnoses.device = reviews.device AND diagnoses.id = reviews.diagnosis
    JOIN pictures ON pictures.device = reviews.device AND pictures.diagnosis = reviews.diagnosis AND kind = 'photo'
    WHERE stage = 'labelled' AND (?1 IS NULL OR reviews.device = ?1)"""


def folder_name(label: str) -> str:
    """A label comes from a device or a farmer, and must be neither a path nor a formula."""
    name = re.sub(r'[\\/:*?"<>|;\x00-\x1f]', "_", label).encode()[:200].decode(errors="ignore")
    return name.lstrip(". =+-@").rstrip(". ") or "unnamed"


def write_tiles(database: sqlite3.Connection, device: str | None, zone: tzinfo, file: IO[bytes]) -> None:
    groups = io.StringIO()
    table = csv.writer(groups)
    table.writerow(["path", "group"])
    with zipfile.ZipFile(file, "w") as zipped:
        for row in database.execute(_LABELLED, (device,)):
            rgb = np.asarray(Image.open(io.BytesIO(row["jpeg"])).convert("RGB"))
            group = f"{datetime.fromtimestamp(row['at'], zone):%Y-%m-%d}_{row['device']}"
            for box in msgspec.json.decode(row["boxes"], type=list[Box]):
                scene = survey(cut(rgb, box))
                if shows_leaf(scene) and not picture_fault(scene):  # sky and soil are neither healthy nor sick
                    path = f"{folder_name(row['label'])}/{group}_{row['diagnosis']}_{box.x}_{box.y}.png"
                    Image.fromarray(cut(rgb, box)).save(png := io.BytesIO(), "PNG", compress_level=3)
                    zipped.writestr(path, png.getvalue())
                    table.writerow([path, group])
        zipped.writestr("groups.csv", groups.getvalue().encode("utf-8-sig"))
