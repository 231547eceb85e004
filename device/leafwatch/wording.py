"""Labels and lengths of time, as a farmer would say them."""

import re
import unicodedata


def class_key(label: str) -> str:
    """The same for names that differ only in case or separators."""
    words = re.sub(r"[\s_.,()\u2010-\u2015-]+", " ", unicodedata.normalize("NFC", label).casefold())
    return re.sub(r"(?<!\d) | (?!\d)", "", words) or label  # grade 1.2 is not grade 12


def condition_words(label: str) -> str:
    """`Wheat___brown_rust` is "brown rust"."""
    return " ".join(label.rpartition("___")[2].replace("_", " ").split())


def duration_words(seconds: float) -> str:
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return f"{round(seconds / length)} {unit}s"
    return "a minute" if seconds >= 45 else "a few seconds"
