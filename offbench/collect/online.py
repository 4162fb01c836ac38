"""Train on an environment and log a dataset from the result, in one call."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import gymnasium

from offbench.collect.recording import record
from offbench.collect.rollout import Env
from offbench.collect.settings import Settings
from offbench.collect.storage import check_vacant
from offbench.collect.training import Checkpoint, train
from offbench.errors import InputError
from offbench.progress import bar


def collect(
    env: str | Callable[[], Env],
    folder: Path | str,
    *,
    train_steps: int = 100_000,
    steps: int = 100_000,
    stages: Sequence[float] = (1.0,),
    settings: Settings | None = None,
    seed: int = 0,
    horizon: int | None = None,
    dataset_id: str | None = None,
) -> list[Checkpoint]:
    """Trains a policy, then writes `steps` steps of its play as a Minari dataset in `folder/data`.

    `env` is a Gymnasium id, whose time limit `horizon` replaces, or a function that makes the environment.
    `stages` are the fractions of training at which to take the behaviour policies, which get equal shares of
    the steps and are returned. Training keeps its checkpoints in `folder/training` and resumes from them.
    """
    folder = Path(folder)
    if not stages or not all(0 <= stage <= 1 for stage in stages):
        raise InputError(f"Stages are fractions of training, from 0 to 1, not {list(stages)}.")
    if steps < len(stages):
        raise InputError(f"The dataset needs at least one step for each stage, not {steps} in all.")
    if horizon is not None and (horizon < 1 or not isinstance(env, str)):
        raise InputError("A horizon must be positive, and goes with a Gymnasium id.")
    check_vacant(folder)
    make_env = partial(_make, env, horizon) if isinstance(env, str) else env
    with bar("Training") as update:
        checkpoints = train(
            make_env,
            train_steps,
            settings,
            seed=seed,
            folder=folder / "training",
            report=lambda checkpoint: update(checkpoint.steps, train_steps),
        )
    chosen = [next(c for c in checkpoints if c.steps >= stage * train_steps) for stage in stages]
    with bar("Recording") as update:
        record(
            make_env,
            [checkpoint.policy for checkpoint in chosen],
            steps,
            folder,
            seed=seed,
            dataset_id=dataset_id,
            description=f"Policies after {', '.join(str(c.steps) for c in chosen)} steps of offbench.collect",
            progress=update,
        )
    return chosen


def _make(env_id: str, horizon: int | None) -> Env:
    try:
        return gymnasium.make(env_id, max_episode_steps=horizon, disable_env_checker=True)
    except (gymnasium.error.Error, ImportError) as error:
        raise InputError(f"Cannot make {env_id}: {error}") from error
