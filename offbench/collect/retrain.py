"""Train the shipped behaviour policies as `weights/training.toml` says, and export their weights."""

import tomllib
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import torch
import typer
from pydantic import BaseModel, ConfigDict

from offbench.collect.behaviours import WEIGHTS, builtin_task, collection_env, input_space
from offbench.collect.mazes import WalkingLessons
from offbench.collect.rollout import Simulators
from offbench.collect.settings import settings_for
from offbench.collect.training import Checkpoint, train
from offbench.errors import InputError
from offbench.progress import bar

MEDIUM_SHARE = 5 / 12  # Midway between a third and a half.
MEDIUM_CANDIDATES = 6
CANDIDATE_STEPS = 50_000
STAGES = 9


class TrainingRun(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    task: str
    steps: int
    seed: int
    settings: dict[str, Any]
    export: list[Literal["expert", "medium", "stages"]]


def training_runs() -> dict[str, TrainingRun]:
    entries = tomllib.loads((WEIGHTS / "training.toml").read_text(encoding="utf-8"))
    return {name: TrainingRun(**entry) for name, entry in entries.items()}


def pick_medium(checkpoints: Sequence[Checkpoint], simulators: Simulators) -> Checkpoint:
    """The checkpoint nearest `MEDIUM_SHARE` of the final return. One batch is too noisy to decide that."""

    def mean_return(checkpoint: Checkpoint) -> float:
        episodes = simulators.roll_out(checkpoint.policy, CANDIDATE_STEPS, np.random.default_rng(0))
        return float(episodes.returns.mean())

    target = MEDIUM_SHARE * mean_return(checkpoints[-1])
    candidates = sorted(checkpoints, key=lambda c: abs(c.mean_return - target))[:MEDIUM_CANDIDATES]
    return min(candidates, key=lambda candidate: abs(mean_return(candidate) - target))


def pick_stages(checkpoints: Sequence[Checkpoint]) -> list[Checkpoint]:
    """The first checkpoints to reach evenly spaced returns. Spaced in time, most would be experts."""
    levels = np.linspace(checkpoints[0].mean_return, checkpoints[-1].mean_return, STAGES, endpoint=False)
    return [next(c for c in checkpoints if c.mean_return >= level) for level in levels]


def retrain(
    name: Annotated[str, typer.Argument(help="A table of weights/training.toml.")],
    runs: Annotated[Path, typer.Option(help="Where checkpoints are kept, and resumed from.")] = Path("runs"),
    out: Annotated[Path, typer.Option(help="Where the weights go.")] = WEIGHTS,
) -> None:
    if name not in training_runs():
        raise InputError(f"There is no training run {name!r}. Choose from {', '.join(training_runs())}.")
    run = training_runs()[name]
    make_env = partial(collection_env, builtin_task(run.task)[0], WalkingLessons)
    with make_env() as env, bar(f"Training {name}") as update:
        checkpoints = train(
            make_env,
            run.steps,
            settings_for(**run.settings),
            seed=run.seed,
            input_space=input_space(env),
            folder=runs / name,
            report=lambda checkpoint: update(checkpoint.steps, run.steps),
        )
    exported = {"expert": checkpoints[-1]} if "expert" in run.export else {}
    if "medium" in run.export:
        with Simulators(make_env) as simulators:
            exported["medium"] = pick_medium(checkpoints, simulators)
    if "stages" in run.export:
        exported |= {f"stage{i}": checkpoint for i, checkpoint in enumerate(pick_stages(checkpoints))}
    for level, checkpoint in exported.items():
        checkpoint.policy.save(out / f"{name}-{level}.npz")
        typer.echo(f"{name}-{level}: {checkpoint.steps:,} steps, batch return {checkpoint.mean_return:.0f}")


if __name__ == "__main__":
    torch.set_num_threads(1)
    typer.run(retrain)
