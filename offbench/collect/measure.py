"""Measure a built-in dataset: its statistics and their ranges, its cost, and its reference returns."""

import math
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import minari
import numpy as np
import typer

from offbench import registry
from offbench.collect.batches import Array
from offbench.collect.behaviours import builtin_task, load_behaviour
from offbench.collect.builtin import generate
from offbench.collect.rollout import Env
from offbench.data import minari as minari_reader
from offbench.registry.builtin import episode_statistics

# Another machine's data is at worst a fresh draw, whose mean differs by √2 standard errors on average.
STANDARD_ERRORS = 8
REFERENCE_EPISODES = 200


class Replay(NamedTuple):
    """What the task's simulator needs to play a logged episode again."""

    seed: int
    options: dict[str, Any] | None
    actions: Array


def replays(dataset: minari.MinariDataset, env: Env) -> Iterator[Replay]:
    stored = dataset.storage.get_episode_metadata(range(dataset.total_episodes))
    for episode, attributes in zip(dataset.iterate_episodes(), stored, strict=True):
        options = None
        if maze := getattr(env.unwrapped, "maze", None):
            options = {"reset_cell": maze.cell_xy_to_rowcol(episode.observations["achieved_goal"][0])}
        yield Replay(attributes["seed"], options, episode.actions)


def cpu_seconds() -> float:
    """Of this process and its finished workers. Unlike the clock, it leaves out the machine's other work."""
    return sum(os.times()[:4])


def bare_seconds(task: registry.Task, folder: Path) -> float:
    """The time that one ready simulator takes for the dataset's own resets and steps, and nothing else."""
    assert task.simulator is not None
    with task.simulator.make(task.horizon) as env:
        episodes = list(replays(minari.MinariDataset(folder / "data"), env))
        start = cpu_seconds()
        for seed, options, actions in episodes:
            env.reset(seed=seed, options=options)
            for action in actions:
                env.step(action)
        end = cpu_seconds()
    return end - start


def pinned_range(values: Array) -> list[float]:
    mean = float(values.mean())
    # The floor is for statistics that are the same in every episode.
    margin = max(STANDARD_ERRORS * float(values.std()) / math.sqrt(len(values)), 0.005 * abs(mean))
    digits = 1 - math.floor(math.log10(margin))
    return [round(mean - margin, digits), round(mean + margin, digits)]


def reference_return(task: registry.Task, policy_name: str | None) -> float:
    """The mean return from the evaluation's start, of a shipped policy or else of uniform actions."""
    total, rng = 0.0, np.random.default_rng(0)
    assert task.simulator is not None
    with task.simulator.make(task.horizon) as env:
        policy = None if policy_name is None else load_behaviour(policy_name, env)
        env.action_space.seed(0)
        for seed in range(REFERENCE_EPISODES):
            observation, ended = env.reset(seed=seed)[0], False
            while not ended:
                action = (
                    policy.sample(np.array([observation]), rng)[0] if policy else env.action_space.sample()
                )
                observation, reward, terminated, truncated, _ = env.step(action)
                total, ended = total + float(reward), terminated or truncated
    return total / REFERENCE_EPISODES


def measure(
    task_id: str,
    references: Annotated[bool, typer.Option(help="Measure the reference returns instead.")] = False,
    timing: Annotated[bool, typer.Option(help="Also time the bare simulator.")] = False,
    steps: Annotated[int | None, typer.Option(help="A size other than the recipe's.")] = None,
    out: Annotated[Path | None, typer.Option(help="Keep the dataset in this folder.")] = None,
) -> None:
    task, recipe = builtin_task(task_id)
    if references:
        typer.echo(f"uniform: {reference_return(task, None):.3f}")
        for name in [] if recipe.trips else recipe.policies:
            typer.echo(f"{name}: {reference_return(task, name):.3f}")
        return
    with tempfile.TemporaryDirectory() as temporary:
        folder, start = out or Path(temporary), cpu_seconds()
        generate(task.id, folder, steps=steps)
        seconds = cpu_seconds() - start
        data = minari_reader.read(folder, task.horizon)
        typer.echo(f"{task.id}: {len(data)} steps, {len(data.episode_starts)} episodes, {seconds:.1f} CPU s")
        for name, values in episode_statistics(data).items():
            typer.echo(f"{name}: mean {values.mean():.3f}, range {pinned_range(values)}")
        if timing:
            bare = bare_seconds(task, folder)
            typer.echo(f"bare simulator: {bare:.1f} CPU s, ratio {seconds / bare:.2f}")


if __name__ == "__main__":
    typer.run(measure)
