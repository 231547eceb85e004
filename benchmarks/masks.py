"""The leaf mask and the severity, against published masks."""

from pathlib import Path

import cv2
import numpy as np

from leafwatch.arrays import Gray
from leafwatch.vision.photos import find_photos, read_photo
from leafwatch.vision.scene import preprocess

LESION = 255


def leaf_mask_iou(data: Path) -> float:
    photos = {(path.parent.name, path.stem): path for path in find_photos(data / "plantvillage/test")}
    overlaps = []
    for path in find_photos(data / "plantvillage/leaf-masks"):
        truth = read_photo(path)[..., 0] > 127
        found = preprocess(read_photo(photos[path.parent.name, path.stem])).leaf_mask
        overlaps.append((truth & found).sum() / (truth | found).sum())
    return float(np.mean(overlaps))


def coffee_leaves(data: Path) -> list[Path]:
    """The lesion rule was tuned on the even places of this list."""
    return find_photos(data / "coffee-lesions/images")


def coffee_mask(photo: Path, shape: tuple[int, ...] | None = None) -> Gray:
    mask = read_photo(photo.parents[1] / "masks" / f"{photo.stem}.png")[..., 0]
    return mask if shape is None else cv2.resize(mask, shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def lesion_share(photo: Path) -> float:
    mask = coffee_mask(photo)
    return float((mask == LESION).sum() / (mask > 0).sum())


def severity_error(photos: list[Path]) -> float:
    """The mean absolute error, in percentage points."""
    truths = [lesion_share(photo) for photo in photos]
    return 100 * float(
        np.abs(np.subtract([preprocess(read_photo(path)).lesions.share for path in photos], truths)).mean()
    )
