"""What others may ask of a device over MQTT."""

import re
import time
from collections.abc import Callable

from paho.mqtt.client import MQTTMessage

from leafwatch.daemon.kept_frames import KeptFrames
from leafwatch.mqtt.home_assistant import BIRTH_TOPIC
from leafwatch.mqtt.outbox import Outbox
from leafwatch.mqtt.topics import device_topic

_PHOTO_ID = re.compile(rb'\s*"?([0-9a-f]{32})"?\s*')


class RateLimit:
    def __init__(self, burst: int, refill_seconds: float, now: Callable[[], float] = time.monotonic) -> None:
        self._burst, self._refill_seconds, self._now = burst, refill_seconds, now
        self._tokens, self._counted_at = float(burst), now()

    def allows(self) -> bool:
        now = self._now()
        self._tokens = min(self._burst, self._tokens + (now - self._counted_at) / self._refill_seconds)
        self._counted_at = now
        if self._tokens < 1:
            return False
        self._tokens -= 1
        return True


class Commands:
    def __init__(self, device_id: str, frames: KeptFrames, outbox: Outbox, announce: Callable[[], None]) -> None:
        self.capture_wanted = False
        self.ignored = 0
        self._frames = frames
        self._outbox = outbox
        self._announce = announce
        self._handlers = {
            device_topic(device_id, "command/capture"): (self._capture, RateLimit(3, 60)),
            device_topic(device_id, "command/photo"): (self._photo, RateLimit(30, 10)),
            BIRTH_TOPIC: (self._birth, RateLimit(6, 60)),
        }

    def handle(self, message: MQTTMessage) -> None:
        handler, limit = self._handlers.get(message.topic, (None, None))
        # A retained command would run again at every connect.
        if handler and limit and not message.retain and limit.allows():
            handler(bytes(message.payload))
        elif message.topic != BIRTH_TOPIC:
            self.ignored += 1

    def _capture(self, _: bytes) -> None:
        self.capture_wanted = True

    def _photo(self, payload: bytes) -> None:
        if not (match := _PHOTO_ID.fullmatch(payload[:100])):
            self.ignored += 1
            return
        diagnosis_id = match[1].decode()
        self._outbox.add("photo", f"photo/{diagnosis_id}", self._frames.find(diagnosis_id) or b"")

    def _birth(self, payload: bytes) -> None:
        if payload == b"online":
            self._announce()
