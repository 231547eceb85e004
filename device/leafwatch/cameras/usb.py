"""A USB camera, through V4L2."""

import os
import time
from pathlib import Path

import cv2

from leafwatch.cameras.camera import Frame
from leafwatch.cameras.driver import serve
from leafwatch.cameras.settings import CameraSettings
from leafwatch.errors import CameraError

_SETTLING_SECONDS = 2
_QUEUED_FRAMES = 5  # V4L2 hands out its oldest buffer first


def take_frame(settings: CameraSettings) -> Frame:
    device = settings.location
    if not Path(device).exists():
        raise CameraError(f"{device} does not exist; plug the camera in, or look in /dev/v4l/by-id for its name")
    if not os.access(device, os.R_OK | os.W_OK):
        raise CameraError(f"this user may not open {device}; add it to the group video")
    camera = cv2.VideoCapture(device, cv2.CAP_V4L2)
    if not camera.isOpened():
        raise CameraError(f"{device} is not a camera, or another program is using it")
    camera.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))  # USB 2 carries full size only compressed
    camera.set(cv2.CAP_PROP_FRAME_WIDTH, settings.resolution[0])
    camera.set(cv2.CAP_PROP_FRAME_HEIGHT, settings.resolution[1])
    settled_at, grabbed = time.monotonic() + _SETTLING_SECONDS, 0
    while (time.monotonic() < settled_at or grabbed < _QUEUED_FRAMES) and camera.grab():
        grabbed += 1
    found, bgr = camera.read()
    if not found or grabbed < _QUEUED_FRAMES:
        raise CameraError(f"{device} stopped sending pictures; check its cable and power supply")
    if len(bgr) == 1:  # OpenCV 4.11 leaves a camera's own BGR as one long row
        bgr = bgr.reshape(int(camera.get(cv2.CAP_PROP_FRAME_HEIGHT)), int(camera.get(cv2.CAP_PROP_FRAME_WIDTH)), 3)
    return Frame(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB), settings.source)


if __name__ == "__main__":
    serve(take_frame)
