"""How well estimates stand in for the truth over a set of policies, as DOPE (Fu et al., 2021) measures it.

Errors and regrets are shares of the range of the true values. Each is None where it is not defined.
"""

from collections.abc import Sequence

import numpy as np

from offbench.data import Array


def absolute_error(estimates: Sequence[float], truths: Sequence[float]) -> float | None:
    spread = np.ptp(truths)
    return float(np.mean(np.abs(np.subtract(estimates, truths))) / spread) if spread else None


def _ranks(values: Sequence[float]) -> Array:
    """Ties share the mean of their ranks."""
    ordered = np.sort(values)
    return np.asarray(np.searchsorted(ordered, values) + np.searchsorted(ordered, values, side="right"))


def rank_correlation(estimates: Sequence[float], truths: Sequence[float]) -> float | None:
    """Spearman's."""
    if not (np.ptp(estimates) and np.ptp(truths)):
        return None
    return float(np.corrcoef(_ranks(estimates), _ranks(truths))[0, 1])


def best_of_top(estimates: Sequence[float], truths: Sequence[float], count: int = 1) -> float:
    """The best true value among the `count` highest estimates. A tie goes against the estimator."""
    return float(np.asarray(truths)[np.lexsort(np.stack([truths, np.negative(estimates)]))[:count]].max())


def regret(estimates: Sequence[float], truths: Sequence[float], count: int = 1) -> float | None:
    spread = np.ptp(truths)
    return float((max(truths) - best_of_top(estimates, truths, count)) / spread) if spread else None
