"""What each class is called, and what to do about it."""

import re
from pathlib import Path

import msgspec
from msgspec import Struct

from leafwatch.daemon.config import read_toml
from leafwatch.errors import ConfigError
from leafwatch.wording import class_key, condition_words

_BUILT_IN = Path(__file__).with_name("advice.toml")
_MOST_CHARACTERS = 120
_PROPER_NOUNS = re.compile(r"Septoria|Cercospora|Huanglongbing|[A-Z]{2}")


class Entry(Struct, frozen=True, forbid_unknown_fields=True):
    name: str = ""
    cause: str = ""
    look_for: str = ""
    first_steps: str = ""


class _File(Struct, forbid_unknown_fields=True):
    caution: str = ""
    classes: dict[str, Entry] = {}


def in_sentence(name: str) -> str:
    return name if _PROPER_NOUNS.match(name) else name[:1].lower() + name[1:]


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
        entry, words = self.entry(label or ""), condition_words(label or "")[:_MOST_CHARACTERS] or "a disease"
        return entry.name if entry and entry.name else words[:1].upper() + words[1:]
