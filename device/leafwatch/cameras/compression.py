"""The JPEG in which frames are kept."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from leafwatch.arrays import Rgb
from leafwatch.cameras.camera import Camera, Frame

_QUALITY = 90


def as_jpeg(rgb: Rgb) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])[1].tobytes()


@dataclass(frozen=True)
class CompressingCamera:
    """A model is trained on JPEGs and taught on kept frames. A sensor's raw noise would look strange to it."""

    camera: Camera

    def capture(self) -> Frame:
        frame = self.camera.capture()
        jpeg = np.frombuffer(as_jpeg(frame.rgb), dtype=np.uint8)
        return replace(frame, rgb=np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB)))
