"""Tries each thing that the daemon depends on, and says what to do about those that fail."""

import os
import signal
import subprocess
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal, TypeAlias

from leafwatch.cameras.camera import NoNewFrameError
from leafwatch.cameras.sources import open_camera
from leafwatch.daemon import board
from leafwatch.daemon.clock import clock_is_synced
from leafwatch.daemon.config import Config, read_config
from leafwatch.daemon.kept_frames import MIN_FREE_BYTES
from leafwatch.daemon.weather_sensor import read_sensor
from leafwatch.diagnosis.diagnoser import Diagnoser
from leafwatch.diagnosis.quality import picture_fault, shows_leaf
from leafwatch.diagnosis.reasons import because
from leafwatch.errors import LeafwatchError
from leafwatch.model.model import load_model
from leafwatch.model.starters import find_model
from leafwatch.mqtt.connection import Connection, RefusedError
from leafwatch.mqtt.credentials import cause_and_remedy
from leafwatch.mqtt.outbox import damaged_outboxes
from leafwatch.mqtt.topics import device_topic
from leafwatch.vision.scene import preprocess

Verdict: TypeAlias = Literal["ok", "warning", "failed"]
_Outcome: TypeAlias = tuple[Verdict, str]


@dataclass(frozen=True)
class Check:
    name: str
    verdict: Verdict
    detail: str


def run_checks(config_path: Path) -> Iterator[Check]:
    try:
        config = read_config(config_path)
    except LeafwatchError as error:
        yield Check("config", "failed", str(error))
        return
    yield Check("config", "ok", f"{config_path} describes {config.device_id}.")
    checks: dict[str, Callable[[], _Outcome]] = {
        "model": lambda: _model(config_path),
        "camera": lambda: _camera(config, config_path.parent),
        "broker": lambda: _broker(config),
        "disk": lambda: _disk(config),
        "clock": lambda: _clock(config),
    }
    if config.weather_sensor:
        checks["weather"] = lambda: ("ok", "It reads {:.1f} °C and {:.0f} % humidity.".format(*read_sensor()))
    for name, check in checks.items():
        try:
            yield Check(name, *check())
        except LeafwatchError as error:
            yield Check(name, "failed", str(error))


def _model(config_path: Path) -> _Outcome:
    """In a process of its own, since a library built for another processor crashes instead of raising."""
    result = subprocess.run([sys.executable, "-P", "-m", __name__, config_path], capture_output=True, text=True)
    if result.returncode < 0:
        crash = signal.strsignal(-result.returncode)
        return "failed", f"Loading it crashed ({crash}); install the library versions that `make deploy` chooses."
    lines = (result.stderr if result.returncode else result.stdout).strip().splitlines()
    return "failed" if result.returncode else "ok", lines[-1]


def _try_model(config_path: Path) -> None:
    config = read_config(config_path)
    diagnoser = Diagnoser(load_model(find_model(config.model, config_path.parent)), config.crop)
    count = len(diagnoser.competing_classes)
    unnamed = f"it has no classes of {config.crop!r}, so it looks for symptoms but names no cause"
    print(f"{diagnoser.model.name} passes its probes; {f'{count} classes compete' if count else unnamed}.")


def _camera(config: Config, base: Path) -> _Outcome:
    try:
        rgb = open_camera(config.camera, base, Path(config.state_dir)).capture().rgb
    except NoNewFrameError as error:
        return "warning", str(error)
    frame = f"It gave a frame of {rgb.shape[1]} x {rgb.shape[0]}"
    scene = preprocess(rgb)
    if fault := picture_fault(scene) or (None if shows_leaf(scene) else because("no_leaf")):
        return "warning", f"{frame}, but {fault.words}; look at it with `leafwatch snapshot`, in daylight."
    return "ok", f"{frame}."


def _broker(config: Config) -> _Outcome:
    settings, topic = config.mqtt, device_topic(config.device_id, "check")
    try:
        # Its own client id and no will, so a running daemon is not disturbed.
        with closing(Connection(settings, f"leafwatch-check-{uuid.uuid4().hex[:7]}")) as connection:
            connection.open()
            connection.publish(topic, b"")
            connection.disconnect()
    except RefusedError as refusal:
        return "failed", f"It denies {topic} ({refusal}); allow {device_topic(config.device_id, '#')} in its ACL."
    except (OSError, UnicodeError) as error:
        return "failed", f"Cannot use {settings.url}: {cause_and_remedy(error)}."
    if settings.protocol != "5":
        return "warning", f'{settings.url} answers, but MQTT 3.1.1 hides a denial; use protocol = "5" if it can.'
    return "ok", f"{settings.url} takes this device's messages."


def _disk(config: Config) -> _Outcome:
    folder = Path(config.state_dir)
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.exists(path))  # noqa: PTH110
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        return "failed", f"This user cannot write to {existing}; run as the daemon's user, or change state_dir."
    free = board.disk_free_bytes(existing) or 0
    if free < MIN_FREE_BYTES:
        return "failed", f"{folder} has only {free / 1e6:.0f} MB free; free some space."
    if damaged := damaged_outboxes(folder):
        return "warning", f"{damaged[-1]} was set aside as damaged; delete it, and replace the card if it recurs."
    if free < (config.storage.outbox_megabytes + config.storage.frames_megabytes) * 1e6:
        return "warning", f"{folder} has {free / 1e6:.0f} MB free, less than [storage] allows; free some, or lower it."
    return "ok", f"{folder} has {free / 1e9:.1f} GB free."


def _clock(config: Config) -> _Outcome:
    now = f"{datetime.now().astimezone():%Y-%m-%d %H:%M %Z}"
    if clock_is_synced():
        return "ok", f"It reads {now}, from the network."
    effect = "times are marked as doubtful" + (" and [season] is not applied" if config.season else "")
    return "warning", f"It reads {now}, but is not synchronised, so {effect}; run: sudo timedatectl set-ntp true"


if __name__ == "__main__":
    try:
        _try_model(Path(sys.argv[1]))
    except LeafwatchError as failure:
        sys.exit(str(failure))
