"""The feature blocks of the two papers. Each takes a segmented photo and returns a flat vector."""

import cv2
import numpy as np

from leafwatch.arrays import Floats, Gray
from leafwatch.vision import texture
from leafwatch.vision.segmentation import Segmented
from leafwatch.vision.statistics import statistics, statistics_of_bytes


def _hu_moments(gray: Gray) -> Floats:
    return cv2.HuMoments(cv2.moments(gray)).ravel()


def image_statistics(photo: Segmented) -> Floats:
    return statistics_of_bytes(photo.rgb, photo.mask)


def gldm_statistics(photo: Segmented, spacing: int) -> Floats:
    differences = texture.gray_level_differences(photo.gray, photo.mask, spacing)
    return np.concatenate([statistics_of_bytes(difference, inside) for difference, inside in differences])


def lbp_statistics(photo: Segmented) -> Floats:
    return statistics_of_bytes(texture.local_binary_pattern(photo.gray), photo.mask)


def colour_histogram_statistics(photo: Segmented, bins: int) -> Floats:
    """Of the joint RGB histogram of the leaf's pixels, as shares."""
    leaf = photo.mask.view(np.uint8)
    counts = cv2.calcHist([photo.rgb], [0, 1, 2], leaf, [bins] * 3, [0, 256] * 3).astype(np.float64)
    return statistics(counts / max(counts.sum(), 1))


def hu_statistics(photo: Segmented) -> Floats:
    """Of the moments' orders of magnitude, since the first moment would drown the other six."""
    return statistics(-np.log10(np.abs(_hu_moments(photo.gray)) + 1e-30))


def fft_statistics(photo: Segmented) -> Floats:
    """Of the logarithm of the magnitude spectrum."""
    spectrum = cv2.dft(photo.gray.astype(np.float64), flags=cv2.DFT_COMPLEX_OUTPUT)
    return statistics(np.log(1 + np.abs(spectrum.view(np.complex128))))


def dwt_statistics(photo: Segmented, wavelet: str) -> Floats:
    """Of the four sub-bands at each of two levels."""
    import pywt  # only this block needs it, and a device's memory is scarce

    approximation, bands = photo.gray.astype(np.float64), []
    for _ in range(2):
        approximation, details = pywt.dwt2(approximation, wavelet)
        bands += [approximation, *details]
    return np.concatenate([statistics(band) for band in bands])


def hu_moments(photo: Segmented) -> Floats:
    """Signed orders of magnitude: the forest runs in float32 and cannot split values as small as 1e-20."""
    return np.arcsinh(_hu_moments(photo.gray) / 1e-25)


def hsv_histogram(photo: Segmented, bins: int) -> Floats:
    """The joint histogram of hue, saturation and value, as shares."""
    hsv = cv2.cvtColor(photo.rgb, cv2.COLOR_RGB2HSV)
    counts = cv2.calcHist([hsv], [0, 1, 2], None, [bins] * 3, [0, 180, 0, 256, 0, 256])
    return counts.ravel() / photo.gray.size


def haralick(photo: Segmented, distance: int) -> Floats:
    return texture.haralick(photo.gray, distance)
