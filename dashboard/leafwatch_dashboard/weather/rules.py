"""Published infection rules. Each takes a timeline and gives every day's risk. docs/weather.md has their limits."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from leafwatch.wording import class_key
from leafwatch_dashboard.weather.readings import HOUR, HUMID_PERCENT, Span

Risk: TypeAlias = Literal["high", "low", "unknown"]
IsDay: TypeAlias = Callable[[Span], bool]

# AHDB and the James Hutton Institute, 2017.
_HUTTON_CELSIUS, _HUTTON_HUMID_HOURS = 10, 6
_HUTTON_MOST_MISSING_HOURS = 3  # ours: a short gap must not silence a warning
# MacHardy and Gadoury 1989, as tabled by West Virginia University: the wet hours needed, by °F.
MILLS_HOURS = {34: 41, 36: 35, 37: 30, 39: 28, 41: 21, 43: 18, 45: 15, 46: 13, 48: 12, 50: 11, 52: 9}
MILLS_HOURS |= {54: 8, 55: 8, 57: 7, 59: 7, 61: 6, 75: 6, 77: 8, 79: 11}
_MILLS_DRY_HOURS = 8
_MILLS_BEST_CELSIUS = 20
_MORNING_HOUR, _EVENING_HOUR = 6, 20  # ours, where the place and so the sun are not known
_ROUNDING = 1e-6


@dataclass(frozen=True)
class DayRisk:
    day: date
    risk: Risk
    hours: float  # Hutton: the day's humid hours. The others: its longest wet spell, which may have begun earlier
    celsius: float | None  # Hutton: the day's minimum. The others: that spell's mean


@dataclass(frozen=True)
class _Wetting:
    """A wet spell so far."""

    day: date
    hours: float
    celsius: float
    has_infected: bool


def by_the_clock(span: Span) -> bool:
    return _MORNING_HOUR <= span.clock_hour < _EVENING_HOUR


def _days(spans: Sequence[Span]) -> dict[date, list[Span]]:
    days = defaultdict(list)
    for span in spans:
        days[span.day].append(span)
    return days


def hutton(spans: Sequence[Span], _: IsDay = by_the_clock) -> list[DayRisk]:
    """High on the second of two days that each have a minimum of 10 °C, and 6 hours at 90 % humidity."""
    risks, qualified = [], dict[date, bool | None]()
    for day, own in _days(spans).items():
        minimum = min((span.celsius for span in own if span.celsius is not None), default=None)
        humid_hours = sum(span.hours for span in own if (span.humidity or 0) >= HUMID_PERCENT)
        missing_hours = sum(span.hours for span in own if span.celsius is None or span.humidity is None)
        is_met = minimum is not None and minimum >= _HUTTON_CELSIUS and humid_hours + _ROUNDING >= _HUTTON_HUMID_HOURS
        today = None if missing_hours > (_HUTTON_MOST_MISSING_HOURS if is_met else 0) else is_met
        qualified[day], yesterday = today, qualified.get(day - timedelta(1))
        is_low = not missing_hours and False in (today, yesterday)
        risks.append(
            DayRisk(day, "high" if today and yesterday else "low" if is_low else "unknown", humid_hours, minimum)
        )
    return risks


def mills_hours(celsius: float) -> float:
    """The table has whole degrees. Between its rows the hours are interpolated. Outside it, none are enough."""
    return float(np.interp(round(1.8 * celsius + 32), [*MILLS_HOURS], [*MILLS_HOURS.values()], np.inf, np.inf))


def mills(spans: Sequence[Span], is_day: IsDay = by_the_clock) -> list[DayRisk]:
    """Wet hours count from the start of rain, or from the morning after rain at night, until 8 hours are dry."""

    def wettings(spans: Sequence[Span]) -> Iterator[_Wetting]:
        hours = degree_hours = dry_seconds = 0.0
        has_rained = is_counting = has_infected = False
        for span in spans:
            is_wet = span.is_wet and span.celsius is not None
            dry_seconds = 0 if is_wet else dry_seconds + span.seconds
            if dry_seconds >= _MILLS_DRY_HOURS * HOUR:
                hours = degree_hours = 0
                has_rained = has_infected = False
            has_rained = has_rained or span.may_be_rain
            is_counting = has_rained and (is_counting or is_day(span))
            if is_wet and is_counting:
                hours, degree_hours = hours + span.hours, degree_hours + span.hours * (span.celsius or 0)
                has_infected = has_infected or hours + _ROUNDING >= mills_hours(degree_hours / hours)
                yield _Wetting(span.day, hours, degree_hours / hours, has_infected)

    return _wetness_risks(spans, wettings, _MILLS_BEST_CELSIUS)


def _degree_hours(
    needed: float, least: float, best: float, most: float, spans: Sequence[Span], _: IsDay = by_the_clock
) -> list[DayRisk]:
    """Pessl's form: the temperatures of unbroken wet hours are added up. Above the best, a warmer hour adds less."""

    def wettings(spans: Sequence[Span]) -> Iterator[_Wetting]:
        hours = degree_hours = total = 0.0
        for span in spans:
            if not span.is_wet or span.celsius is None:
                hours = degree_hours = total = 0
                continue
            hours, degree_hours = hours + span.hours, degree_hours + span.hours * span.celsius
            total += span.hours * min(span.celsius, 2 * best - span.celsius) * (least < span.celsius < most)
            yield _Wetting(span.day, hours, degree_hours / hours, total + _ROUNDING >= needed)

    return _wetness_risks(spans, wettings, min(best, most - _ROUNDING))


