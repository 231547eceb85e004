"""Sends the outbox to the broker, and reconnects for as long as it takes."""

import logging
import threading
import time
from contextlib import closing

from paho.mqtt.client import Client, error_string
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from leafwatch.errors import OutboxError
from leafwatch.mqtt.outbox import Message, Outbox
from leafwatch.mqtt.settings import MqttSettings
from leafwatch.mqtt.topics import device_topic

log = logging.getLogger(__name__)

_PROTOCOLS = {"5": MQTTProtocolVersion.MQTTv5, "3.1.1": MQTTProtocolVersion.MQTTv311}
_ANSWER_SECONDS = 30
_THUMBNAIL_ATTEMPTS = 3
_POLL_SECONDS = 0.2
_RETRY_SECONDS = (1, 60)


class Connection:
    """One connection, driven by the caller's thread. Every failure is a ConnectionError or other OSError.

    It is never reused: paho would resend from its own queue, beside the outbox.
    """

    def __init__(self, settings: MqttSettings, device_id: str) -> None:
        self._device_id = device_id
        self._answers: dict[int | None, ReasonCode] = {}  # by message id; None for the connect
        self._client = Client(
            CallbackAPIVersion.VERSION2, f"leafwatch-{device_id}", protocol=_PROTOCOLS[settings.protocol]
        )
        self._client.on_connect = lambda _c, _u, _flags, reason, _p: self._answers.update({None: reason})
        self._client.on_publish = lambda _c, _u, mid, reason, _p: self._answers.update({mid: reason})
        self._client.will_set(device_topic(device_id, "availability"), "offline", qos=1, retain=True)
        if settings.encrypted:
            self._client.tls_set()
        self._client.connect(settings.host, settings.port)

    def wait_until_accepted(self) -> None:
        self._expect_success(None, "the connection")

    def publish(self, topic: str, payload: bytes, retain: bool = False) -> None:
        """Return once the broker has taken the message."""
        sent = self._client.publish(device_topic(self._device_id, topic), payload, qos=1, retain=retain)
        self._expect_success(sent.mid, f"a message on {topic}")

    def poll(self) -> None:
        code = self._client.loop(_POLL_SECONDS)
        if code != MQTTErrorCode.MQTT_ERR_SUCCESS and not self._answers:
            raise ConnectionError(error_string(code))

    def say_goodbye(self) -> None:
        self.publish("availability", b"offline", retain=True)  # a clean disconnect sends no will
        self._client.disconnect()

    def close(self) -> None:
        if open_socket := self._client.socket():
            open_socket.close()

    def _expect_success(self, mid: int | None, what: str) -> None:
        deadline = time.monotonic() + _ANSWER_SECONDS
        while mid not in self._answers:
            if time.monotonic() > deadline:
                raise ConnectionError(f"no answer to {what} in {_ANSWER_SECONDS} seconds")
            self.poll()
        reason = self._answers.pop(mid)
        if reason.is_failure:
            raise ConnectionRefusedError(f"it refused {what}: {reason}")


class Link:
    """One message is in flight at a time, which keeps the order through any failure."""

    def __init__(self, settings: MqttSettings, device_id: str, outbox: Outbox) -> None:
        self._settings = settings
        self._device_id = device_id
        self._url = settings.url
        self._outbox = outbox
        self._stopping = threading.Event()
        self._problem: str | None = None
        self._retry_seconds = _RETRY_SECONDS[0]
        self._failed_thumbnails = 0
        self._thread = threading.Thread(target=self._run, name="mqtt", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(timeout=5)

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                with closing(Connection(self._settings, self._device_id)) as connection:
                    self._serve(connection)
            except (OSError, UnicodeError, OutboxError) as error:
                if str(error) != self._problem:
                    log.warning("Cannot deliver to %s (%s); messages wait in the outbox.", self._url, error)
                self._problem = str(error)
                self._stopping.wait(self._retry_seconds)
                self._retry_seconds = min(2 * self._retry_seconds, _RETRY_SECONDS[1])

    def _serve(self, connection: Connection) -> None:
        connection.wait_until_accepted()
        connection.publish("availability", b"online", retain=True)
        while not self._stopping.is_set():
            if message := self._outbox.next_to_send():
                self._send(connection, message)
            else:
                connection.poll()
            if self._problem:
                log.info("Delivering to %s again.", self._url)
            self._problem, self._retry_seconds = None, _RETRY_SECONDS[0]
        connection.say_goodbye()

    def _send(self, connection: Connection, message: Message) -> None:
        is_thumbnail = message.topic == "thumbnail"
        try:
            connection.publish(message.topic, message.payload, retain=is_thumbnail)
        except OSError as error:
            if not is_thumbnail:
                raise
            # A broker may deny pictures, or hang up on their size. That must not keep diagnoses waiting.
            self._failed_thumbnails += 1
            if self._failed_thumbnails == 1:
                log.warning("The broker did not take a thumbnail (%s).", error)
            if self._failed_thumbnails >= _THUMBNAIL_ATTEMPTS:
                self._outbox.remove(message)
            if not isinstance(error, ConnectionRefusedError):
                raise
        else:
            self._outbox.remove(message)
            if is_thumbnail:
                self._failed_thumbnails = 0
