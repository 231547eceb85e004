"""Both ends of a camera whose driver is a Python library, run in a capture process."""

import os
import sys
from collections.abc import Callable

import msgspec
import numpy as np

from leafwatch.cameras.camera import Frame
from leafwatch.cameras.child import CaptureProcess
from leafwatch.cameras.settings import CameraSettings
from leafwatch.errors import CameraError


class _Picture(msgspec.Struct):
    height: int
    width: int
    lux: float | None
    pixels: memoryview


class DriverCamera:
    def __init__(self, module: str, settings: CameraSettings, process: CaptureProcess) -> None:
        self._command = [sys.executable, "-P", "-m", module, msgspec.json.encode(settings).decode()]
        self._source = settings.source
        self._process = process

    def capture(self) -> Frame:
        output = self._process.output_of(lambda descriptor: [*self._command, str(descriptor)])
        picture = msgspec.msgpack.decode(output, type=_Picture)
        rgb = np.frombuffer(picture.pixels, dtype=np.uint8).reshape(picture.height, picture.width, 3)
        return Frame(rgb, self._source, picture.lux)


def serve(take_frame: Callable[[CameraSettings], Frame]) -> None:
    """The main function of a driver's module."""
    exit_code = 0
    try:
        frame = take_frame(msgspec.json.decode(sys.argv[1], type=CameraSettings))
        height, width = frame.rgb.shape[:2]
        picture = _Picture(height, width, frame.lux, np.ascontiguousarray(frame.rgb).ravel().data)
        with os.fdopen(int(sys.argv[2]), "wb") as pipe:
            pipe.write(msgspec.msgpack.encode(picture))
    except Exception as error:
        print(error if isinstance(error, CameraError) else f"{type(error).__name__}: {error}", flush=True)
        exit_code = 1
    os._exit(exit_code)  # closing the camera may hang, and the kernel releases it anyway