# Pessl Instruments' model notes for Puccinia striiformis and P. triticina.
yellow_rust = partial(_degree_hours, 80, 5, 20, 20)
brown_rust = partial(_degree_hours, 90, 5, 22.5, 30)


def _wetness_risks(
    spans: Sequence[Span], wettings: Callable[[Sequence[Span]], Iterator[_Wetting]], best_celsius: float
) -> list[DayRisk]:
    """A day is low only if it has no gap, and would be low even with the worst weather in every earlier gap."""
    worst_case = [
        replace(span, celsius=best_celsius, is_wet=True, may_be_rain=True) if _is_gap(span) else span for span in spans
    ]
    doubtful = {span.day for span in spans if _is_gap(span)}
    doubtful |= {wetting.day for wetting in wettings(worst_case) if wetting.has_infected} if doubtful else set()
    worst = {span.day: _Wetting(span.day, 0, 0, False) for span in spans}
    for wetting in wettings(spans):
        worst[wetting.day] = max(worst[wetting.day], wetting, key=lambda item: (item.has_infected, item.hours))
    return [
        DayRisk(
            day,
            "high" if wetting.has_infected else "unknown" if day in doubtful else "low",
            wetting.hours,
            wetting.celsius if wetting.hours else None,
        )
        for day, wetting in worst.items()
    ]


def _is_gap(span: Span) -> bool:
    return span.is_wet is None or span.celsius is None


@dataclass(frozen=True)
class Rule:
    name: str
    label: str  # of the class with this disease
    title: str
    assess: Callable[[Sequence[Span], IsDay], list[DayRisk]]
    incubation_days: tuple[int, int]  # from a high day until symptoms show
    uses_wetness: bool = True

    @property
    def disease(self) -> str:
        return self.label.rpartition("___")[2].lower()


# Blight takes 4 to 6 days, and may have begun on the day before a Hutton day.
_HUTTON = Rule("hutton", "Potato___Late_blight", "the Hutton criteria", hutton, (3, 6), uses_wetness=False)
_BY_CROP = {
    "potato": [_HUTTON],
    "tomato": [_HUTTON],
    "apple": [Rule("mills", "Apple___Apple_scab", "the revised Mills table", mills, (9, 17))],
    "wheat": [
        Rule("pessl_yellow_rust", "Wheat___yellow_rust", "Pessl's yellow rust model", yellow_rust, (14, 14)),
        Rule("pessl_brown_rust", "Wheat___brown_rust", "Pessl's brown rust model", brown_rust, (10, 14)),
    ],
}
RULES = {rule.name: rule for rules in _BY_CROP.values() for rule in rules}
CROPS = tuple(_BY_CROP)
_SYNONYMS = {"potatoes": "potato", "tomatoes": "tomato", "apples": "apple"}
_SYNONYMS |= {class_key(f"{kind} wheat"): "wheat" for kind in ("winter", "spring", "durum", "bread")}


def rules_for(crop: str | None) -> list[Rule]:
    key = class_key(crop or "")
    return _BY_CROP.get(_SYNONYMS.get(key, key), [])
