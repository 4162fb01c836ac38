"""The figures that describe a log."""

from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from offbench.data import Array, Data
from offbench.registry import Task
from offbench.registry.goals import MAZE_GOAL
from offbench.registry.scoring import logged_score, scored_episodes

ACTION_BINS = 20
NEAR_BOUND = 0.005
"""Of an action's range."""


def is_maze(task: Task) -> bool:
    return task.simulator is not None and task.simulator.id.startswith(("AntMaze", "PointMaze"))


def _spread(values: Array) -> dict[str, float]:
    return {name: float(getattr(np, name)(values)) for name in ("mean", "std", "min", "median", "max")}


def action_shares(data: Data) -> Array:
    """The share of steps with each discrete action, or a row of bins for each continuous one's range."""
    space = data.action_space
    if isinstance(space, Discrete):
        return np.bincount(data.actions - space.start, minlength=int(space.n)) / len(data)
    bins = (np.minimum(place * ACTION_BINS, ACTION_BINS - 1).astype(int) for place in _places(data))
    return np.stack([np.bincount(column, minlength=ACTION_BINS) for column in bins]) / len(data)


def _places(data: Data) -> Array:
    """Where each continuous action lies between its bounds, from 0 to 1: a row for each dimension."""
    assert not isinstance(data.action_space, Discrete)
    low, high = data.action_space.low, data.action_space.high
    low = np.where(np.isfinite(low), low, data.actions.min(axis=0))
    high = np.where(np.isfinite(high), high, data.actions.max(axis=0))
    return np.asarray(((data.actions - low) / np.where(high > low, high - low, 1)).clip(0, 1).T)


def _action_coverage(data: Data) -> dict[str, Any]:
    shares = action_shares(data)
    if not isinstance(data.action_space, Discrete):
        at_bounds = np.abs(_places(data) - 0.5) >= 0.5 - NEAR_BOUND
        return {"bins_logged": float((shares > 0).mean()), "at_bounds": float(at_bounds.mean())}
    coverage: dict[str, Any] = {"shares": shares.tolist()}
    if isinstance(data.observation_space, Discrete):
        pairs = data.observations * len(shares) + (data.actions - data.action_space.start)
        states = len(np.unique(data.observations))
        coverage |= {"states_logged": states, "pairs_logged": len(np.unique(pairs)) / (states * len(shares))}
    return coverage


def _goal_figures(data: Data) -> dict[str, float]:
    reached = MAZE_GOAL.reached(data.next_observations)[:, 0]
    rows = np.where(reached, data.timesteps, np.inf)
    arrivals = np.minimum.reduceat(rows, data.episode_starts)
    lengths = data.episode_lengths
    return {
        "success_rate": float((arrivals < data.horizon).mean()),
        "steps_after_goal": float((lengths - 1 - arrivals).clip(min=0).sum() / len(data)),
    }


def summarize(task: Task, data: Data) -> dict[str, Any]:
    lengths = data.episode_lengths
    truncated = data.truncations[data.episode_starts + lengths - 1]
    scored = scored_episodes(task, data)
    return {
        "steps": len(data),
        "episodes": len(lengths),
        "bytes": sum(array.nbytes for array in data.arrays().values()),
        "observation_space": str(data.observation_space),
        "action_space": str(data.action_space),
        "has_log_probs": data.log_probs is not None,
        "lengths": _spread(lengths),
        "ends": {
            "terminated": int((~truncated).sum()),
            "at_the_horizon": int((truncated & (lengths >= data.horizon)).sum()),
            "cut_short": int((truncated & (lengths < data.horizon)).sum()),
        },
        "scored_episodes": int(scored.sum()),
        "returns": _spread(data.episode_returns()[scored]) if scored.any() else None,
        "uncut_return": float(data.episode_returns(within_horizon=False).mean()),
        "score": logged_score(task, data),
        "actions": _action_coverage(data),
        "goal": _goal_figures(data) if is_maze(task) else None,
    }
