"""Each step of a recipe, as pictures of one photo."""

import cv2
import numpy as np
import pywt

from leafwatch.arrays import Floats, Rgb
from leafwatch.explanation.lime import explain_pooled
from leafwatch.explanation.superpixels import find_superpixels
from leafwatch.explanation.symptom_lime import explain_symptoms
from leafwatch.model.model import AnyModel, Model
from leafwatch.model.scout import Scout
from leafwatch.vision import texture
from leafwatch.vision.patches import to_input, to_pixels
from leafwatch.vision.recipes import ILDD, RESIZES, SEGMENTATIONS, Recipe
from leafwatch.vision.scene import preprocess

Steps = dict[str, Rgb]


def _stretched(values: Floats) -> Rgb:
    low, high = np.percentile(values, [0, 99.5])
    return np.asarray(np.dstack([np.clip(255 * (values - low) / (high - low + 1e-9), 0, 255)] * 3), dtype=np.uint8)


def _only(rgb: Rgb, mask: Floats) -> Rgb:
    return np.where(mask[..., None], rgb, rgb // 5)


def model_steps(model: AnyModel, rgb: Rgb) -> Steps:
    if isinstance(model, Scout):
        return scout_steps(model, rgb)
    return field_steps(model, rgb) if model.manifest.recipe.pools else paper_steps(model.manifest.recipe, rgb)


def scout_steps(model: Scout, original: Rgb) -> Steps:
    rgb, evidence, explanation = to_input(original), model.examine(original), explain_symptoms(model, original)
    masks, superpixels = model.masks(rgb, evidence), explanation.superpixels
    brightness = 0.2 + 0.8 * model.symptom_probability(to_pixels(evidence.symptom_map))
    return {
        "the photo, as the encoder sees it": rgb,
        "the leaves": _only(rgb, masks.leaves),
        "the symptom map": (rgb * brightness[..., None]).astype(np.uint8),
        "the lesions, by fuzzy c-means": _only(rgb, masks.lesions),
        "what spoke for symptoms": _only(rgb, np.isin(superpixels.of_pixel[::2, ::2], explanation.top(5))),
    }


def field_steps(model: Model, rgb: Rgb) -> Steps:
    scene = preprocess(rgb)
    superpixels = find_superpixels(scene)
    explanation = explain_pooled(model, superpixels, int(model.assess(scene).probabilities.argmax()))
    edges = cv2.morphologyEx(superpixels.of_pixel.astype(np.uint8), cv2.MORPH_GRADIENT, np.ones((2, 2))) > 0
    cells = scene.texture.T - scene.texture.mean(axis=1)
    main = (cells @ np.linalg.eigh(cells.T @ cells)[1][:, -3:]).reshape(*scene.cover.shape, 3)
    textures = np.dstack([_stretched(main[..., channel])[..., 0] for channel in range(3)])
    return {
        "the photo, at working size": scene.rgb,
        "the leaves": _only(scene.rgb, scene.leaf_mask),
        "the lesions": _only(scene.rgb, scene.lesions.mask),
        "each cell's texture, in false colour": np.asarray(
            cv2.resize(textures, scene.rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST)
        ),
        "superpixels": np.where(edges[..., None], np.uint8(255), scene.rgb),
        "what spoke for the first candidate": _only(scene.rgb, np.isin(superpixels.of_pixel, explanation.top(5))),
    }


def paper_steps(recipe: Recipe, rgb: Rgb) -> Steps:
    resized = RESIZES[recipe.resize](rgb, recipe.size)
    photo = SEGMENTATIONS[recipe.segmentation](resized)
    steps, gray = {f"resized to {recipe.size} pixels": resized}, photo.gray.astype(np.float64)
    if recipe.name != ILDD.name:
        hue = cv2.cvtColor(resized, cv2.COLOR_RGB2HSV) // (23, 32, 32) * (23, 32, 32) + (11, 16, 16)
        binned = cv2.cvtColor(np.minimum(hue, (179, 255, 255)).astype(np.uint8), cv2.COLOR_HSV2RGB)
        return steps | {
            "fuzzy c-means, for Hu and Haralick": _stretched(gray),
            "the histogram's colours": np.asarray(binned),
        }
    low, details = pywt.dwt2(gray, "db4")
    bands = [_stretched(np.abs(band)) for band in (low, *details)]
    return steps | {
        "the leaf, by k-means": _only(resized, photo.mask),
        "grey-level differences": _stretched(np.abs(gray[:, 4:] - gray[:, :-4])),
        "local binary patterns": _stretched(texture.local_binary_pattern(photo.gray)),
        "Fourier spectrum": _stretched(np.log1p(np.abs(np.fft.fftshift(np.fft.fft2(gray))))),
        "wavelet bands": np.vstack([np.hstack(bands[:2]), np.hstack(bands[2:])]),
    }
