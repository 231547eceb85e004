"""The frozen network that all scout models share. It turns a picture into features for each patch."""

from functools import cache
from pathlib import Path

import numpy as np

from leafwatch.arrays import Floats, Rgb
from leafwatch.errors import EncoderMissingError, ModelError
from leafwatch.files import cache_folder
from leafwatch.model.runtime import open_session

# Heads fit one encoder only, so any change to its output needs a new name.
ENCODER_NAME = "dinov2-small-int8-1"
DEPLOYED_FOLDER = Path(__file__).parent.parent / "encoders"


def cached_encoder_path() -> Path:
    return cache_folder() / "encoders" / f"{ENCODER_NAME}.onnx"


def find_encoder(name: str = ENCODER_NAME) -> Path:
    """A device has it from its release, and a workstation in its cache."""
    if name != ENCODER_NAME:
        raise ModelError(f"The model needs the encoder {name!r} from a newer Leafwatch; upgrade Leafwatch.")
    for path in (DEPLOYED_FOLDER / f"{name}.onnx", cached_encoder_path()):
        if path.is_file():
            return path
    raise EncoderMissingError(
        "The model's encoder is not on this machine; on a workstation, run `leafwatch fetch encoder` or deploy again, "
        f"or copy it from there to {cached_encoder_path()}."
    )


class Encoder:
    """Several threads may use one at the same time."""

    def __init__(self, path: Path) -> None:
        try:
            self._session = open_session(path, keeps_buffers=True)
        except ModelError as error:
            raise ModelError(f"The encoder {path} is damaged; run `leafwatch fetch encoder`, and deploy.") from error

    def __call__(self, rgb: Rgb) -> Floats:
        """A row for the whole picture, and then one for each patch. The picture has the size of `to_input`."""
        return np.asarray(self._session.run(None, {"rgb": rgb})[0])


@cache
def open_encoder(path: Path) -> Encoder:
    return Encoder(path)
