"""The JPEG in which frames are kept."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from leafwatch.arrays import Rgb
from leafwatch.cameras.camera import Camera, Frame

_QUALITY = 90


def as_jpeg(rgb: Rgb, quality: int = _QUALITY) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def recompress(rgb: Rgb, quality: int = _QUALITY) -> Rgb:
    return np.asarray(cv2.imdecode(np.frombuffer(as_jpeg(rgb, quality), dtype=np.uint8), cv2.IMREAD_COLOR_RGB))


@dataclass(frozen=True)
class CompressingCamera:
    """A model is trained on JPEGs and taught on kept frames. A sensor's raw noise would look unfamiliar to it."""

    camera: Camera

    def capture(self) -> Frame:
        frame = self.camera.capture()
        return replace(frame, rgb=recompress(frame.rgb))
