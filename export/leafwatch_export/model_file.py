"""Writes a .leafmodel file."""

import hashlib
import io
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path

import msgspec
import numpy as np
from PIL import Image

from leafwatch.arrays import Floats, Rgb
from leafwatch.errors import ModelError
from leafwatch.model.archive import Archive
from leafwatch.model.manifest import MANIFEST_PART, Manifest, Probe
from leafwatch.model.model import Model, load_model
from leafwatch.model.probes import scout_probe_arrays
from leafwatch.model.scout import Scout
from leafwatch.simulation import CONDITIONS, draw_leaf
from leafwatch.vision.scene import preprocess

# Another CPU can tip a few trees at a split, or a few pixels at the leaf's edge.
_SCORE_TOLERANCE = 0.15
_FORMAT_WITHOUT_SCOUT = 2  # a file has the oldest format that can hold it


def array_parts(folder: str, arrays: Mapping[str, Floats]) -> dict[str, bytes]:
    parts = {}
    for name, array in arrays.items():
        buffer = io.BytesIO()
        with np.errstate(over="ignore"):
            halved = array.astype(np.float16)
        lossless = array.dtype == np.float32 and np.array_equal(halved, array)
        np.save(buffer, halved if lossless else array, allow_pickle=False)
        parts[f"{folder}/{name}.npy"] = buffer.getvalue()
    return parts


def check_destination(path: Path) -> None:
    """Fail before the training rather than after it."""
    if path.suffix != ".leafmodel":
        raise ModelError(f"The model's name must end in .leafmodel, which {path} does not.")
    if path.is_dir():
        raise ModelError(f"{path} is a folder; name a file for the model.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ModelError(f"The folder {path.parent} cannot be made: {error.strerror}.") from error
    if not os.access(path.parent, os.W_OK):
        raise ModelError(f"The folder {path.parent} cannot be written to.")


def write_model(path: Path, manifest: Manifest, parts: Mapping[str, bytes], feature_spread: Floats) -> None:
    model, pictures = Model(path.stem, Archive(manifest, dict(parts), "")), _probe_pictures()
    scenes = [preprocess(rgb) for rgb in pictures.values()]
    features = np.array([model.features(scene) for scene in scenes])
    # The floor keeps a feature that never varied in training from failing on its last digit.
    spread = np.maximum(feature_spread, 1e-3 * np.abs(features).max(axis=0) + 1e-6).astype(np.float32)
    expected = {
        "features": features,
        "spread": spread,
        "overviews": np.array([scene.global_descriptor() for scene in scenes]),
    }
    manifest = msgspec.structs.replace(manifest, format_version=_FORMAT_WITHOUT_SCOUT)
    _write(path, manifest, {**parts, **array_parts("probes", expected)}, pictures, model.probabilities(features))


def write_scout(path: Path, manifest: Manifest, parts: Mapping[str, bytes]) -> None:
    scout, pictures = Scout(path.stem, Archive(manifest, dict(parts), "")), _probe_pictures()
    expected = scout_probe_arrays(scout, list(pictures.values()))
    scores = np.array([scout.examine(rgb).probabilities for rgb in pictures.values()])
    _write(path, manifest, {**parts, **array_parts("probes", expected)}, pictures, scores)


def _write(path: Path, manifest: Manifest, parts: dict[str, bytes], pictures: dict[str, Rgb], scores: Floats) -> None:
    """Adds the probes and the hashes. The file replaces an earlier one only once it has loaded."""
    check_destination(path)
    for name, rgb in pictures.items():
        Image.fromarray(rgb).save(png := io.BytesIO(), "PNG")
        parts[name] = png.getvalue()
    rows = zip(pictures, scores.round(4).tolist(), strict=True)
    probes = tuple(Probe(name, tuple(row), _SCORE_TOLERANCE) for name, row in rows)
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in parts.items()}
    manifest = msgspec.structs.replace(manifest, probes=probes, parts=hashes)
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        with draft.open("wb") as file:
            with zipfile.ZipFile(file, "w") as zipped:
                entries = {MANIFEST_PART: msgspec.json.format(msgspec.json.encode(manifest)), **parts}
                for name, content in entries.items():
                    # A ZipInfo has a fixed date, so the same training gives the same bytes.
                    zipped.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
            file.flush()
            os.fsync(file.fileno())
        load_model(draft)
        draft.replace(path)
    except OSError as error:
        raise ModelError(f"The model {path} cannot be written: {error.strerror}.") from error
    finally:
        draft.unlink(missing_ok=True)


def _probe_pictures() -> dict[str, Rgb]:
    rng = np.random.default_rng(0)
    return {f"probes/{condition}.png": draw_leaf(condition, rng) for condition in CONDITIONS}
