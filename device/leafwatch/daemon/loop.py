"""Capture, diagnose, store; then wait for the next turn."""

import logging
import threading
import time
import uuid

import msgspec

from leafwatch.cameras.camera import Camera
from leafwatch.daemon.clock import clock_is_synced, utc_timestamp
from leafwatch.daemon.config import Config
from leafwatch.daemon.thumbnails import ThumbnailMaker, ThumbnailSchedule
from leafwatch.diagnosis.diagnoser import Diagnoser
from leafwatch.errors import LeafwatchError
from leafwatch.mqtt.outbox import Outbox

log = logging.getLogger(__name__)


class Loop:
    def __init__(
        self, config: Config, camera: Camera, diagnoser: Diagnoser, outbox: Outbox, thumbnails: ThumbnailMaker
    ) -> None:
        self._config = config
        self._camera = camera
        self._diagnoser = diagnoser
        self._outbox = outbox
        self._thumbnails = thumbnails
        self._thumbnail_schedule = ThumbnailSchedule(config.thumbnails)

    def run(self, stopping: threading.Event) -> None:
        interval = self._config.camera.interval_seconds
        started = time.monotonic()
        last_problem = None
        while not stopping.is_set():
            try:
                self.report_frame()
                last_problem = None
            except LeafwatchError as error:
                if str(error) != last_problem:
                    log.warning("%s", error)
                last_problem = str(error)
            # A slow board skips the turns that it missed instead of queueing them.
            stopping.wait(interval - (time.monotonic() - started) % interval)

    def report_frame(self) -> None:
        frame = self._camera.capture()
        diagnosis_id = uuid.uuid4().hex
        envelope = {
            "id": diagnosis_id,
            "device_id": self._config.device_id,
            "captured_at": utc_timestamp(),
            "clock_synced": clock_is_synced(),
        }
        diagnosis = self._diagnoser.diagnose(frame.rgb, frame.source)
        message = msgspec.to_builtins(diagnosis) | envelope
        self._outbox.add_diagnosis(
            lambda stream, sequence: msgspec.json.encode(message | {"stream": stream, "sequence": sequence})
        )
        if self._thumbnail_schedule.takes(diagnosis, time.monotonic()):
            self._thumbnails.submit(frame.rgb, diagnosis, diagnosis_id)
        log.info("%s: %s (%s)", diagnosis.source, diagnosis.status, diagnosis.label or diagnosis.reason)
