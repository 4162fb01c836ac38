"""Statistics over normalised scores, after Agarwal et al. (2021). `scores` is a matrix of tasks by seeds."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from offbench.data import Array
from offbench.ope.finding import Interval

RESAMPLES = 2000
FEW_SEEDS = 10


class Sample(NamedTuple):
    scores: Array
    luck: Array | float = 0.0
    """For each task, the variance that the draw of its episodes gives one run's score."""

    def variances(self) -> Array:
        """Each task's part in the variance of the mean. Seeds may agree by chance: `luck` is a floor."""
        tasks, seeds = self.scores.shape
        return np.asarray(np.maximum(self.scores.var(1, ddof=1), self.luck) / seeds / tasks**2)


def mean(scores: Array) -> Array:
    return np.asarray(scores.mean((-2, -1)))


def interquartile_mean(scores: Array) -> Array:
    runs = np.sort(scores.reshape(*scores.shape[:-2], -1))
    return np.asarray(runs[..., runs.shape[-1] // 4 : runs.shape[-1] - runs.shape[-1] // 4].mean(-1))


@lru_cache(maxsize=8)
def _seed_choices(tasks: int, seeds: int, stream: int = 0) -> Array:
    # Unlike `default_rng`, its numbers are the same in every NumPy, and so are the pages.
    return np.random.RandomState(stream).randint(seeds, size=(RESAMPLES, tasks, seeds))


@lru_cache(maxsize=8)
def _seed_shares(tasks: int, seeds: int, stream: int) -> Array:
    """Tasks by resamples by seeds."""
    return np.asarray(np.eye(seeds)[_seed_choices(tasks, seeds, stream)].mean(2).swapaxes(0, 1))


def _percentiles(value: float, resampled: Array) -> Interval:
    return Interval(float(value), *np.quantile(resampled, [0.025, 0.975]).tolist())


def bootstrap(statistic: Callable[[Array], Array], scores: Array) -> Interval:
    """At 95%. Seeds are drawn anew within each task."""
    if scores.shape[1] < 2:
        return Interval(float(statistic(scores)), -np.inf, np.inf)
    resampled = scores.ravel()[
        _seed_choices(*scores.shape) + scores.shape[1] * np.arange(len(scores))[:, None]
    ]
    return _percentiles(float(statistic(scores)), statistic(resampled))


def improvement(ours: Array, theirs: Array) -> Interval:
    """The probability that a run of ours beats one of theirs on a random task. A draw counts half."""
    wins = (1 + np.sign(ours[:, :, None] - theirs[:, None])) / 2
    left, right = _seed_shares(*ours.shape, 0), _seed_shares(*theirs.shape, 1)
    return _percentiles(wins.mean(), ((left @ wins) * right).sum(2).mean(0))


def difference(ours: Sample, theirs: Sample) -> Interval:
    """Of the means, with Welch's 95% interval: over a few seeds, a bootstrap is too sure of itself."""
    gap = float(ours.scores.mean() - theirs.scores.mean())
    if min(ours.scores.shape[1], theirs.scores.shape[1]) < 2:
        return Interval(gap, -np.inf, np.inf)
    parts = [(side.variances(), side.scores.shape[1] - 1) for side in (ours, theirs)]
    variance = sum(float(part.sum()) for part, _ in parts)
    freedom = variance**2 / (sum(float(part @ part) / count for part, count in parts) or 1)
    return Interval.student(gap, variance, 1 + max(freedom, 1))


def is_tie(gap: Interval) -> bool:
    return gap.low <= 1e-9 and gap.high >= -1e-9


def ranks(ordered: list[Sample]) -> list[str]:
    """Those that tie with the first of their group share its rank, marked with =."""
    leaders: list[int] = []
    for place, sample in enumerate(ordered):
        ties = leaders and is_tie(difference(ordered[leaders[-1]], sample))
        leaders.append(leaders[-1] if ties else place)
    return [f"{leader + 1}{'=' * (leaders.count(leader) > 1)}" for leader in leaders]
