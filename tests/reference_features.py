"""I-LDD's 238 features written the plain way, with scikit-image and SciPy."""

import numpy as np
import pywt
from scipy import fft, stats
from skimage import feature, measure


def statistics(values):
    values = np.asarray(values, dtype=float).ravel()
    flat = np.ptp(values) <= 1e-6
    shares = np.ones(1) if flat else np.histogram(values, 256)[0] / values.size
    return [
        np.count_nonzero(np.abs(values) > 1e-6),
        np.mean(values),
        np.std(values),
        0 if flat else stats.skew(values),
        0 if flat else stats.kurtosis(values),
        np.sum(values**2),
        stats.entropy(shares, base=2),
        np.max(values),
        np.min(values),
        np.mean(np.abs(values - np.mean(values))),
        np.median(values),
        np.ptp(values),
        np.sqrt(np.mean(values**2)),
        np.sum(shares**2),
    ]


def hu_moments(gray):
    # scikit-image's first axis is OpenCV's y; transposing gives the seventh moment the same sign.
    return measure.moments_hu(measure.moments_normalized(measure.moments_central(gray.T.astype(float))))


def gldm(gray, mask, spacing):
    padded, padded_mask = np.pad(gray.astype(int), spacing), np.pad(mask, spacing)
    for rows, columns in ((1, 0), (1, -1), (0, 1), (-1, -1)):
        shift = (-rows * spacing, -columns * spacing)
        both_inside = padded_mask & np.roll(padded_mask, shift, (0, 1))
        yield np.abs(padded - np.roll(padded, shift, (0, 1)))[both_inside]


def ildd_features(rgb, gray, mask):
    colours = np.histogramdd(rgb[mask], bins=16, range=[(0, 256)] * 3)[0]
    first_level, first_details = pywt.dwt2(gray.astype(float), "db4")
    second_level, second_details = pywt.dwt2(first_level, "db4")
    sources = [
        rgb[mask],
        *gldm(gray, mask, 4),
        feature.local_binary_pattern(gray, 8, 1)[mask],
        colours / colours.sum(),
        -np.log10(np.abs(hu_moments(gray)) + 1e-30),
        np.log1p(np.abs(fft.fft2(gray))),
        first_level,
        *first_details,
        second_level,
        *second_details,
    ]
    return np.concatenate([statistics(source) for source in sources])
