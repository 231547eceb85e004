"""Intervals and rank tests."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct
from scipy import stats


class Estimate(Struct):
    mean: float
    low: float
    high: float


class Ranking(Struct):
    runs: int
    mean_ranks: dict[str, float]  # 1 is best; best first
    accuracies: dict[str, list[float]]
    chi_squared: float
    p_value: float
    critical_difference: float


def estimate(fold_accuracies: Sequence[float]) -> Estimate:
    """A 95 % t interval, widened as by Nadeau and Bengio because the folds share their training photos."""
    count, mean = len(fold_accuracies), float(np.mean(fold_accuracies))
    error = np.sqrt(np.var(fold_accuracies, ddof=1) * (1 / count + 1 / (count - 1)))
    margin = float(stats.t.ppf(0.975, count - 1) * error)
    return Estimate(mean, max(0, mean - margin), min(1, mean + margin))


def critical_difference(classifiers: int, runs: int) -> float:
    """Nemenyi's, at the 5 % level."""
    q = stats.studentized_range.ppf(0.95, classifiers, np.inf) / np.sqrt(2)
    return float(q * np.sqrt(classifiers * (classifiers + 1) / (6 * runs)))


def rank(accuracies: Mapping[str, Sequence[float]]) -> Ranking:
    table = np.array(list(accuracies.values()))
    ranks = dict(zip(accuracies, stats.rankdata(-table, axis=0).mean(axis=1).tolist(), strict=True))
    chi_squared, p_value = (0, 1) if (table == table[0]).all() else stats.friedmanchisquare(*table)
    return Ranking(
        runs=table.shape[1],
        mean_ranks=dict(sorted(ranks.items(), key=lambda item: item[1])),
        accuracies={name: list(values) for name, values in accuracies.items()},
        chi_squared=float(chi_squared),
        p_value=float(p_value),
        critical_difference=critical_difference(*table.shape),
    )


def cliques(ranking: Ranking) -> list[list[str]]:
    """The longest runs of classifiers whose ranks are too close to tell apart."""
    found: list[list[str]] = []
    for low in ranking.mean_ranks.values():
        run = [name for name, other in ranking.mean_ranks.items() if low <= other < low + ranking.critical_difference]
        if len(run) > 1 and not (found and set(run) <= set(found[-1])):
            found.append(run)
    return found
