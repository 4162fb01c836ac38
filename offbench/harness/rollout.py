"""The one evaluation in the simulator. All episodes advance together, and each keeps its row."""

import os
import statistics
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from gymnasium.spaces import Discrete
from gymnasium.vector.utils import concatenate, create_empty_array

from offbench.data import Array, Data, FlatSpace
from offbench.data.spaces import flat_action_space, flat_space, flatten
from offbench.errors import AgentError, InputError
from offbench.files import digest
from offbench.harness.sealed_policy import SealedPolicy
from offbench.progress import console
from offbench.record import Return, Score
from offbench.registry import Task
from offbench.registry.scoring import logged_score, scored_episodes
from offbench.worker.acting import checked_actions

EPISODES = 100


def episode_seeds(task: Task, seed: int, development: bool) -> list[int]:
    """The same for every agent. At 60 bits, they are clear of the seeds that any log was collected with."""
    return [int(digest([task.id, seed, development, episode])[:15], 16) for episode in range(EPISODES)]


def _same_kind(one: FlatSpace, other: FlatSpace) -> bool:
    return one == other if isinstance(one, Discrete) else one.shape == other.shape


def check_simulator(task: Task, data: Data) -> None:
    """Build the simulator, without running it, so that a broken one shows before any training."""
    if task.simulator is None:
        console.print(f"{task.id} has no simulator, since {task.no_simulator_because}. It gets no score.")
        return
    try:
        env = task.simulator.make(task.horizon)
    except Exception as error:
        raise InputError(f"Cannot build the simulator of {task.id}: {error}") from error
    with env:
        for name, simulated, logged in [
            ("observations", flat_space(env.observation_space), data.observation_space),
            ("actions", flat_action_space(env.action_space), data.action_space),
        ]:
            if not _same_kind(simulated, logged):
                raise InputError(
                    f"The {name} of {task.id} are {logged}, but its simulator's are {simulated}."
                )


def data_score(task: Task, data: Data) -> Return | None:
    """Of the log's own episodes. None where it holds only fragments."""
    scored = scored_episodes(task, data)
    if not scored.any():
        return None
    return Return(value=float(data.episode_returns()[scored].mean()), normalized=logged_score(task, data))


def _binding(journal: BinaryIO, actions: Array) -> Array:
    """The actions that an interrupted rollout took here, or else these, once they are written down."""
    taken = journal.read(actions.nbytes)
    if len(taken) == actions.nbytes:
        return np.frombuffer(taken, actions.dtype).reshape(actions.shape).copy()
    journal.seek(-len(taken), os.SEEK_CUR)
    journal.write(actions.tobytes())
    journal.flush()
    return actions


def roll_out(
    task: Task,
    policy: SealedPolicy,
    seeds: list[int],
    journal: Path,
    report: Callable[[int, int], None],
    threads: int = 1,
) -> Score:
    """With its `journal`, a rollout that goes on after a crash is the same one, whatever is drawn."""
    assert task.simulator is not None
    # MuJoCo steps outside Python's lock. A simulator that the registry does not know may share state.
    count, threads = len(seeds), threads if task.listed else 1

    def advance(rows: Array, actions: Array) -> None:
        for row, action in zip(rows, actions, strict=True):
            observations[row], rewards[row], terminated, truncated, _ = envs[row].step(action)
            live[row] = not (terminated or truncated)

    with ExitStack() as stack:
        envs = [stack.enter_context(task.simulator.make(task.horizon)) for _ in seeds]
        each = stack.enter_context(ThreadPoolExecutor(threads)).map if threads > 1 else map
        journal.touch()
        written = stack.enter_context(journal.open("r+b"))
        observed, acted = envs[0].observation_space, envs[0].action_space
        flat_actions = flat_action_space(acted)
        batch: Any = create_empty_array(observed, count)
        observations = [env.reset(seed=seed)[0] for env, seed in zip(envs, seeds, strict=True)]
        flat = flatten(observed, concatenate(observed, observations, batch))
        reached = np.zeros((count, len(task.goals.sizes) if task.goals else 0), dtype=bool)
        policy.reset(count, int(digest(seeds)[:7], 16))
        returns, discounted, live = np.zeros(count), np.zeros(count), np.ones(count, dtype=bool)
        for step in range(task.horizon):
            rows = np.flatnonzero(live)
            actions = _binding(written, checked_actions(policy.act(flat), count, flat_actions, rows))
            actions = actions.reshape(len(rows), *acted.shape or ()).astype(acted.dtype)
            rewards = np.zeros(count)
            list(each(advance, np.array_split(rows, threads), np.array_split(actions, threads)))
            flat = flatten(observed, concatenate(observed, observations, batch))
            if task.goals:
                reached |= task.goals.reached(flat)
            policy.tell(rewards.astype(np.float32))
            returns += rewards
            discounted += task.discount**step * rewards
            report(step + 1, task.horizon)
            if not live.any():
                break
    if not np.isfinite(returns).all():
        raise AgentError("The policy drove the simulator to a reward that is NaN or infinite.")
    outcomes = reached.sum(axis=1).tolist() if task.goals else None
    return Score(
        value=statistics.fmean(returns),
        normalized=task.normalize(statistics.fmean(outcomes or returns)),
        metric=task.metric,
        outcomes=outcomes,
        discounted_return=statistics.fmean(discounted),
        episodes=count,
        returns=returns.tolist(),
    )
