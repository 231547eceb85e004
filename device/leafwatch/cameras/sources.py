"""Opens the camera that the settings name."""

from collections.abc import Callable
from pathlib import Path

from leafwatch.cameras.camera import Camera
from leafwatch.cameras.child import CaptureProcess
from leafwatch.cameras.compression import CompressingCamera
from leafwatch.cameras.driver import DriverCamera
from leafwatch.cameras.folder import POSITION_FILE, FolderCamera
from leafwatch.cameras.inbox import JUDGED_FILE, InboxCamera, JudgedFiles, NewestInInbox
from leafwatch.cameras.jetson import JetsonCamera
from leafwatch.cameras.received import NightVisionCamera, limits_for
from leafwatch.cameras.rotation import RotatingCamera
from leafwatch.cameras.settings import CameraSettings
from leafwatch.errors import ConfigError
from leafwatch.problems import Problems

_DRIVERS = {"picamera2": "picamera", "usb": "usb", "rtsp": "rtsp", "http": "http_snapshot", "https": "http_snapshot"}


def open_camera(
    settings: CameraSettings,
    base: Path,
    state_dir: Path,
    heartbeat: Callable[[], None] = lambda: None,
    daemons_problems: Problems | None = None,
) -> Camera:
    """Only the daemon, which gives its problems, moves on through a folder or an inbox. Others just look."""
    if settings.kind in ("folder", "inbox"):
        camera = _open_folder(settings, base, state_dir, daemons_problems)
    else:
        camera = _open_live(settings, CaptureProcess(settings.timeout_seconds, state_dir, heartbeat))
    if settings.is_on_network or settings.kind == "inbox":
        camera = NightVisionCamera(camera)
    return RotatingCamera(camera, settings.rotation_degrees) if settings.rotation_degrees else camera


def _open_folder(settings: CameraSettings, base: Path, state_dir: Path, problems: Problems | None) -> Camera:
    folder = base / Path(settings.location).expanduser()
    if settings.kind == "inbox" and problems:  # its disk may be mounted later
        return InboxCamera(folder, limits_for(settings), JudgedFiles(state_dir / JUDGED_FILE), problems)
    if settings.kind == "inbox":
        return NewestInInbox(folder, limits_for(settings))
    if not folder.is_dir():
        raise ConfigError(f"camera.source names {folder}, which is not a folder.")
    return FolderCamera(folder, state_dir / POSITION_FILE if problems else None)


def _open_live(settings: CameraSettings, process: CaptureProcess) -> Camera:
    if settings.kind == "jetson":
        return CompressingCamera(JetsonCamera(settings, process))
    camera = DriverCamera(f"leafwatch.cameras.{_DRIVERS[settings.kind]}", settings, process)
    return camera if settings.kind in ("http", "https") else CompressingCamera(camera)
