"""What an estimator finds, and the form in which it is reported."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from offbench.data import Array

Estimate = dict[str, Any]


class UnavailableError(Exception):
    """The estimator does not apply. The message completes "unavailable, since ..."."""


class Interval(NamedTuple):
    value: float
    low: float
    high: float

    @classmethod
    def student(cls, value: float, variance: float, count: float) -> "Interval":
        """At 95%, where `count` independent parts gave the variance of `value`."""
        from scipy.special import stdtrit

        margin = float(stdtrit(count - 1, 0.975)) * math.sqrt(variance) if count >= 2 else math.inf
        return cls(value, value - margin, value + margin)

    @classmethod
    def of_mean(cls, values: Array) -> "Interval":
        return cls.student(float(np.mean(values)), np.var(values) / max(len(values) - 1, 1), len(values))

    def widened(self, down: float, up: float) -> "Interval":
        return Interval(self.value, self.low - down, self.high + up)

    def minus(self, other: "Interval") -> "Interval":
        """For independent errors."""
        down = math.hypot(self.value - self.low, other.high - other.value)
        up = math.hypot(self.high - self.value, other.value - other.low)
        return Interval(*[self.value - other.value] * 3).widened(down, up)

    def within(self, lowest: float, highest: float) -> "Interval":
        """It keeps its value inside it, even an impossible one."""
        low, high = min(max(self.low, lowest), self.value), max(min(self.high, highest), self.value)
        return Interval(float(self.value), float(low), float(high))


@dataclass
class Finding:
    estimate: Interval
    omits: str
    """The error that the interval leaves out."""
    diagnostics: dict[str, Any] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)
    """Reasons not to trust it."""
    gain: Interval | None = None
    """Over the logged behaviour, where the two share errors that cancel."""

    def allow_for_missing(self, share: float, lowest: float, highest: float) -> None:
        """The log says nothing of this share of the policy's episodes: they might return anything."""
        share, value = min(max(share, 0), 1), self.estimate.value
        self.widen(share * max(value - lowest, 0), share * max(highest - value, 0))

    def widen(self, down: float, up: float) -> None:
        self.estimate, self.gain = self.estimate.widened(down, up), self.gain and self.gain.widened(down, up)

    def report(self, lowest: float, highest: float) -> Estimate:
        if not math.isfinite(self.estimate.value):
            raise UnavailableError("it came to no finite value")
        slack = 1e-6 * max(abs(lowest), abs(highest))
        possible = lowest - slack <= self.estimate.value <= highest + slack
        doubts = self.doubts + ([] if possible else ["no episode could return this value"])
        trust = {"trusted": not doubts, "doubts": doubts, "omits": self.omits, "possible": possible}
        return self.estimate.within(lowest, highest)._asdict() | trust | self.diagnostics
