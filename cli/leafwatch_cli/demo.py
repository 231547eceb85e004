"""leafwatch demo: a trainer, a broker, a device and a subscriber, all on this machine."""

import math
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from leafwatch.diagnosis.result import Diagnosis
from leafwatch.errors import LeafwatchError
from leafwatch.mqtt.topics import device_topic
from leafwatch.simulation import draw_class_folders
from leafwatch_cli.demo_broker import embedded_broker
from leafwatch_cli.tables import DIAGNOSIS_HEADER, diagnosis_row
from leafwatch_trainer.dataset import read_dataset
from leafwatch_trainer.folds import assign_folds
from leafwatch_trainer.training import Options, train

_MAX_TRAINING_PHOTOS = 900
_MAX_CAMERA_PHOTOS = 200
_TOPIC = device_topic("demo", "diagnosis")
_CONFIG = """\
device_id = "demo"
model = "demo.leafmodel"
state_dir = "state"

[camera]
source = "folder:camera"
interval_seconds = 1
tile_pixels = 100000  # these photos are close-ups, whatever their size

[mqtt]
url = "mqtt://127.0.0.1:{port}"
protocol = "3.1.1"
"""


def run(arguments: Namespace) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as for Ctrl-C
    with tempfile.TemporaryDirectory(prefix="leafwatch-demo-") as scratch, suppress(KeyboardInterrupt):
        folder = Path(scratch)
        if arguments.photos is None:
            print("These leaves are simulated: the demo draws them, so its results say nothing about real crops.")
            draw_class_folders(folder / "drawn", photos_per_class=40, seed=0)
        _split_photos(arguments.photos or folder / "drawn", folder)
        print("Training a small model. The camera will show it only photos that it has not seen.", flush=True)
        train([folder / "training"], folder / "demo.leafmodel", Options())
        with embedded_broker() as port:
            print(f"Broker on mqtt://127.0.0.1:{port}. Diagnoses arriving on {_TOPIC} (Ctrl-C stops):\n")
            (folder / "demo.toml").write_text(_CONFIG.format(port=port))
            _watch(folder, port, math.inf if arguments.seconds is None else arguments.seconds)
    return 0


def _split_photos(data: Path, folder: Path) -> None:
    photos = read_dataset([data])
    pairs = list(zip(photos, assign_folds(photos, seed=0) == 0, strict=True))
    random.Random(0).shuffle(pairs)
    per_class = max(20, _MAX_TRAINING_PHOTOS // len({photo.label for photo in photos}))
    room = {photo.label: per_class for photo in photos}
    camera = [photo for photo, held_out in pairs if held_out][:_MAX_CAMERA_PHOTOS]
    copies = {folder / "camera" / f"{n:03}-{photo.label}{photo.path.suffix}": photo for n, photo in enumerate(camera)}
    for number, (photo, held_out) in enumerate(pairs):
        if not held_out and room[photo.label]:
            room[photo.label] -= 1
            copies[folder / "training" / photo.label / f"{number}-{photo.path.name}"] = photo
    for target, photo in copies.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(photo.path, target)


@contextmanager
def _device(folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    command = [sys.executable, "-m", "leafwatch_cli", "run", "--config", "demo.toml"]
    with (
        (folder / "device.log").open("wb") as log,
        subprocess.Popen(command, cwd=folder, stderr=log) as device,
    ):
        try:
            yield device
        finally:
            device.terminate()


def _watch(folder: Path, port: int, seconds: float) -> None:
    payloads: list[bytes] = []
    subscriber = Client(CallbackAPIVersion.VERSION2)
    subscriber.on_connect = lambda client, *_: client.subscribe(_TOPIC, qos=1)
    subscriber.on_message = lambda _client, _userdata, message: payloads.append(bytes(message.payload))
    subscriber.connect("127.0.0.1", port)
    print(DIAGNOSIS_HEADER, flush=True)
    deadline = math.inf
    with _device(folder) as device:
        while time.monotonic() < deadline:
            if device.poll() is not None:
                raise LeafwatchError(f"The demo's device stopped: {(folder / 'device.log').read_text().strip()}")
            subscriber.loop(0.1)
            while payloads:
                deadline = min(deadline, time.monotonic() + seconds)  # counted from the first diagnosis
                print(diagnosis_row(msgspec.json.decode(payloads.pop(0), type=Diagnosis)), flush=True)
    subscriber.disconnect()
