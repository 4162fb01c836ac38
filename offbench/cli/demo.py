"""`offbench demo`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(
    help="Small experiments that show how offline RL fails.", no_args_is_help=True, rich_markup_mode=None
)


@app.command()
def ood(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the plot goes.")] = Path("results"),
) -> None:
    """Q-learning overrates an action that was never logged; CQL cures it."""
    from offbench.demo import ood

    ood(out)
