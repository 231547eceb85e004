"""The models on a device: the deployed one, the taught one that runs in its place, and the one before that."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from leafwatch.daemon.config import Config
from leafwatch.diagnosis.diagnoser import Diagnoser
from leafwatch.errors import LeafwatchError, ModelError
from leafwatch.files import write_atomically
from leafwatch.model.manifest import ModelId
from leafwatch.model.model import load_model
from leafwatch.model.starters import find_model, is_same_base
from leafwatch.model.update import apply_update
from leafwatch.problems import Problems

log = logging.getLogger(__name__)
_RECORD_FILE = "record.json"


class Record(Struct, frozen=True):
    """Replacing its file is the swap, so a power cut leaves the old model or the new one."""

    version: int = 1
    base: ModelId | None = None  # this and the next two are what the models were taught for
    crop: str | None = None
    teaching_resets: int = 0
    models: tuple[str, ...] = ()  # by hash: the one to run, then the previous one. Either may be the base
    order: int = 0  # the last that was carried out or refused
    failure: str | None = None  # why it was refused


class Models:
    def __init__(self, config: Config, config_folder: Path, problems: Problems, heartbeat: Callable[[], None]) -> None:
        self.folder = Path(config.state_dir) / "models"
        self.base: ModelId | None = None
        self.running: ModelId | None = None
        self.record = Record()
        self._config, self._config_folder, self._problems, self._heartbeat = config, config_folder, problems, heartbeat
        self._damaged: set[str] = set()

    @property
    def kept(self) -> tuple[str, ...]:
        """Those that it could run without a download."""
        return tuple(model for model in self.record.models if model not in self._damaged)

    def load(self) -> Diagnoser | None:
        """None, and a problem, while the deployed model cannot be used."""
        try:
            diagnoser = self._open(self._base_path())
        except ModelError as error:  # the backlog must still go, and someone must be told
            self._problems.report("model", str(error))
            return None
        self._problems.clear("model")
        self.base = diagnoser.model_id
        self.record = self._read_record(self.base)
        for model in self.record.models:
            if model == self.base.hash:
                break
            try:
                diagnoser = self._open_taught(model)
                break
            except LeafwatchError as error:
                log.warning("%s", error)
                self._damaged.add(model)
                sentence = "The taught model cannot be used, so an earlier one runs; tap “Teach and install” again."
                self._problems.report("taught_model", sentence)
        self.running = diagnoser.model_id
        return diagnoser

    def install(self, order: int, model: str, update: bytes) -> Diagnoser | None:
        """None if the model is refused. The record then says why, and all else stays as it was."""
        assert self.base
        assert self.running
        try:
            self.folder.mkdir(exist_ok=True)
            if update:
                write_atomically(self._path_of(model), apply_update(self._base_path(), update))
            diagnoser = self._open(self._base_path()) if model == self.base.hash else self._open_taught(model)
            models = tuple(dict.fromkeys((model, self.running.hash, *self.kept)))[:2]
            self._save(Record(1, self.base, self._config.crop, self._config.teaching_resets, models, order))
        except (LeafwatchError, OSError) as error:
            cause = f"It cannot be stored: {error.strerror}." if isinstance(error, OSError) else str(error)
            self.refuse(order, cause)
            self._delete_unused()
            return None
        self.running = diagnoser.model_id
        self._damaged.discard(model)
        self._problems.clear("taught_model")
        self._delete_unused()
        log.info("It now runs the model %s (%s).", self.running.name, model[:8])
        return diagnoser

    def refuse(self, order: int, cause: str) -> None:
        log.warning("The hub's model is refused. %s", cause)
        self.record = structs.replace(self.record, order=order, failure=cause)
        if self.record.base:
            with suppress(OSError):  # after a restart, the hub would send it again
                self._save(self.record)

    def _read_record(self, base: ModelId) -> Record:
        try:
            record = msgspec.json.decode((self.folder / _RECORD_FILE).read_bytes(), type=Record)
        except FileNotFoundError:
            return Record()
        except (OSError, ValueError, msgspec.DecodeError):
            sentence = "Its note of the taught model is damaged, so the untaught one runs; tap “Teach and install”."
            self._problems.report("taught_model", sentence)
            return Record()
        is_same_use = (record.crop, record.teaching_resets) == (self._config.crop, self._config.teaching_resets)
        if not (record.base and is_same_use and is_same_base(record.base, base)):
            return Record(order=record.order)
        models = (base.hash if model == record.base.hash else model for model in record.models)
        return structs.replace(record, base=base, models=tuple(models))

    def _save(self, record: Record) -> None:
        write_atomically(self.folder / _RECORD_FILE, msgspec.json.encode(record))
        self.record = record

    def _delete_unused(self) -> None:
        for path in set(self.folder.glob("*.leafmodel")) - set(map(self._path_of, self.record.models)):
            with suppress(OSError):
                path.unlink()

    def _base_path(self) -> Path:
        return find_model(self._config.model, self._config_folder)

    def _path_of(self, model: str) -> Path:
        return self.folder / f"{model}.leafmodel"

    def _open_taught(self, model: str) -> Diagnoser:
        diagnoser = self._open(self._path_of(model), f"{self._base_path().stem}-taught")
        if diagnoser.model_id.hash != model:
            raise ModelError("It is not the model that the hub named.")
        return diagnoser

    def _open(self, path: Path, name: str | None = None) -> Diagnoser:
        return Diagnoser(load_model(path, name), self._config.crop, heartbeat=self._heartbeat)
