"""Runs `leafwatch teach` on the farm's labels, and orders the result for the cameras.

It runs in a process of its own: that returns all its memory, and can fail without harm to the page or the alerts.
"""

import os
import sqlite3
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import msgspec
from msgspec import Struct

from leafwatch.errors import LeafwatchError
from leafwatch.model.archive import read_archive
from leafwatch.model.update import make_update
from leafwatch_dashboard import labels, model_orders, teachings
from leafwatch_dashboard.database import transaction
from leafwatch_dashboard.fields import all_fields
from leafwatch_dashboard.model_library import BaseModel, base_models
from leafwatch_dashboard.teachings import Teaching
from leafwatch_dashboard.tile_export import write_tiles

# One core and one copy of the encoder, so that a Pi has room for the rest.
_ONE_CORE = {"LOKY_MAX_CPU_COUNT": "1", "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
_ERROR_PREFIX = "leafwatch: "


class _Result(Struct):
    written: bool
    sentences: list[str]


@dataclass(frozen=True)
class Teacher:
    command: Sequence[str]
    models_folder: Path | None
    scratch_folder: Path
    stopping: threading.Event

    def work(self, database: sqlite3.Connection) -> None:
        """One that a restart has cut short is still waiting, and begins again."""
        if not (teaching := teachings.next_waiting(database)):
            return
        try:
            with TemporaryDirectory(dir=self.scratch_folder) as scratch:
                self._teach(database, teaching, Path(scratch))
        except InterruptedError:
            pass
        except (LeafwatchError, OSError, ValueError, msgspec.DecodeError) as error:
            teachings.give_up(database, teaching, "failed", [str(error)])

    def _teach(self, database: sqlite3.Connection, teaching: Teaching, scratch: Path) -> None:
        every_field = all_fields(database, base_models(self.models_folder))
        fields = [field for field in every_field if field.group == teaching.group]
        if not fields or not (base := fields[0].base):
            raise LeafwatchError("No field has that crop and model any more.")
        examples = labels.examples_for(database, fields[0].crop)
        model, update, sentences = base.hash, b"", ["No label is left, so this is the untaught model."]
        if examples:
            with (scratch / "examples.zip").open("wb") as file:
                unused = write_tiles(database, examples, [], UTC, file)
            result = self._run(base, scratch / "examples.zip", taught := scratch / "taught.leafmodel")
            if unused:
                result.sentences.append(f"Pictures that were too poor to use, or showed no leaf: {unused}.")
            if not result.written:
                teachings.give_up(database, teaching, "refused", result.sentences)
                return
            model, update, sentences = read_archive(taught).sha256, make_update(base.path, taught), result.sentences
        with transaction(database):
            teachings.succeed(database, teaching, labels.digest(examples), model, update, sentences)
            model_orders.order_for(database, fields, time.time())

    def _run(self, base: BaseModel, examples: Path, out: Path) -> _Result:
        command = [*self.command, "--json", f"--model={base.path.absolute()}", f"--out={out}", str(examples)]
        environment = os.environ | _ONE_CORE | {"TMPDIR": str(examples.parent.absolute())}
        with (
            TemporaryFile() as output,
            TemporaryFile() as errors,
            subprocess.Popen(["nice", *command], stdout=output, stderr=errors, env=environment) as process,
        ):
            while process.poll() is None:
                if self.stopping.wait(0.1):
                    process.kill()
            if self.stopping.is_set():
                raise InterruptedError
            output.seek(0)
            with suppress(msgspec.DecodeError):
                return msgspec.json.decode(output.read(), type=_Result)
            errors.seek(0)
            if process.returncode < 0:
                raise LeafwatchError("It was stopped from outside; the hub may be short of memory.")
            last_line = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise LeafwatchError(last_line.removeprefix(_ERROR_PREFIX))
