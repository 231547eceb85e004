"""Bytes on the wire and on the card for a day at the defaults. Run it alone in a network namespace: `make traffic`."""

import argparse
import fcntl
import socket
import struct
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import psutil
from PIL import Image

from benchmarks.report import Report, sized
from leafwatch.mqtt import connection
from leafwatch.mqtt.settings import MqttSettings
from leafwatch.vision.photos import find_photos, read_photo
from tests.helpers import Broker, daemon, make_certificates, tls_listener, wait_until, write_config

_TURNS, _DAYLIGHT_TURNS = sized(144, 2), sized(84, 1)
_SECONDS_PER_TURN = sized(2, 10)  # instead of 600; `health` follows the interval, so it too comes 144 times
_PINGS = sized(5, 1)
_PORT = 8883
_SIOCSIFFLAGS, _SIOCSIFMTU = 0x8914, 0x8922


def wire_bytes() -> int:
    """Both directions, with TCP and IP headers."""
    counters = psutil.net_io_counters(pernic=True)["lo"]
    return int(counters.bytes_sent)


def lay_out_day(photos: list[Path], folder: Path) -> None:
    folder.mkdir()
    rng = np.random.default_rng(0)
    for turn in range(_TURNS):
        frame = np.full((1080, 1920, 3), 5, dtype=np.uint8)
        if turn < _DAYLIGHT_TURNS:
            tiles = [cv2.resize(read_photo(photos[index]), (240, 270)) for index in rng.integers(len(photos), size=32)]
            frame = np.vstack([np.hstack(tiles[row : row + 8]) for row in range(0, 32, 8)])
        Image.fromarray(frame).save(folder / f"{turn:03}.jpg", quality=95)


def bytes_per_ping(settings: MqttSettings) -> float:
    keepalive, connection.KEEPALIVE_SECONDS = connection.KEEPALIVE_SECONDS, 2
    with closing(connection.Connection(settings, "pings")) as idle:
        idle.open()
        time.sleep(0.5)
        before, until = wire_bytes(), time.monotonic() + 2 * _PINGS + 1
        while time.monotonic() < until:
            idle.poll()
        used = wire_bytes() - before
    connection.KEEPALIVE_SECONDS = keepalive
    return used / _PINGS


def measure_day(folder: Path, ca_file: Path) -> tuple[int, int, int]:
    """Bytes on the wire, bytes written, and frames called diseased."""
    url, trust = f"mqtts://localhost:{_PORT}", f"ca_file = '{ca_file}'"
    config, before = write_config(folder, "wheat", "day", url, mqtt=trust, interval=_SECONDS_PER_TURN), wire_bytes()
    with daemon(config) as process:
        wait_until(lambda: "is watching" in (folder / "daemon.log").read_text(), "the start")
        time.sleep((_TURNS - 0.5) * _SECONDS_PER_TURN)
        written = psutil.Process(process.pid).io_counters().write_bytes
    log = (folder / "daemon.log").read_text()
    if log.count(".jpg") != _DAYLIGHT_TURNS:
        raise SystemExit(f"The machine was too busy: it diagnosed {log.count('.jpg')} frames.")
    return wire_bytes() - before, written, log.count(": diseased")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data, report = parser.parse_args().data, Report()
    if list(psutil.net_if_stats()) != ["lo"] and psutil.net_if_stats()["lo"].isup:
        raise SystemExit("Other traffic would be counted; run `make traffic`.")
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SIOCSIFMTU, struct.pack("16si20x", b"lo", 1500))
        fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sh22x", b"lo", 1))
    # Not in /tmp, which may be in memory, where writes are not counted.
    with tempfile.TemporaryDirectory(dir="build") as scratch, closing(Broker(Path(scratch).resolve() / "b")) as broker:
        certificates = make_certificates(broker.folder / "certificates")
        broker.start(*tls_listener(_PORT, certificates))
        ping = bytes_per_ping(MqttSettings(f"mqtts://localhost:{_PORT}", ca_file=str(certificates / "ca.crt")))
        pings = _TURNS * (600 // connection.KEEPALIVE_SECONDS - 1)
        for condition in ("brown_rust", "healthy")[: sized(2, 1)]:
            (folder := broker.folder / condition).mkdir()
            photos = [path for path in find_photos(data / "wheat/train") if condition in path.parent.name.lower()]
            lay_out_day(photos, folder / "day")
            sent, written, diseased = measure_day(folder, certificates / "ca.crt")
            report.heading(f"A day of {condition} frames, {diseased} of {_DAYLIGHT_TURNS} called diseased")
            report.row(f"on the wire, with {pings} pings of {ping:.0f} bytes (MB)", (sent + pings * ping) / 1e6)
            report.row("written to the card (MB)", written / 1e6)
    return report.close()


if __name__ == "__main__":
    sys.exit(main())
