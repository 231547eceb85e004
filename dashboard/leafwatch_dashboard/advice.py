"""What each class is called, and what to do about it."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from leafwatch.daemon.config import read_toml
from leafwatch.diagnosis.result import Candidate
from leafwatch.errors import ConfigError
from leafwatch.wording import cause_words, class_key, condition_words, perhaps_words

_BUILT_IN = Path(__file__).with_name("advice.toml")
_MOST_CHARACTERS = 120


class Entry(Struct, frozen=True, forbid_unknown_fields=True):
    name: str = ""
    cause: str = ""
    look_for: str = ""
    first_steps: str = ""


class _File(Struct, forbid_unknown_fields=True):
    caution: str = ""
    classes: dict[str, Entry] = {}


class Advice:
    """A user's file goes over the built-in one, field by field."""

    def __init__(self, own: Path | None = None) -> None:
        self.caution = ""
        self._entries: dict[str, Entry] = {}
        for path in filter(None, (_BUILT_IN, own)):
            try:
                file = msgspec.convert(read_toml(path), _File)
            except msgspec.ValidationError as error:
                raise ConfigError(f"{path}: {error}.") from error
            self.caution = file.caution or self.caution
            for label, entry in file.classes.items():
                given = {field: text for field, text in msgspec.structs.asdict(entry).items() if text}
                self._entries[class_key(label)] = msgspec.structs.replace(
                    self._entries.get(class_key(label), Entry()), **given
                )

    def entry(self, label: str) -> Entry | None:
        return self._entries.get(class_key(label)) or self._entries.get(class_key(condition_words(label)))

    def name(self, label: str | None) -> str:
        entry = self.entry(label or "")
        return entry.name if entry and entry.name else cause_words(label or "", ())[:_MOST_CHARACTERS] or "A disease"

    def perhaps(self, candidates: Sequence[Candidate]) -> str:
        """A sentence that hints at the likeliest causes, by their names here. It may be empty."""
        words = perhaps_words([(self.name(item.label), item.probability) for item in candidates])
        return words and f"{words}."
