"""Times as the reader's own clock shows them."""

import time
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from flask import request

from leafwatch.wording import duration_words


def zone() -> tzinfo:
    """The page's script leaves the browser's zone in a cookie; a hub often runs on UTC."""
    try:
        return ZoneInfo(request.cookies.get("zone", ""))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return datetime.now().astimezone().tzinfo or UTC


def clock(seconds: float) -> str:
    moment, today = datetime.fromtimestamp(seconds, zone()), datetime.now(zone())
    if moment.date() == today.date():
        return f"today {moment:%H:%M}"
    return f"{moment.day} {moment:%b}{'' if moment.year == today.year else f' {moment.year}'} {moment:%H:%M}"


def ago(seconds: float) -> str:
    age = time.time() - seconds
    return "just now" if age < 45 else f"{duration_words(age)} ago"
