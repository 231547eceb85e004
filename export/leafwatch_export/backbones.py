"""Finds a backbone's ONNX file, fetching and converting a named one on first use."""

import logging
from pathlib import Path

from leafwatch.errors import ModelError
from leafwatch.files import cache_folder
from leafwatch.model.backbone import Backbone

log = logging.getLogger(__name__)

REPOSITORIES = {"mobilenet": "timm/mobilenetv3_large_100.ra_in1k", "dinov2": "facebook/dinov2-small"}
# Part of the cached file's name; raise it whenever a conversion changes.
_CONVERSION = 1
_MAX_BYTES = 1024**3


def find_backbone(name_or_path: str) -> Path:
    path = _converted(name_or_path) if name_or_path in REPOSITORIES else Path(name_or_path)
    if not path.is_file():
        raise ModelError(f"The backbone must be an ONNX file or one of {', '.join(REPOSITORIES)}; {path} is neither.")
    if path.stat().st_size > _MAX_BYTES:
        raise ModelError(f"The backbone {path} is over the limit of 1 GiB.")
    Backbone(path.read_bytes())  # refuses an unfit network before any photo is read
    return path


def _converted(name: str) -> Path:
    path = cache_folder() / f"{name}-{_CONVERSION}.onnx"
    if not path.exists():
        try:
            from leafwatch_export.torch_backbones import convert
        except ImportError as error:
            raise ModelError(
                f"Converting {name} needs the backbone extra; in a checkout, run: pip install '.[backbone]'"
            ) from error
        log.warning("Fetching %s from Hugging Face and converting it, once.", REPOSITORIES[name])
        convert(name, REPOSITORIES[name], path)
    return path
