"""Opens a model file and checks that it is whole."""

import hashlib
import io
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from leafwatch.arrays import Floats
from leafwatch.errors import ModelError
from leafwatch.model.manifest import FORMAT, FORMAT_VERSION, MANIFEST_PART, Manifest
from leafwatch.vision.recipes import unknown_steps

MAX_UNPACKED_BYTES = 2 * 1024**3
# A device never loads what only the trainer needs, and a deployed copy may lack it.
TRAINER_ONLY = "teach/"
FOREST_PART = "forest.onnx"


@dataclass(frozen=True)
class Archive:
    manifest: Manifest
    parts: dict[str, bytes]
    sha256: str  # of the manifest, which holds every part's hash

    def array(self, name: str) -> Any:
        array = np.load(io.BytesIO(self.parts[name]), allow_pickle=False)
        # Half precision saves space in the file, but NumPy is slow to compute in it.
        return array.astype(np.float32) if array.dtype == np.float16 else array

    def arrays(self, folder: str) -> dict[str, Floats]:
        """The matrices in one folder, by their names without the ending."""
        names = (name for name in self.parts if name.startswith(f"{folder}/") and name.endswith(".npy"))
        return {Path(name).stem: self.array(name) for name in names}


class _Header(msgspec.Struct):
    format: str = ""
    format_version: int = 0


def read_archive(path: Path, for_trainer: bool = False) -> Archive:
    try:
        with path.open("rb") as file:
            if file.read(2) != b"PK":
                raise ModelError(f"{path} is not a Leafwatch model file.")
            return _read_zip(path, file, for_trainer)
    except OSError as error:
        raise ModelError(f"The model file {path} cannot be read: {error.strerror or error}.") from error


def _read_zip(path: Path, file: io.BufferedReader, for_trainer: bool) -> Archive:
    try:
        with zipfile.ZipFile(file) as zipped:
            if MANIFEST_PART not in zipped.namelist():
                raise ModelError(f"{path} is not a Leafwatch model file.")
            if sum(entry.file_size for entry in zipped.infolist()) > MAX_UNPACKED_BYTES:
                raise ModelError(f"{path} unpacks to more than the limit of 2 GiB.")
            manifest_json = zipped.read(MANIFEST_PART)
            manifest = _parse_manifest(path, manifest_json)
            optional = set(zipped.namelist()) if for_trainer else set()
            wanted = (name for name in manifest.parts if name in optional or not name.startswith(TRAINER_ONLY))
            parts = {name: zipped.read(name) for name in wanted}
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError, ValueError) as error:
        raise ModelError(f"The model file {path} is damaged or incomplete; copy or train it again.") from error
    for name, content in parts.items():
        if hashlib.sha256(content).hexdigest() != manifest.parts[name]:
            raise ModelError(f"The model file {path} is damaged ({name} has changed); copy or train it again.")
    return Archive(manifest, parts, hashlib.sha256(manifest_json).hexdigest())


def _parse_manifest(path: Path, manifest_json: bytes) -> Manifest:
    # The header comes first: a newer manifest need not fit today's structure.
    header = msgspec.json.decode(manifest_json, type=_Header)
    if header.format != FORMAT:
        raise ModelError(f"{path} is not a Leafwatch model file.")
    if header.format_version > FORMAT_VERSION:
        raise ModelError(
            f"{path} has model format {header.format_version}, newer than this Leafwatch reads "
            f"({FORMAT_VERSION}); upgrade Leafwatch."
        )
    manifest = msgspec.json.decode(manifest_json, type=Manifest)
    if unknown := unknown_steps(manifest.recipe):
        raise ModelError(f"{path} needs the step {unknown[0]!r} from a newer Leafwatch; upgrade Leafwatch.")
    return manifest
