"""Makes thumbnails beside the loop, so that one can never hold up a diagnosis."""

import logging
import math
import threading
from typing import Literal, TypeAlias

from leafwatch.arrays import Rgb
from leafwatch.diagnosis.result import Diagnosis
from leafwatch.explanation.illustration import illustrate
from leafwatch.explanation.thumbnail import draw_thumbnail
from leafwatch.model.model import Model
from leafwatch.mqtt.outbox import Outbox

log = logging.getLogger(__name__)

When: TypeAlias = Literal["diseased", "always", "never"]
_DAY_SECONDS = 24 * 3600


class ThumbnailSchedule:
    def __init__(self, when: When) -> None:
        self._when = when
        self._last_sent = -math.inf

    def takes(self, diagnosis: Diagnosis, now: float) -> bool:
        # The daily picture waits for daylight, or a device started at night would only ever show the dark.
        patience = _DAY_SECONDS * (1.5 if diagnosis.status == "poor_image" else 1)
        due = now - self._last_sent >= patience
        if self._when == "never" or not (due or self._when in ("always", diagnosis.status)):
            return False
        self._last_sent = now
        return True


class ThumbnailMaker:
    """Only the newest frame waits: the topic holds one picture, and a backlog of frames would fill the memory."""

    def __init__(self, model: Model, outbox: Outbox) -> None:
        self._model = model
        self._outbox = outbox
        self._waiting: tuple[Rgb, Diagnosis, str] | None = None
        self._changed = threading.Condition()
        self._stopping = False
        self._last_problem = ""
        self._thread = threading.Thread(target=self._run, name="thumbnails", daemon=True)
        self._thread.start()

    def submit(self, rgb: Rgb, diagnosis: Diagnosis, diagnosis_id: str) -> None:
        with self._changed:
            self._waiting = (rgb, diagnosis, diagnosis_id)
            self._changed.notify()

    def stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self._thread.join(timeout=5)

    def _run(self) -> None:
        while job := self._next_job():
            try:
                self._outbox.set_thumbnail(self._draw(*job))
            except Exception as error:  # whatever went wrong, the next frame deserves its picture
                self._report(f"A thumbnail was lost: {error}")
            del job  # a frame is large, and the next may be ten minutes away

    def _next_job(self) -> tuple[Rgb, Diagnosis, str] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._stopping)
            job, self._waiting = self._waiting, None
            return None if self._stopping else job

    def _draw(self, rgb: Rgb, diagnosis: Diagnosis, diagnosis_id: str) -> bytes:
        try:
            return illustrate(self._model, rgb, diagnosis, diagnosis_id).jpeg
        except Exception as error:  # a picture without marks is still worth sending
            self._report(f"Thumbnails go without an explanation: {error}")
            return draw_thumbnail(diagnosis, rgb, comment=diagnosis_id)

    def _report(self, problem: str) -> None:
        if problem != self._last_problem:
            log.warning("%s", problem)
        self._last_problem = problem
