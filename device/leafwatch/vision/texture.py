"""Texture descriptors of a grey picture."""

import cv2
import numpy as np

from leafwatch.arrays import Floats, Gray, Mask

_DIAGONAL = np.sqrt(0.5)
# (rows, columns), counter-clockwise from the right, as in scikit-image.
_NEIGHBOURS = ((0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1))


def _pairs(gray: Gray, rows: int, columns: int) -> tuple[Gray, Gray]:
    """Every pixel that has a partner at this offset, and those partners."""
    height, width = gray.shape
    first = gray[max(-rows, 0) : height - max(rows, 0), max(-columns, 0) : width - max(columns, 0)]
    second = gray[max(rows, 0) : height - max(-rows, 0), max(columns, 0) : width - max(-columns, 0)]
    return first, second


def gray_level_differences(gray: Gray, mask: Mask, spacing: int) -> list[tuple[Gray, Mask]]:
    """GLDM: for each of I-LDD's four directions, the absolute differences and where both pixels are in the mask."""
    offsets = ((spacing, 0), (spacing, -spacing), (0, spacing), (-spacing, -spacing))
    return [(cv2.absdiff(*_pairs(gray, *offset)), np.logical_and(*_pairs(mask, *offset))) for offset in offsets]


def local_binary_pattern(gray: Gray) -> Gray:
    """Eight neighbours on a circle of radius 1, with black beyond the edge."""
    height, width = gray.shape
    padded = np.pad(gray, 1).astype(np.float32)

    def rise(rows: int, columns: int) -> Floats:
        return padded[1 + rows : 1 + rows + height, 1 + columns : 1 + columns + width] - padded[1:-1, 1:-1]

    rises = {offset: rise(*offset) for offset in _NEIGHBOURS}
    codes = np.zeros(gray.shape, dtype=np.uint8)
    for bit, (rows, columns) in enumerate(_NEIGHBOURS):
        sample = rises[rows, columns]
        if rows and columns:  # interpolating differences keeps a flat area at exactly zero
            sample = sample + np.float32((1 - _DIAGONAL) / _DIAGONAL) * (rises[rows, 0] + rises[0, columns])
        codes += (sample >= 0).view(np.uint8) * np.uint8(1 << bit)
    return codes


def haralick(gray: Gray, distance: int) -> Floats:
    """Contrast, correlation, uniformity (angular second moment) and homogeneity, averaged over four angles."""
    diagonal = round(distance * _DIAGONAL)
    offsets = ((0, distance), (diagonal, diagonal), (distance, 0), (diagonal, -diagonal))
    values = []
    for rows, columns in offsets:
        first, second = _pairs(gray, rows, columns)
        counts = np.bincount((first.astype(np.uint16) * 256 + second).ravel(), minlength=256 * 256)
        symmetric = counts.reshape(256, 256) + counts.reshape(256, 256).T
        i, j = np.nonzero(symmetric)
        shares = symmetric[i, j] / (2 * first.size)
        mean = shares @ i
        variance = shares @ (i - mean) ** 2
        correlation = shares @ ((i - mean) * (j - mean)) / variance if variance > 1e-12 else 1.0
        values.append([shares @ (i - j) ** 2, correlation, shares @ shares, shares @ (1 / (1 + (i - j) ** 2))])
    return np.asarray(np.array(values).mean(axis=0))
