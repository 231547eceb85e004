"""leafwatch risk"""

import json
from argparse import Namespace
from collections import Counter
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from leafwatch.errors import ConfigError
from leafwatch.wording import either_words
from leafwatch_dashboard.weather import spells
from leafwatch_dashboard.weather.readings import cleaned, timeline
from leafwatch_dashboard.weather.rules import CROPS, DayRisk, Rule, by_the_clock, rules_for
from leafwatch_dashboard.weather.station_file import read_station_file


def run(arguments: Namespace) -> int:
    if not (rules := rules_for(arguments.crop)):
        raise ConfigError(f"There is no infection rule for {arguments.crop!r}; choose {either_words(CROPS)}.")
    try:
        zone = ZoneInfo(arguments.time_zone) if arguments.time_zone else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ConfigError(f"{arguments.time_zone!r} is not a time zone; write it like Europe/Dublin.") from None
    readings = cleaned(read_station_file(arguments.weather, zone))
    spans = timeline(readings)
    risks = [(rule, rule.assess(spans, by_the_clock)) for rule in rules]
    if arguments.json:
        objects = [_as_object(rule, day) for rule, days in risks for day in days]
        print("\n".join(json.dumps(item) for item in sorted(objects, key=lambda item: str(item["date"]))))
        return 0
    for rule, days in risks:
        _print_days(rule, days)
    if rules[0].uses_wetness:
        print(spells.wetness_note(readings), end=" ")
    print(spells.NOT_A_DIAGNOSIS)
    return 0


def _as_object(rule: Rule, day: DayRisk) -> dict[str, object]:
    spell, is_high = spells.Spell(rule, (day,)), day.risk == "high"
    return {
        "date": day.day.isoformat(),
        "rule": rule.name,
        "disease": rule.disease,
        "risk": day.risk,
        "hours": round(day.hours, 2),
        "temperature_c": None if day.celsius is None else round(day.celsius, 1),
        "symptoms_from": spell.symptoms_from.isoformat() if is_high else None,
        "symptoms_until": spell.symptoms_until.isoformat() if is_high else None,
    }


def _print_days(rule: Rule, days: list[DayRisk]) -> None:
    print(f"{rule.disease.replace('_', ' ').capitalize()}, by {rule.title}")
    found = {spell.last_day: spell for spell in spells.spells_of(rule, days)}
    for day in days:
        ending = found.get(day.day)
        look = f". {spells.symptom_words(ending.symptoms_from, ending.symptoms_until)}" if ending else ""
        print(f"{day.day}  {day.risk:<7}  {spells.hours_words(rule, day)}{look}")
    counts = Counter(day.risk for day in days)
    print(f"Days: {counts['high']} high, {counts['low']} low, {counts['unknown']} unknown. Spells: {len(found)}.\n")
