"""Means and spreads that the ELM and the novelty model share."""

import numpy as np

from leafwatch.arrays import Floats, Ints

# The label of a picture that must get no answer.
NO_CLASS = -1


def feature_scale(features: Floats) -> Floats:
    """Standard deviations, with a floor that keeps a nearly constant feature from being blown up."""
    deviations = features.std(axis=0)
    return np.asarray(deviations + 0.1 * deviations.mean() + 1e-6)


def one_hot(labels: Ints, class_count: int) -> Floats:
    """A row of zeros stands for NO_CLASS."""
    return np.asarray(labels[:, None] == np.arange(class_count), dtype=np.float32)


def class_means(features: Floats, labels: Ints, class_count: int) -> Floats:
    members = one_hot(labels, class_count)
    return np.asarray(members.T @ features / np.maximum(members.sum(axis=0), 1)[:, None])


def within_class_covariance(features: Floats, labels: Ints, class_count: int) -> Floats:
    offsets, means = features[labels != NO_CLASS], class_means(features, labels, class_count)
    for label, mean in enumerate(means):
        offsets[labels[labels != NO_CLASS] == label] -= mean
    return np.asarray(offsets.T @ offsets / len(offsets), dtype=np.float64)


def within_class_whitening(features: Floats, labels: Ints, class_count: int, floor: float) -> Floats:
    """Damps the directions in which one class varies, such as light and zoom. A higher floor damps them less."""
    variances, axes = np.linalg.eigh(within_class_covariance(features, labels, class_count))
    return np.asarray(axes / np.sqrt(variances + floor * variances.mean() + 1e-9))


def main_components(centred: Floats, whitening: Floats, dimensions: int, reach: float) -> Floats:
    """The projection onto those of the whitened features. `reach` is a projected row's mean squared length."""
    variances, axes = np.linalg.eigh(whitening.T @ (centred.T @ centred / len(centred)) @ whitening)
    return np.asarray(whitening @ axes[:, -dimensions:] * np.sqrt(reach / (variances[-dimensions:].sum() + 1e-9)))


def half_precision(matrix: Floats) -> Floats:
    """Rounds before the fit goes on, so that storing the matrix in half the space changes nothing."""
    return matrix.astype(np.float16).astype(np.float32)
