"""Builds a daemon from its config file and runs it."""

import logging
import time
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from leafwatch.cameras.sources import open_camera
from leafwatch.daemon.aim import Aimer
from leafwatch.daemon.clock import Clock, clock_is_synced
from leafwatch.daemon.commands import Commands
from leafwatch.daemon.config import Config, read_config
from leafwatch.daemon.kept_frames import KeptFrames
from leafwatch.daemon.loop import Signals, Stopping, attend, run_loop
from leafwatch.daemon.memory import recall
from leafwatch.daemon.model_downloads import ModelDownloads
from leafwatch.daemon.models import Models
from leafwatch.daemon.photo_requests import PhotoRequests
from leafwatch.daemon.state_folder import claim
from leafwatch.daemon.status import Status
from leafwatch.daemon.systemd import Systemd
from leafwatch.daemon.thumbnails import ThumbnailMaker
from leafwatch.daemon.watch import Watch
from leafwatch.daemon.weather_sensor import WeatherReporter
from leafwatch.files import read_password
from leafwatch.mqtt.allowance import PictureAllowance
from leafwatch.mqtt.claim import Claim
from leafwatch.mqtt.credentials import secure
from leafwatch.mqtt.home_assistant import BIRTH_TOPIC
from leafwatch.mqtt.link import Link
from leafwatch.mqtt.outbox import OUTBOX_FILE, Outbox
from leafwatch.mqtt.sender import Sender
from leafwatch.mqtt.sent_log import SENT_LOG_FILE, SentLog
from leafwatch.mqtt.topics import device_topic
from leafwatch.problems import Problems

log = logging.getLogger(__name__)

_BOOT_SECONDS = 90  # how long after power-on the network and its time may take
_CLASH_SECONDS = 900  # in which two devices with one id are sure to have taken turns twice


def run_daemon(config_path: Path, signals: Signals, once: bool = False) -> bool:
    """Whether it could do its work."""
    config = read_config(config_path)
    secure(Client(CallbackAPIVersion.VERSION2), config.mqtt)  # a mistyped file name should show at once
    sleeps = once or config.power == "timer"
    while sleeps and time.monotonic() < _BOOT_SECONDS and not clock_is_synced() and not signals.stop:
        time.sleep(0.2)
    with ExitStack() as cleanup, suppress(Stopping):
        daemon = Daemon(config, config_path.parent, signals, sleeps, cleanup)
        log.info("%s is watching %s and reporting to %s.", config.device_id, config.camera.name, config.mqtt.url)
        return daemon.run_once() if once else daemon.run()
    return True


class Daemon:
    def __init__(self, config: Config, base: Path, signals: Signals, sleeps: bool, cleanup: ExitStack) -> None:
        self._config, self._signals, self._cleanup, self._systemd = config, signals, cleanup, Systemd()
        state_dir, device_id, problems = Path(config.state_dir), config.device_id, Problems()
        camera = open_camera(config.camera, base, state_dir, self._heartbeat, problems)
        models = Models(config, base, problems, self._heartbeat)
        diagnoser = models.load()
        cleanup.enter_context(claim(state_dir))
        outbox = Outbox(state_dir / OUTBOX_FILE, int(config.storage.outbox_megabytes * 1e6), problems)
        cleanup.enter_context(closing(outbox))
        memory = recall(outbox)
        if not sleeps:  # whoever has just started it wants to see the view
            memory.thumbnail_at = None
        clock = Clock(memory.clock, config.camera.interval_seconds)
        frames = KeptFrames(state_dir / "frames", int(config.storage.frames_megabytes * 1e6), problems)
        thumbnails = ThumbnailMaker(diagnoser.model if diagnoser else None, outbox, problems)
        allowance = PictureAllowance(int(config.mqtt.picture_megabytes_per_day * 1e6), outbox, clock.elapsed)
        sent = SentLog(state_dir / SENT_LOG_FILE, device_id)
        self._sender = sender = Sender(device_id, outbox, allowance, sent, problems)
        own_claim = Claim(outbox, clock.elapsed, _CLASH_SECONDS + (config.pace.two_turns if sleeps else 0))
        photos = PhotoRequests(frames, outbox, allowance.bytes_per_day, problems)
        key = read_password(Path(config.mqtt.model_key_file)) if config.mqtt.model_key_file else None
        downloads = ModelDownloads(models, key, partial(sender.retain_json, "model"))
        self._commands = Commands(
            device_id, photos.answer, downloads.hear, sender.send_again, own_claim, sender.repeat_retained
        )
        topics = [device_topic(device_id, name) for name in ("command/+", "claim")]
        topics += [BIRTH_TOPIC] if config.mqtt.home_assistant else []
        self._link = Link(config.mqtt, device_id, sender, problems, topics, self._commands.handle)
        self._watch = Watch(config, camera, models, diagnoser, outbox, memory, clock, frames, thumbnails, problems)
        self._weather = WeatherReporter(outbox, problems) if config.weather_sensor else None
        viewfinder = open_camera(config.camera, base, state_dir, self._heartbeat)
        aimer = Aimer(config, viewfinder, outbox, allowance, partial(sender.retain_json, "aim"))
        self._status = Status(self._watch, sender, allowance, self._commands, downloads, aimer, state_dir, sleeps)

    def run(self) -> bool:
        self._start_link()
        self._systemd.notify("READY=1")
        self._cleanup.callback(self._systemd.notify, "STOPPING=1")
        wait = 0.0
        if self._config.power == "timer":  # the update agent switches the board off, unless someone is working on it
            self._turn_and_deliver()
            self._status.is_done, wait = True, self._config.camera.interval_seconds
        run_loop(self._watch, self._status, self._commands, self._signals, self._heartbeat, wait)
        return True

    def run_once(self) -> bool:
        self._start_link()
        self._turn_and_deliver()
        return self._watch.activity != "fault"

    def _turn_and_deliver(self) -> None:
        self._heartbeat()
        self._watch.turn()
        while self._watch.has_more:
            self._heartbeat()
            self._watch.turn()
        self._watch.thumbnails.finish(self._heartbeat)
        self._status.publish_state()
        self._status.publish_health()
        done_at = time.monotonic()
        # The margin lets a command in that was waiting for `online`. A model is waited for while its pieces come.
        while (piece_at := self._status.downloads.heard_at) or self._link.idle_since < done_at + 0.5:
            progressed_at = max(done_at, self._sender.progressed_at, piece_at or 0)
            if time.monotonic() - progressed_at > self._config.mqtt.timeout_seconds and not self._link.is_uploading:
                log.info("What is not delivered waits in the outbox for the next run.")
                break
            self._heartbeat()
            if attend(self._watch, self._status, self._commands):
                done_at = time.monotonic()
            time.sleep(0.05)

    def _start_link(self) -> None:
        self._watch.start()
        self._status.introduce()
        self._link.start()
        self._cleanup.callback(self._link.stop)
        self._cleanup.callback(self._watch.thumbnails.stop)

    def _heartbeat(self) -> None:
        """Called from the loop's own thread as it works or waits, so a frozen loop starves the watchdog."""
        if self._signals.stop:
            raise Stopping
        if self._link.is_alive():
            self._systemd.feed_watchdog()
        if self._weather:
            self._weather.report_if_due()
        self._status.publish_health_if_due()
