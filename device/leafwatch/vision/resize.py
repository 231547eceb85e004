"""Changes a picture's size."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from leafwatch.arrays import Rgb


def resize_square(rgb: Rgb, size: int) -> Rgb:
    return cv2.resize(rgb, (size, size), interpolation=cv2.INTER_AREA)


def resize_keeping_shape(rgb: Rgb, size: int) -> Rgb:
    """To about size x size pixels in all. Only a strip longer than six times its width is squeezed."""
    stretch = np.clip(np.sqrt(rgb.shape[1] / rgb.shape[0]), 0.4, 2.5)
    width, height = (16 * round(side / 16) for side in (size * stretch, size / stretch))
    shrinks = rgb.shape[0] * rgb.shape[1] >= width * height
    return cv2.resize(rgb, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def shrink_by(picture: NDArray[Any], factor: int) -> NDArray[Any]:
    height, width = picture.shape[:2]
    return cv2.resize(picture, (width // factor, height // factor), interpolation=cv2.INTER_AREA)
