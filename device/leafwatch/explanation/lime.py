"""LIME: hide random superpixels, and fit a line to how the label's probability responds."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np

from leafwatch.arrays import Floats, Ints, Rgb
from leafwatch.errors import ConfigError
from leafwatch.explanation.hiding import contributions
from leafwatch.explanation.superpixels import Superpixels
from leafwatch.model.model import AnyModel, Model
from leafwatch.vision.pooled import features_from_means
from leafwatch.vision.scene import preprocess

SAMPLES = 1000
_KERNEL_WIDTH = 0.25
_RIDGE = 1.0
_BATCH = 125  # keeps the ELM's hidden layer for one batch at a few megabytes


@dataclass(frozen=True)
class Explanation:
    superpixels: Superpixels
    weights: Floats  # what each superpixel adds to the label's probability
    intercept: float
    r_squared: float
    probability: float  # with nothing hidden

    def top(self, count: int) -> Ints:
        return np.argsort(-self.weights, kind="stable")[:count]


def require_lime_package(model: AnyModel) -> None:
    if model.manifest.recipe.needs_lime_package and find_spec("lime") is None:
        raise ConfigError(
            f"Explaining the recipe {model.manifest.recipe.name} needs the lime extra; "
            "in a checkout, run: pip install '.[lime]'"
        )


def explain(model: Model, superpixels: Superpixels, label: int) -> Explanation:
    method = explain_pooled if model.manifest.recipe.pools else explain_with_package
    return method(model, superpixels, label)


def picture_seed(rgb: Rgb) -> int:
    """One picture always gets one explanation."""
    return zlib.crc32(rgb.tobytes())


def explain_pooled(model: Model, superpixels: Superpixels, label: int) -> Explanation:
    """Features are sums over superpixels, so the samples need no feature extraction of their own."""
    rng = np.random.default_rng(picture_seed(superpixels.scene.rgb))
    shown, hidden = contributions(model.extractor, superpixels, rng)
    samples = rng.integers(2, size=(SAMPLES, superpixels.count))
    samples[0] = 1
    responses = np.concatenate(
        [
            model.probabilities(features_from_means(batch @ shown + (1 - batch) @ hidden))[:, label]
            for batch in np.split(samples.astype(np.float32), SAMPLES // _BATCH)
        ]
    )
    return Explanation(superpixels, *fit_surrogate(samples, responses), float(responses[0]))


def fit_surrogate(samples: Ints, responses: Floats) -> tuple[Floats, float, float]:
    """A weighted ridge fit under LIME's kernel: its weights, intercept and R²."""
    cosine_distance = 1 - np.sqrt(samples.mean(axis=1))  # from the sample with nothing hidden
    closeness = np.sqrt(np.exp(-((cosine_distance / _KERNEL_WIDTH) ** 2)))
    sample_mean, response_mean = (closeness @ values / closeness.sum() for values in (samples, responses))
    x, y = samples - sample_mean, responses - response_mean
    weights = np.linalg.solve((x.T * closeness) @ x + _RIDGE * np.eye(x.shape[1]), (x.T * closeness) @ y)
    variance = closeness @ y**2
    r_squared = 1 - closeness @ (y - x @ weights) ** 2 / variance if variance > 1e-18 else 0.0
    return weights, float(response_mean - sample_mean @ weights), float(r_squared)


def explain_with_package(model: Model, superpixels: Superpixels, label: int) -> Explanation:
    """For features that do not pool: the `lime` package extracts them anew for every sample."""
    require_lime_package(model)
    scene = superpixels.scene

    def probabilities(pictures: Rgb) -> Floats:
        # The untouched sample is the photo itself, so that it scores what the diagnosis did.
        scenes = (scene if np.array_equal(picture, scene.rgb) else preprocess(picture) for picture in pictures)
        return model.probabilities(np.array([model.features(version) for version in scenes]))

    return run_lime_package(probabilities, superpixels, label)


def run_lime_package(
    probabilities: Callable[[Rgb], Floats], superpixels: Superpixels, label: int, samples: int = SAMPLES
) -> Explanation:
    """`probabilities` gives a row for each picture of a batch."""
    from lime import lime_image

    lime_image.tqdm = iter  # it has no setting to turn off its progress bar
    scene = superpixels.scene
    # lime wants consecutive numbers. The background, if any, is the last, and painting never changes it.
    present, segments = np.unique(superpixels.of_pixel, return_inverse=True)
    result = lime_image.LimeImageExplainer(
        feature_selection="none", random_state=picture_seed(scene.rgb)
    ).explain_instance(
        scene.rgb,
        probabilities,
        labels=(label,),
        top_labels=None,
        hide_color=superpixels.painted_out(np.arange(superpixels.count)),
        num_samples=samples,
        segmentation_fn=lambda _: segments.reshape(scene.leaf_mask.shape),
    )
    weights = np.zeros(superpixels.count + 1)
    for segment, weight in result.local_exp[label]:
        weights[present[segment]] = weight
    probability = float(probabilities(scene.rgb[None])[0, label])
    return Explanation(superpixels, weights[:-1], float(result.intercept[label]), float(result.score), probability)
