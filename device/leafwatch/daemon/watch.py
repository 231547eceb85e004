"""One turn: capture, diagnose, store."""

import logging
import uuid
import zlib
from dataclasses import dataclass, field

import msgspec
from msgspec import structs

from leafwatch.cameras.camera import Camera, Frame
from leafwatch.daemon.alerts import AlertRules
from leafwatch.daemon.clock import Clock, clock_is_synced, utc_timestamp
from leafwatch.daemon.config import Config
from leafwatch.daemon.kept_frames import KeptFrames
from leafwatch.daemon.memory import Memory
from leafwatch.daemon.thumbnails import ThumbnailMaker, takes_thumbnail
from leafwatch.diagnosis.diagnoser import Diagnoser
from leafwatch.diagnosis.quality import is_dark
from leafwatch.diagnosis.result import Diagnosis
from leafwatch.errors import CameraError, LeafwatchError
from leafwatch.mqtt.messages import Activity, Alert, CameraState, Report
from leafwatch.mqtt.outbox import Outbox
from leafwatch.mqtt.store import Store
from leafwatch.problems import Problems

log = logging.getLogger(__name__)

_NIGHT_LUX = 30  # a camera's gain makes dusk look like day, in the wrong colours


@dataclass
class Watch:
    config: Config
    camera: Camera
    diagnoser: Diagnoser | None  # None if the model's probes failed
    outbox: Outbox
    memory: Memory
    clock: Clock
    frames: KeptFrames
    thumbnails: ThumbnailMaker
    problems: Problems
    activity: Activity = "starting"
    camera_state: CameraState = "untried"
    diagnosed: int = 0
    rules: AlertRules = field(init=False)

    def __post_init__(self) -> None:
        config = self.config
        self.rules = AlertRules(config.alerts, config.device_id, config.camera.interval_seconds, self.memory.alerts)

    def turn(self, asked: bool = False) -> None:
        """A frame that someone asked for is diagnosed even at night and out of season."""
        today, season = self.clock.today(), self.config.season
        resting = bool(season and today and not season.includes(today))
        if resting:
            self.rules.rest(self.clock.elapsed())
        if resting and not asked:
            self._set_activity("out_of_season")
            self._store([])
            return
        try:
            self._look(asked, resting)
            self.problems.clear("diagnosis")
        except CameraError as error:
            self.camera_state = "failing"
            self._fault("camera", str(error))
        except Exception as error:  # the next frame may well be fine
            cause = str(error) if isinstance(error, LeafwatchError) else f"{error!r}."
            self._fault("diagnosis", f"A frame could not be diagnosed: {cause}")

    def _look(self, asked: bool, resting: bool) -> None:
        if self.diagnoser is None:
            self._fault("model", self.problems.current()["model"])
            return
        frame, captured_at = self.camera.capture(), utc_timestamp()
        dark = is_dark(frame.rgb) or (frame.lux is not None and frame.lux < _NIGHT_LUX)
        # Noise makes any two real frames differ, unless they are black.
        previous, self.memory.frame_checksum = self.memory.frame_checksum, zlib.crc32(frame.rgb.tobytes())
        if previous == self.memory.frame_checksum and not dark and not frame.replayed:
            raise CameraError("The camera's picture is frozen; check its cable, or switch the unit off and on.")
        self.camera_state = "ok"
        self.problems.clear("camera")
        if dark and not asked:
            self._set_activity("night")
            self._store(self.rules.no_frame(self.clock.elapsed(), "the picture is dark, as if the lens were covered"))
            return
        diagnosis = self.diagnoser.diagnose(frame.rgb, frame.source)
        self._set_activity("out_of_season" if resting else "night" if dark else "watching")
        self._report(frame, captured_at, diagnosis, counts=not resting and not dark, asked=asked)

    def _report(self, frame: Frame, captured_at: str, diagnosis: Diagnosis, counts: bool, asked: bool) -> None:
        now, diagnosis_id, memory = self.clock.elapsed(), uuid.uuid4().hex, self.memory
        alerts = self.rules.frame(now, diagnosis) if counts else []
        alerts = [self.rules.with_picture(alert, diagnosis_id) for alert in alerts]
        raises = any(alert.event == "raised" for alert in alerts)
        sort = self.frames.season_sort(now, diagnosis, bool(memory.alerts.open), raises) if counts else None
        wants_picture = takes_thumbnail(self.config.thumbnails, diagnosis, now, memory.thumbnail_at, asked or raises)
        memory.thumbnail_at = now if wants_picture else memory.thumbnail_at
        memory.clock = self.clock.read()

        def add(store: Store) -> None:
            memory.newest = Report(
                **structs.asdict(diagnosis),
                id=diagnosis_id,
                device_id=self.config.device_id,
                captured_at=captured_at,
                clock_synced=clock_is_synced(),
                stream=store.stream,
                sequence=store.next_sequence(),
                sampled=sort is not None,
            )
            store.add("diagnosis", "diagnosis", msgspec.json.encode(memory.newest))
            if not alerts:  # else only with them: after a power cut in between, the next frame raises them
                memory.save(store)

        self.outbox.write(add)
        self.diagnosed += 1
        log.info("%s: %s (%s)", diagnosis.source, diagnosis.status, diagnosis.label or diagnosis.reason)
        self.frames.keep(now, frame.rgb, diagnosis_id, sort)
        if alerts:
            picture = self.thumbnails.draw_now(frame.rgb, diagnosis, diagnosis_id) if wants_picture else None
            self._store(alerts, picture)
        elif wants_picture:
            self.thumbnails.submit(frame.rgb, diagnosis, diagnosis_id)

    def _fault(self, part: str, sentence: str) -> None:
        self.problems.report(part, sentence)
        self.activity = "fault"
        self._store(self.rules.no_frame(self.clock.elapsed(), sentence))

    def _store(self, alerts: list[Alert], picture: bytes | None = None) -> None:
        self.memory.clock = self.clock.read()

        def add(store: Store) -> None:
            for alert in alerts:
                store.add("alert", "alert", msgspec.json.encode(alert))
            if picture:
                store.add("alert_picture", "thumbnail", picture)
            self.memory.save(store)

        self.outbox.write(add)
        for alert in alerts:
            log.warning("Alert %s: %s", alert.event, alert.message)

    def _set_activity(self, activity: Activity) -> None:
        news = {"night": "It is dark; diagnoses wait for daylight.", "out_of_season": "The crop is out of season."}
        if activity != self.activity and activity in news:
            log.info("%s", news[activity])
        self.activity = activity
