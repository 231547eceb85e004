"""What each superpixel adds to the leaf's means when shown and when hidden, from a few feature extractions."""

from dataclasses import replace

import cv2
import numpy as np

from leafwatch.arrays import Floats
from leafwatch.explanation.superpixels import Superpixels
from leafwatch.vision.extractor import Extractor
from leafwatch.vision.lesions import find_lesions
from leafwatch.vision.pooled import region_sums
from leafwatch.vision.resize import shrink_by
from leafwatch.vision.scene import CELL_PIXELS

_HEALED_SHARE = 0.3
# Each round splits the superpixels into this many sets, and paints out each set in turn. A backbone sees far, so it
# takes more rounds to tell whose paint changed what.
_ROUNDS, _ROUNDS_WITH_BACKBONE = (2, 2, 4), (2, 2, 2, 2, 4, 4)
# How much paint is expected to change a neighbour and a distant superpixel, against 1 for the painted one itself.
_NEAR_EFFECT, _FAR_EFFECT, _REACH = 0.3, 0.006, 1.2
_NOISE = 0.02


def contributions(extractor: Extractor, superpixels: Superpixels, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Hidden is mostly painted out, and partly like the leaf's unmarked tissue.

    Paint alone erases all texture, so plain leaf would count as much as a lesion; unmarked tissue alone would miss
    diseases that leave no lesion.
    """
    scene, weights = superpixels.scene, superpixels.cell_weights() / superpixels.scene.cell_weights.sum()
    lesion_cover = cv2.dilate(shrink_by(scene.lesions.mask.astype(np.float32), CELL_PIXELS), np.ones((3, 3)))
    unmarked = scene.cell_weights * (1.001 - lesion_cover.ravel()[scene.cells])
    sums = region_sums(extractor.cell_values(scene), np.vstack([weights, unmarked / unmarked.sum()]))
    shown, healed = sums[:-1], weights.sum(axis=1, keepdims=True) * sums[-1]

    rounds = _ROUNDS_WITH_BACKBONE if extractor.learnt.backbone else _ROUNDS
    sets = [chosen for count in rounds for chosen in np.array_split(rng.permutation(superpixels.count), count)]
    changes = []
    for chosen in sets:
        painted = superpixels.painted_out(chosen)
        version = replace(scene, original=painted, rgb=painted, lesions=find_lesions(painted, scene.leaf_mask))
        changes.append(region_sums(extractor.cell_values(version), weights) - shown)
    is_painted = np.array([np.isin(np.arange(superpixels.count), chosen) for chosen in sets], dtype=np.float32)
    effects = _apportion(is_painted, np.array(changes), _distances(superpixels, weights))
    return shown, _HEALED_SHARE * healed + (1 - _HEALED_SHARE) * (shown + effects)


def _distances(superpixels: Superpixels, weights: Floats) -> Floats:
    """Between the superpixels' centres, in superpixel widths."""
    scene = superpixels.scene
    places = np.column_stack(np.divmod(scene.cells, scene.cover.shape[1]))
    centres = weights @ places / weights.sum(axis=1, keepdims=True)
    return np.asarray(np.linalg.norm(centres[:, None] - centres, axis=2) / np.sqrt(len(places) / superpixels.count))


def _apportion(is_painted: Floats, changes: Floats, distances: Floats) -> Floats:
    """Each superpixel's effect on the whole leaf.

    There are fewer pictures than superpixels, so the change seen in each region is shared out by a ridge regression
    that expects it to come from the region's own paint and that of its neighbours.
    """
    priors = _NEAR_EFFECT * np.exp(-((distances / _REACH) ** 2)) + _FAR_EFFECT
    np.fill_diagonal(priors, 1)
    weighted = priors[:, :, None] * is_painted.T  # region, cause, picture
    shares = weighted @ np.linalg.inv(is_painted @ weighted + _NOISE * np.eye(len(is_painted)))
    return np.tensordot(shares.astype(np.float32), changes, axes=([2, 0], [0, 1]))
