"""Makes thumbnails beside the loop, so that one can never hold up a diagnosis."""

import threading
import time
from collections.abc import Callable
from typing import Literal, TypeAlias

from leafwatch.arrays import Rgb
from leafwatch.diagnosis.result import Diagnosis
from leafwatch.explanation.illustration import Spot, illustrate, illustrate_spot
from leafwatch.explanation.thumbnail import draw_thumbnail
from leafwatch.model.model import AnyModel
from leafwatch.mqtt.outbox import Outbox
from leafwatch.problems import Problems

When: TypeAlias = Literal["diseased", "always", "never"]
ALERT_PATIENCE_SECONDS = 45  # well within the watchdog's time
_DAY_SECONDS = 24 * 3600


def takes_thumbnail(when: When, diagnosis: Diagnosis, now: float, last_at: float | None, wanted: bool = False) -> bool:
    # The daily picture waits for a good frame, or a device started at dusk would only ever show the dusk.
    patience = _DAY_SECONDS * (1.5 if diagnosis.status == "poor_image" else 1)
    due = last_at is None or now - last_at >= patience
    return when != "never" and (wanted or due or when in ("always", diagnosis.status))


class ThumbnailMaker:
    """Only the newest frame waits: the topic holds one picture, and a backlog of frames would fill the memory."""

    def __init__(self, model: AnyModel | None, outbox: Outbox, problems: Problems) -> None:
        self.model = model
        self._outbox = outbox
        self._problems = problems
        self._waiting: tuple[Rgb, Diagnosis, str] | None = None
        self._changed = threading.Condition()
        self._busy = self._stopping = False
        self._thread = threading.Thread(target=self._run, name="thumbnails", daemon=True)
        self._thread.start()

    def submit(self, rgb: Rgb, diagnosis: Diagnosis, diagnosis_id: str) -> None:
        with self._changed:
            self._waiting = (rgb, diagnosis, diagnosis_id)
            self._changed.notify()

    def draw_now(self, rgb: Rgb, diagnosis: Diagnosis, diagnosis_id: str, spot: Spot | None = None) -> bytes | None:
        """For an alert, which cannot wait the minutes that a paper's recipe or a slow board takes to explain."""
        with self._changed:
            self._waiting = None
        explained: list[bytes | None] = []
        if self.model is not None and not self.model.manifest.recipe.needs_lime_package:
            job = threading.Thread(
                target=lambda: explained.append(self._draw(rgb, diagnosis, diagnosis_id, True, spot)), daemon=True
            )
            job.start()
            deadline = time.monotonic() + ALERT_PATIENCE_SECONDS
            while job.is_alive() and time.monotonic() < deadline:
                time.sleep(0.02)
        return explained[0] if explained else self._draw(rgb, diagnosis, diagnosis_id, explained=False)

    def finish(self, heartbeat: Callable[[], None]) -> None:
        while self._waiting or self._busy:
            heartbeat()
            time.sleep(0.05)

    def stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self._thread.join(timeout=5)

    def _run(self) -> None:
        while job := self._next_job():
            if (jpeg := self._draw(*job)) and not self._stopping:
                self._outbox.add("thumbnail", "thumbnail", jpeg)
            del job  # a frame is large, and the next may be ten minutes away
            self._busy = False

    def _next_job(self) -> tuple[Rgb, Diagnosis, str] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._stopping)
            self._busy = True
            job, self._waiting = self._waiting, None
            return None if self._stopping else job

    def _draw(
        self, rgb: Rgb, diagnosis: Diagnosis, diagnosis_id: str, explained: bool = True, spot: Spot | None = None
    ) -> bytes | None:
        try:
            if self.model and explained:
                if spot:
                    jpeg = illustrate_spot(self.model, rgb, diagnosis, spot, diagnosis_id)
                else:
                    jpeg = illustrate(self.model, rgb, diagnosis, diagnosis_id).jpeg
                self._problems.clear("thumbnails")
                return jpeg
        except Exception as error:  # a picture without marks is still worth sending
            self._problems.report("thumbnails", f"Thumbnails go without an explanation: {error}")
        try:
            return draw_thumbnail(diagnosis, rgb, comment=diagnosis_id)
        except Exception as error:  # whatever went wrong, the next frame deserves its picture
            self._problems.report("thumbnails", f"A thumbnail was lost: {error}")
            return None
