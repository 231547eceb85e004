"""How many sick tiles mistakes alone can explain."""

import math


def beyond_chance(tiles: int, false_alarm_rate: float, risk: float) -> int:
    """The fewest sick tiles that mistakes alone would reach, in a healthy frame, with at most this risk."""
    log_chance = tiles * math.log1p(-false_alarm_rate)
    at_least = 1.0
    for count in range(1, tiles + 1):
        at_least -= math.exp(log_chance)
        if at_least <= risk:
            return count
        log_chance += math.log((tiles - count + 1) / count * false_alarm_rate / (1 - false_alarm_rate))
    return tiles
