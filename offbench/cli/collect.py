"""`offbench collect`."""

from pathlib import Path
from typing import Annotated

import typer

from offbench.cli.options import parse_settings


def collect(
    env: Annotated[str, typer.Argument(help="A Gymnasium id, or module:id to import the module first.")],
    out: Annotated[Path, typer.Option(help="The dataset's folder.")],
    train_steps: Annotated[int, typer.Option(help="Simulator steps to train for.")] = 100_000,
    steps: Annotated[int, typer.Option(help="Steps to log.")] = 100_000,
    stage: Annotated[
        list[float] | None,
        typer.Option(help="Log the policy from this fraction of training. May repeat.", show_default="1"),
    ] = None,
    method: Annotated[str, typer.Option(help="reinforce, to-go, baseline, reuse, kl or ppo.")] = "ppo",
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. May repeat.")
    ] = None,
    horizon: Annotated[int | None, typer.Option(help="A time limit in place of the environment's.")] = None,
    seed: int = 0,
) -> None:
    """Train a policy online and log a Minari dataset with its action probabilities."""
    from offbench import collect as api

    chosen = api.collect(
        env,
        out,
        train_steps=train_steps,
        steps=steps,
        stages=stage or [1.0],
        settings=api.settings_for(method, **parse_settings(changes)),
        seed=seed,
        horizon=horizon,
    )
    for checkpoint in chosen:
        typer.echo(f"Policy after {checkpoint.steps:,} steps: mean return {checkpoint.mean_return:.1f}")
    typer.echo(f"Wrote {out / 'data'}")
