"""What a log's own episodes score, and the references that follow from it."""

import numpy as np

from offbench.data import Array, Data
from offbench.errors import InputError
from offbench.progress import console
from offbench.registry import catalog
from offbench.registry.cache import fetch
from offbench.registry.task import Reference, Task


def scored_episodes(task: Task, data: Data) -> Array:
    """Which episodes count. A return needs a whole one, but a goal that is missed is missed however soon."""
    ends = np.flatnonzero(data.terminations | data.truncations)
    whole: Array = data.terminations[ends] | (data.timesteps[ends] >= data.horizon - 1)
    return whole | (task.metric != "return")


def logged_outcomes(task: Task, data: Data) -> Array:
    """The task's metric for each episode, up to the horizon."""
    if task.goals is None:
        return data.episode_returns()
    reached = task.goals.reached(data.next_observations) & (data.timesteps < data.horizon)[:, None]
    return np.asarray(np.logical_or.reduceat(reached, data.episode_starts).sum(axis=1), dtype=np.float64)


def logged_score(task: Task, data: Data) -> float | None:
    outcomes = logged_outcomes(task, data)[scored_episodes(task, data)]
    return task.normalize(float(outcomes.mean())) if len(outcomes) else None


def with_reference(task: Task) -> Task:
    """Apply the task's `reference_rule`. Where the expert's data cannot be had, its scores stay raw."""
    if (rule := task.reference_rule) is None:
        return task
    expert = catalog.task(rule.expert_data)
    try:
        data = fetch(expert).load()
        returns = data.episode_returns()[scored_episodes(expert, data)]
        if not len(returns) or returns.mean() <= rule.random:
            raise InputError("It has no whole episodes, or they return no more than random actions do.")
    except InputError as error:
        console.print(
            f"{task.id} gets raw returns and no normalised score, since 100 is defined by the episodes of "
            f"{expert.id}. {error}"
        )
        return task
    reference = Reference(random=rule.random, expert=float(returns.mean()), source=rule.source)
    return task.model_copy(update={"reference": reference, "reference_rule": None})
