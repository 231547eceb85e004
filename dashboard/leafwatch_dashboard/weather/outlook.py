"""A field's stored risks, as the page, the notices and Home Assistant tell them."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import msgspec
from msgspec import Struct

from leafwatch_dashboard import field_settings
from leafwatch_dashboard.field_settings import FieldSettings
from leafwatch_dashboard.weather import spells
from leafwatch_dashboard.weather.rules import RULES, DayRisk, Risk, Rule
from leafwatch_dashboard.weather.spells import Spell

_RECENT_DAYS = 40  # holds every spell whose symptoms may still come
_STALE_SECONDS = 1800


class Status(Struct, frozen=True, kw_only=True):
    """Of a field's weather, when it was last assessed."""

    assessed_at: float
    rules: tuple[str, ...]
    read_at: float | None = None  # this and the next two are of the last sound reading
    celsius: float | None = None
    humidity: float | None = None
    trouble: str | None = None
    is_trouble_told: bool = False
    wetness_note: str = ""
    forecast: dict[str, list[date]] = {}  # by rule, the high days to come


@dataclass(frozen=True)
class RuleOutlook:
    rule: Rule
    risk: Risk  # of yesterday and today so far
    days: list[DayRisk]
    pending: list[Spell]  # whose symptoms may still come, the oldest first
    forecast: list[date]
    sentences: list[str]

    @property
    def needs_attention(self) -> bool:
        return bool(self.pending or self.forecast)


@dataclass(frozen=True)
class Outlook:
    settings: FieldSettings
    status: Status
    rules: list[RuleOutlook]

    @property
    def needs_attention(self) -> bool:
        return bool(self.status.trouble) or any(rule.needs_attention for rule in self.rules)


def find_status(database: sqlite3.Connection, field_id: str) -> Status | None:
    row = database.execute("SELECT status FROM weather_status WHERE field = ?", (field_id,)).fetchone()
    return msgspec.json.decode(row[0], type=Status) if row else None


def stored_days(database: sqlite3.Connection, field_id: str, rule: Rule, since: date = date.min) -> list[DayRisk]:
    query = "SELECT day, risk, hours, celsius FROM risk_days WHERE field = ? AND rule = ? AND day >= ? ORDER BY day"
    rows = database.execute(query, (field_id, rule.name, since.isoformat()))
    return [DayRisk(date.fromisoformat(day), *rest) for day, *rest in rows]


def all_spells(database: sqlite3.Connection, field_id: str) -> list[Spell]:
    return [spell for rule in RULES.values() for spell in spells.spells_of(rule, stored_days(database, field_id, rule))]


def find_outlook(database: sqlite3.Connection, field_id: str, now: float) -> Outlook | None:
    """None for a field without weather."""
    if not (status := find_status(database, field_id)):
        return None
    settings = field_settings.find(database, field_id)
    today, is_current = settings.day_of(now), not status.trouble and abs(now - status.assessed_at) < _STALE_SECONDS
    outlooks = []
    for rule in (RULES[name] for name in status.rules if name in RULES):
        days = stored_days(database, field_id, rule, today - timedelta(_RECENT_DAYS))
        risk = _risk_now([day for day in days if (today - day.day).days <= 1], is_current)
        pending = [spell for spell in spells.spells_of(rule, days) if spell.symptoms_until >= today]
        forecast = [day for day in status.forecast.get(rule.name, ()) if day >= today]
        sentences = _sentences(rule, risk, days, pending, forecast, settings.shows_fahrenheit)
        outlooks.append(RuleOutlook(rule, risk, days, pending, forecast, sentences))
    return Outlook(settings, status, outlooks)


def _risk_now(latest: Sequence[DayRisk], is_current: bool) -> Risk:
    risks = [day.risk for day in latest]
    return "high" if "high" in risks else "low" if is_current and risks == ["low", "low"] else "unknown"


def _sentences(
    rule: Rule, risk: Risk, days: list[DayRisk], pending: list[Spell], forecast: list[date], in_fahrenheit: bool
) -> list[str]:
    sentences = []
    if pending:
        earlier = [spells.day_words(spell.first_day) for spell in pending[:-1]]
        sentences.append(spells.infection_words(pending[-1], in_fahrenheit))
        if earlier:
            sentences.append(f"Earlier spells began on {', '.join(earlier)}.")
        sentences.append(spells.symptom_words(pending[0].symptoms_from, pending[-1].symptoms_until))
    elif risk == "low":
        sentences.append(f"Yesterday: {spells.hours_words(rule, days[-2], in_fahrenheit)}.")
    if risk == "unknown":
        sentences.insert(0, "Readings of yesterday or today are missing.")
    if forecast:
        sentences.append(f"The forecast gives a high risk on {', '.join(map(spells.day_words, forecast))}.")
    return sentences
