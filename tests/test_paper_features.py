import cv2
import numpy as np
import pytest
import skfuzzy
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage
from skimage import color, feature
from sklearn.cluster import KMeans

import reference_features as reference
from leafwatch.vision import paper_features, texture
from leafwatch.vision.fuzzy import cluster_intensities
from leafwatch.vision.recipes import ILDD, WHEAT_RF, extract_paper_features
from leafwatch.vision.resize import resize_square
from leafwatch.vision.segmentation import (
    fill_holes,
    kmeans_leaf_mask,
    segment_fuzzy_intensity,
    segment_kmeans_leaf,
)
from leafwatch.vision.statistics import statistics, statistics_of_bytes

small_shapes = st.tuples(st.integers(1, 12), st.integers(1, 12))


@pytest.fixture
def gray(rusty_leaf):
    return cv2.cvtColor(rusty_leaf, cv2.COLOR_RGB2GRAY)


@given(arrays(np.uint8, small_shapes))
def test_both_ways_to_the_statistics_agree_with_scipy(values):
    expected = reference.statistics(values)
    np.testing.assert_allclose(statistics(values), expected, atol=1e-7)
    np.testing.assert_allclose(statistics_of_bytes(values, np.ones(values.shape, bool)), expected, atol=1e-7)


@given(st.integers(0, 1000), st.integers(2, 500))
def test_statistics_of_real_numbers_agree_with_scipy(seed, count):
    values = np.random.default_rng(seed).gamma(2, 30, count) - 40
    np.testing.assert_allclose(statistics(values), reference.statistics(values), atol=1e-7)


def test_all_238_features_agree_with_the_reference(rusty_leaf):
    photo = segment_kmeans_leaf(resize_square(rusty_leaf, 224))
    features = extract_paper_features(ILDD, rusty_leaf)
    assert features.shape == (238,)
    expected = reference.ildd_features(photo.rgb, photo.gray, photo.mask)
    lbp = np.arange(238) // 14 == 5
    np.testing.assert_allclose(features[~lbp], expected[~lbp], rtol=1e-4, atol=1e-6)
    # Where an interpolated neighbour ties with the centre, scikit-image's rounding decides.
    np.testing.assert_allclose(features[lbp], expected[lbp], rtol=0.02, atol=0.02)


def test_local_binary_pattern_agrees_with_scikit_image(gray):
    assert (texture.local_binary_pattern(gray) == feature.local_binary_pattern(gray, 8, 1)).mean() > 0.995


@pytest.mark.parametrize("distance", [1, 3])
def test_haralick_agrees_with_scikit_image(gray, distance):
    matrix = feature.graycomatrix(gray, [distance], np.arange(4) * np.pi / 4, symmetric=True, normed=True)
    expected = [feature.graycoprops(matrix, name).mean() for name in ("contrast", "correlation", "ASM", "homogeneity")]
    np.testing.assert_allclose(texture.haralick(gray, distance), expected)


def test_hu_moments_agree_with_scikit_image(rusty_leaf):
    photo = segment_fuzzy_intensity(rusty_leaf)
    moments = np.sinh(paper_features.hu_moments(photo)) * 1e-25
    np.testing.assert_allclose(moments, reference.hu_moments(photo.gray), rtol=1e-5)


def test_hsv_histogram_agrees_with_scikit_image(rusty_leaf):
    hsv = color.rgb2hsv(rusty_leaf).reshape(-1, 3)
    expected = np.histogramdd(hsv, bins=8, range=[(0, 1)] * 3)[0].ravel() / len(hsv)
    histogram = paper_features.hsv_histogram(segment_fuzzy_intensity(rusty_leaf), bins=8)
    assert np.abs(histogram - expected).sum() < 0.06  # OpenCV rounds to whole numbers before binning


def test_fuzzy_c_means_agrees_with_scikit_fuzzy(gray):
    centres, shares, *_ = skfuzzy.cmeans(gray.reshape(1, -1).astype(float), 3, 2, 1e-4, 500, seed=0)
    labels, our_centres = cluster_intensities(gray)
    np.testing.assert_allclose(our_centres, np.sort(centres.ravel()), atol=0.3)
    assert (labels.ravel() == shares[np.argsort(centres.ravel())].argmax(axis=0)).mean() > 0.99


def test_kmeans_agrees_with_scikit_learn_and_picks_the_leaf(rusty_leaf):
    chroma = color.rgb2lab(rusty_leaf)[..., 1:].reshape(-1, 2)
    clusters = KMeans(2, n_init=3, random_state=0).fit_predict(chroma).reshape(256, 256)
    assert (kmeans_leaf_mask(rusty_leaf) == (clusters != clusters[0, 0])).mean() > 0.99


@given(arrays(bool, small_shapes))
def test_fill_holes_agrees_with_scipy(mask):
    np.testing.assert_array_equal(fill_holes(mask), ndimage.binary_fill_holes(mask))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("recipe", [ILDD, WHEAT_RF], ids=lambda recipe: recipe.name)
@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (64, 64)])
@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (60, 140, 50)])
def test_flat_pictures_give_finite_features(recipe, shape, colour):
    assert np.isfinite(extract_paper_features(recipe, np.full((*shape, 3), colour, np.uint8))).all()


@pytest.mark.parametrize("recipe", [ILDD, WHEAT_RF], ids=lambda recipe: recipe.name)
@given(arrays(np.uint8, small_shapes.map(lambda shape: (*shape, 3))))
def test_any_picture_gives_finite_features(recipe, rgb):
    assert np.isfinite(extract_paper_features(recipe, rgb)).all()
