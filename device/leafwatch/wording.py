"""Labels and lengths of time, as a farmer would say them."""

import re
import unicodedata
from collections.abc import Sequence

from leafwatch.diagnosis.result import HEALTHY, UNKNOWN_CAUSE

_UNKNOWN_CAUSE_WORDS = "Symptoms, cause unknown"
_FAIR_PROBABILITY = 0.25  # a hint below this would mislead more often than it helps
_MOST_HINTS = 2
_PROPER_NOUNS = re.compile(r"Septoria|Cercospora|Huanglongbing|[A-Z]{2}")


def class_key(label: str) -> str:
    """The same for names that differ only in case or separators."""
    words = re.sub(r"[\s_.,()\u2010-\u2015-]+", " ", unicodedata.normalize("NFC", label).casefold())
    return re.sub(r"(?<!\d) | (?!\d)", "", words) or label  # grade 1.2 is not grade 12


def condition_words(label: str) -> str:
    """`Wheat___brown_rust` is "brown rust"."""
    return " ".join(label.rpartition("___")[2].replace("_", " ").split())


def in_sentence(name: str) -> str:
    return name if _PROPER_NOUNS.match(name) else name[:1].lower() + name[1:]


def either_words(names: Sequence[str]) -> str:
    """One or more names as alternatives. A last word that all share is said once: "brown or yellow rust"."""
    *others, last = names
    ending = " " + last.rpartition(" ")[2]
    if all(name.endswith(ending) for name in names):
        others = [name.removesuffix(ending) for name in others]
    return f"{', '.join(others)} or {last}" if others else last


def perhaps_words(candidates: Sequence[tuple[str, float]]) -> str:
    """For example "Perhaps brown or yellow rust". Empty if no candidate has a fair probability."""
    names: dict[str, str] = {}
    probabilities: dict[str, float] = {}
    for label, probability in candidates:
        # Late blight of potato and of tomato are one hint.
        key = class_key(name := in_sentence(condition_words(label)))
        if name and key not in (class_key(HEALTHY), class_key(UNKNOWN_CAUSE)):
            names.setdefault(key, name)
            probabilities[key] = probabilities.get(key, 0) + probability
    likeliest = sorted(probabilities, key=probabilities.__getitem__, reverse=True)[:_MOST_HINTS]
    fair = [names[key] for key in likeliest if probabilities[key] >= _FAIR_PROBABILITY]
    return f"Perhaps {either_words(fair)}" if fair else ""


def cause_words(label: str, candidates: Sequence[tuple[str, float]]) -> str:
    """A label as a heading, with no full stop: "Brown rust", or "Symptoms, cause unknown. Perhaps brown rust"."""
    if label == UNKNOWN_CAUSE:
        return ". ".join(filter(None, (_UNKNOWN_CAUSE_WORDS, perhaps_words(candidates))))
    words = condition_words(label)
    return words[:1].upper() + words[1:]


def duration_words(seconds: float) -> str:
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return f"{round(seconds / length)} {unit}s"
    return "a minute" if seconds >= 45 else "a few seconds"
