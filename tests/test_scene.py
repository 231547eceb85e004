import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from benchmarks import masks
from leafwatch.vision.pooled import features_from_means, region_sums
from leafwatch.vision.scene import preprocess

GREEN, BROWN = (70, 130, 55), (120, 80, 40)
BACKGROUNDS = {"bench": (160, 155, 165), "black": (3, 3, 3), "dark soil": (75, 58, 45), "red soil": (150, 95, 65)}


def textured(colour, seed=0):
    grain = cv2.resize(np.random.default_rng(seed).uniform(0.8, 1.2, (64, 64)), (256, 256))
    return np.clip(grain[..., None] * colour, 0, 255).astype(np.uint8)


def ellipse(centre, axes, angle=0):
    return cv2.ellipse(np.zeros((256, 256), np.uint8), centre, axes, angle, 0, 360, 1, -1) > 0


def paint(picture, mask, colour):
    return np.where(mask[..., None], textured(colour, seed=1), picture)


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()


@pytest.mark.parametrize("background", BACKGROUNDS)
def test_a_leaf_and_its_lesion_are_found_on_any_background(background):
    leaf, lesion = ellipse((128, 128), (105, 65), 30), ellipse((120, 120), (30, 22))
    scene = preprocess(paint(paint(textured(BACKGROUNDS[background]), leaf, GREEN), lesion, BROWN))
    assert overlap(scene.leaf_mask, leaf) > 0.95
    assert overlap(scene.lesions.mask, lesion) > 0.85
    assert scene.lesions.share == pytest.approx(lesion.sum() / leaf.sum(), abs=0.015)


def test_foliage_that_fills_the_frame_is_all_leaf():
    scene = preprocess(paint(textured(GREEN), ellipse((90, 128), (140, 50), 70), (120, 170, 70)))
    assert scene.leaf_mask.mean() > 0.99
    assert scene.lesions.share < 0.01


def test_soil_between_crossing_leaves_is_not_lesion():
    blades = np.zeros((256, 256), bool)
    blades[50:90] = blades[160:200] = blades[:, 50:90] = blades[:, 160:200] = True
    scene = preprocess(paint(textured(BACKGROUNDS["dark soil"]), blades, GREEN))
    assert overlap(scene.leaf_mask, blades) > 0.93
    assert scene.lesions.share < 0.01


def test_a_mostly_dead_leaf_has_a_high_severity():
    leaf, dead = ellipse((128, 128), (110, 80)), ellipse((128, 128), (95, 65))
    scene = preprocess(paint(paint(textured(BACKGROUNDS["bench"]), leaf, GREEN), dead, BROWN))
    assert scene.lesions.share == pytest.approx(dead.sum() / leaf.sum(), abs=0.06)


def test_mask_and_severity_on_real_leaves(real_photos):
    assert masks.leaf_mask_iou(real_photos) >= 0.95
    assert masks.severity_error(masks.coffee_leaves(real_photos)[1::2]) <= 1.5


def test_turning_a_leaf_hardly_changes_its_features(model, rusty_leaf):
    upright, turned = (model.features(preprocess(rgb)) for rgb in (rusty_leaf, np.rot90(rusty_leaf).copy()))
    assert np.linalg.norm(upright - turned) < 0.08 * np.linalg.norm(upright)


def test_the_features_of_a_leaf_follow_from_sums_over_its_parts(model, rusty_leaf):
    scene = preprocess(rusty_leaf)
    part_of_cell = np.random.default_rng(0).integers(5, size=len(scene.cells))
    weights = (part_of_cell == np.arange(5)[:, None]) * scene.cell_weights
    sums = region_sums(model.extractor.cell_values(scene), weights)
    np.testing.assert_allclose(features_from_means(sums.sum(axis=0) / weights.sum()), model.features(scene), atol=1e-4)


@pytest.mark.filterwarnings("error")
@given(arrays(np.uint8, st.tuples(st.integers(1, 40), st.integers(1, 40), st.just(3))))
def test_any_picture_gives_finite_features(model, rgb):
    scene = preprocess(rgb)
    assert np.isfinite(model.features(scene)).all()
    assert np.isfinite(scene.global_descriptor()).all()
    assert 0 <= scene.lesions.share <= 1
