"""Builds a daemon from its config file and runs it."""

import logging
import threading
from pathlib import Path

from leafwatch.cameras.camera import Camera
from leafwatch.cameras.folder import FolderCamera
from leafwatch.daemon.config import read_config
from leafwatch.daemon.loop import Loop
from leafwatch.daemon.thumbnails import ThumbnailMaker
from leafwatch.diagnosis.diagnoser import Diagnoser
from leafwatch.diagnosis.tiling import Tiling
from leafwatch.errors import ConfigError
from leafwatch.model.model import load_model
from leafwatch.model.starters import find_model
from leafwatch.mqtt.link import Link
from leafwatch.mqtt.outbox import Outbox

log = logging.getLogger(__name__)


def run_daemon(config_path: Path, stopping: threading.Event) -> None:
    config = read_config(config_path)
    # Paths start at the config file, because a service's working folder is nobody's choice.
    base = config_path.parent
    camera = _open_camera(config.camera.source, base)
    tiling = Tiling(config.camera.tile_pixels, config.camera.region)
    diagnoser = Diagnoser(load_model(find_model(config.model, base)), config.crop, tiling)
    outbox = Outbox(base / Path(config.state_dir).expanduser() / "outbox.sqlite")
    link = Link(config.mqtt, config.device_id, outbox)
    log.info("%s is watching %s and reporting to %s.", config.device_id, config.camera.source, config.mqtt.url)
    link.start()
    thumbnails = ThumbnailMaker(diagnoser.model, outbox)
    try:
        Loop(config, camera, diagnoser, outbox, thumbnails).run(stopping)
    finally:
        thumbnails.stop()
        link.stop()
        outbox.close()


def _open_camera(source: str, base: Path) -> Camera:
    kind, _, location = source.partition(":")
    if kind != "folder" or not location.strip():
        raise ConfigError(f"camera.source is {source!r}, but must look like 'folder:/some/photos'.")
    folder = base / Path(location.strip()).expanduser()
    if not folder.is_dir():
        raise ConfigError(f"camera.source names {folder}, which is not a folder.")
    return FolderCamera(folder)
