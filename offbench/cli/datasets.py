"""`offbench datasets`."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

app = typer.Typer(help="List, describe and download datasets.", no_args_is_help=True, rich_markup_mode=None)

AsJson = Annotated[bool, Option("--json", help="Print only JSON.")]


@app.command("list")
def list_tasks(as_json: AsJson = False) -> None:
    """List the registry's tasks and suites."""
    from offbench.datasets import inventory

    print(json.dumps(inventory.entries()) if as_json else inventory.listing())


@app.command()
def show(
    task: Annotated[str, Argument(metavar="TASK", help="A task's id, any Minari id, or a log's path.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where the plot goes.")] = Path("results"),
    as_json: AsJson = False,
) -> None:
    """Describe a task's data, and plot it."""
    from offbench import datasets

    report = datasets.show(task, out=out, table=not as_json)
    if as_json:
        print(json.dumps(report))


@app.command()
def pull(tasks: Annotated[list[str], Argument(metavar="TASK...", help="Tasks or suites.")]) -> None:
    """Download and check data now, so that later runs need no network."""
    from offbench import datasets

    for task, cached in datasets.pull(*tasks).items():
        print(f"{task}: {len(cached.load()):,} steps, hash {cached.fingerprint[:12]}")
