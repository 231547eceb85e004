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

from leafwatch.arrays import Floats
from leafwatch.errors import ModelError
from leafwatch.model.archive import Archive
from leafwatch.model.manifest import MANIFEST_PART, Manifest, Probe
from leafwatch.model.model import Model, load_model
from leafwatch.simulation import CONDITIONS, draw_leaf
from leafwatch.vision.scene import survey

# Another CPU can tip a few trees at a split, or a few pixels at the leaf's edge.
_SCORE_TOLERANCE = 0.15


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
    """Add probes and hashes. The file replaces an earlier one only once it has loaded."""
    check_destination(path)
    probes, probe_parts = _make_probes(Model(path.stem, Archive(manifest, dict(parts), "")), feature_spread)
    parts = {**parts, **probe_parts}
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


def _make_probes(model: Model, feature_spread: Floats) -> tuple[tuple[Probe, ...], dict[str, bytes]]:
    rng = np.random.default_rng(0)
    probes, parts, features = [], {}, []
    for condition in CONDITIONS:
        rgb = draw_leaf(condition, rng)
        png = io.BytesIO()
        Image.fromarray(rgb).save(png, "PNG")
        features.append(model.features(survey(rgb)))
        scores = model.probabilities(features[-1][None])[0].round(4).tolist()
        probes.append(Probe(f"probes/{condition}.png", tuple(scores), _SCORE_TOLERANCE))
        parts[probes[-1].part] = png.getvalue()
    # The floor keeps a feature that never varied in training from failing on its last digit.
    spread = np.maximum(feature_spread, 1e-3 * np.abs(features).max(axis=0) + 1e-6).astype(np.float32)
    return tuple(probes), parts | array_parts("probes", {"features": np.array(features), "spread": spread})
