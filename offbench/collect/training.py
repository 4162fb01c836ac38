"""The training loop, with checkpoints."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import Space

from offbench.collect.learner import Learner
from offbench.collect.policies import NetworkPolicy
from offbench.collect.rollout import Env, Simulators
from offbench.collect.settings import Settings
from offbench.errors import InputError


@dataclass(frozen=True)
class Checkpoint:
    """The policy after `steps` steps of training, and the mean return of the batch that it then played."""

    steps: int
    mean_return: float
    policy: NetworkPolicy


def train(
    make_env: Callable[[], Env],
    steps: int,
    settings: Settings | None = None,
    *,
    seed: int = 0,
    input_space: Space[Any] | None = None,
    folder: Path | None = None,
    report: Callable[[Checkpoint], None] | None = None,
) -> list[Checkpoint]:
    """Trains for at least `steps` simulator steps. Returns one checkpoint per batch, the final policy last.

    `input_space` is the part of a Dict observation that the policy sees; the default is all of it.
    With a `folder`, an interrupted run goes on from its last batch and ends exactly as it would have.
    """
    if steps < 1 or seed < 0:
        raise InputError(f"Training needs positive steps and a seed from 0 up, not {steps} and {seed}.")
    settings = settings or Settings()
    with Simulators(make_env) as simulators:
        spaces = (
            simulators.observation_space if input_space is None else input_space,
            simulators.action_space,
        )
        learner = Learner(*spaces, settings, seed)
        call = {
            "env": simulators.spec.id,
            "horizon": simulators.horizon,
            "steps": steps,
            "seed": seed,
            **settings.model_dump(),
        }
        checkpoints, done = ([], 0) if folder is None else _resume(folder, call, learner)
        while not checkpoints or checkpoints[-1].steps < steps:
            rng = np.random.default_rng([seed, len(checkpoints)])
            policy = learner.policy()
            episodes = simulators.roll_out(policy, settings.batch_steps, rng)
            checkpoints.append(Checkpoint(done, float(episodes.returns.mean()), policy))
            if done < steps:
                remaining = 1 - done / steps if settings.anneal else 1
                learner.update(episodes, settings.learning_rate * remaining, rng)
                done += len(episodes.rewards)
            if folder is not None:
                _save(folder, call, learner, checkpoints, done)
            if report is not None:
                report(checkpoints[-1])
    return checkpoints


def _save(
    folder: Path, call: dict[str, Any], learner: Learner, checkpoints: list[Checkpoint], done: int
) -> None:
    checkpoints[-1].policy.save(folder / f"{checkpoints[-1].steps}.npz")
    curve = [(checkpoint.steps, checkpoint.mean_return) for checkpoint in checkpoints]
    torch.save(
        {"call": call, "learner": learner.state_dict(), "curve": curve, "done": done}, folder / "next.pt"
    )
    (folder / "next.pt").replace(folder / "state.pt")


def _resume(folder: Path, call: dict[str, Any], learner: Learner) -> tuple[list[Checkpoint], int]:
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "state.pt").exists():
        return [], 0
    state = torch.load(folder / "state.pt", weights_only=True)
    if changed := [key for key in call if state["call"].get(key) != call[key]]:
        raise InputError(f"{folder} holds a run that differs in {', '.join(changed)}. Use another folder.")
    learner.load_state_dict(state["learner"])
    spaces = (learner.observation_space, learner.action_space)
    checkpoints = [
        Checkpoint(steps, mean_return, NetworkPolicy.load(folder / f"{steps}.npz", *spaces))
        for steps, mean_return in state["curve"]
    ]
    return checkpoints, state["done"]
