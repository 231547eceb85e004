"""Prints figures beside their goals."""

import operator
import os

# Set where a benchmark runs only to prove that it still can. Its figures then mean nothing.
IS_TINY = bool(os.environ.get("LEAFWATCH_TINY_BENCHMARKS"))


def sized(full: int, tiny: int) -> int:
    return tiny if IS_TINY else full


class Report:
    def __init__(self) -> None:
        self.missed = 0

    def heading(self, text: str) -> None:
        print(f"\n{text}", flush=True)

    def row(self, what: str, value: float, at_least: float | None = None, at_most: float | None = None) -> None:
        verdict = ""
        for words, goal, holds in (("at least", at_least, operator.ge), ("at most", at_most, operator.le)):
            if goal is not None:
                verdict = f"{words} {goal:g}: {'met' if holds(value, goal) else 'MISSED'}"
                self.missed += not holds(value, goal)
        print(f"  {what:<68}{value:>9.{3 if abs(value) < 1 else 1}f}  {verdict}", flush=True)

    def close(self) -> int:
        """The exit code."""
        print(f"\nGoals missed: {self.missed}")
        return int(self.missed > 0 and not IS_TINY)
