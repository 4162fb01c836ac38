"""Whether a log mixes behaviours of different skill, from what a model of them leaves unexplained."""

import numpy as np

from offbench.data import Array
from offbench.ope.study import Study

# Later, the state itself gives away who is acting, and the model explains their habits.
EARLY_STEPS = 3
MIN_PERSISTENCE = 0.05
MIN_FORETOLD = 0.2


def _persistence(study: Study, residuals: Array) -> float:
    """The correlation of an early step's residual with the one before it."""
    rows = np.flatnonzero((study.log.timesteps >= 1) & (study.log.timesteps <= EARLY_STEPS))
    now, before = residuals[rows], residuals[rows - 1]
    return float(np.vdot(now, before) / (np.linalg.norm(now) * np.linalg.norm(before) or 1))


def _foretold(study: Study, residuals: Array) -> float:
    """The share of the returns' variance that the first residual explains: the adjusted R²."""
    log = study.log
    returns = log.episode_returns(discount=study.discount, within_horizon=False)
    inputs = np.column_stack([np.ones(len(returns)), residuals[log.episode_starts]])
    weights, _, rank, _ = np.linalg.lstsq(inputs, returns)
    if len(returns) <= rank or not np.ptp(returns):
        return 0.0
    return float(1 - np.var(returns - inputs @ weights, ddof=rank) / np.var(returns, ddof=1))


def mixes_skills(study: Study, residuals: Array) -> bool:
    """Smooth noise also persists, and a weighty first choice also foretells the return. Neither does both."""
    return _persistence(study, residuals) > MIN_PERSISTENCE and _foretold(study, residuals) > MIN_FORETOLD
