"""`offbench datasets`."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from offbench.cli.options import AsJson

app = typer.Typer(
    help="List, describe, download and import datasets.", no_args_is_help=True, rich_markup_mode=None
)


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


Column = Annotated[str | None, Option(metavar="COLUMN")]
Columns = Annotated[str | None, Option(metavar="A,B")]
Kind = Annotated[str | None, Option(metavar="discrete|continuous")]


@app.command("import")
def import_table(
    context: typer.Context,
    file: Annotated[Path, Argument(metavar="FILE", help="CSV, TSV or Parquet.")],
    name: Annotated[str, Option(metavar="ID", help="The new task's id, such as plant/line1-v0.")],
    obs: Columns = None,
    action: Columns = None,
    reward: Column = None,
    episode: Column = None,
    step: Column = None,
    time: Column = None,
    terminated: Column = None,
    truncated: Column = None,
    next_obs: Columns = None,
    propensity: Column = None,
    log_prob: Column = None,
    obs_kind: Kind = None,
    action_kind: Kind = None,
    categories: Annotated[
        str | None, Option(metavar="A,B", help="Observations whose numbers are codes.")
    ] = None,
    action_bounds: Annotated[str | None, Option(metavar="LOW,HIGH", help="For each action in turn.")] = None,
    ends: Annotated[
        str | None, Option(metavar="terminated|truncated|every-row", help="How episodes end.")
    ] = None,
    max_gap: Annotated[
        str | None, Option(metavar="SPAN", help="Cut at longer gaps in time, such as 15min.")
    ] = None,
    history: Annotated[int, Option(metavar="N", help="Stack so many recent observations.")] = 1,
    horizon: Annotated[int | None, Option(metavar="N", help="The steps that a value sums over.")] = None,
    discount: Annotated[float, Option(metavar="G")] = 0.99,
    time_format: Annotated[str | None, Option(metavar="FORMAT", help="Such as '%d/%m/%Y %H:%M'.")] = None,
    decimal: Annotated[str | None, Option(metavar=".|,", help="The decimal mark.")] = None,
    skip_bad_rows: Annotated[bool, Option("--skip-bad-rows", help="Report them, and go on.")] = False,
    as_json: AsJson = False,
) -> None:
    """Store a table of past decisions as a Minari dataset. Columns with the usual names need no option."""
    from offbench import datasets

    layout = {
        key: value
        for key, value in context.params.items()
        if value is not None and key not in ("file", "name", "as_json")
    }
    found = datasets.import_log(file, name, **layout)
    print(
        json.dumps(found)
        if as_json
        else f"Stored in {found['folder']}. Try: offbench evaluate iql --task {name}"
    )
