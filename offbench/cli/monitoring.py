"""`offbench status` and `offbench curves`."""

import json
from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Option

import offbench
from offbench.cli.options import RESULTS, AsJson, Results


def status(out: Results = RESULTS, as_json: AsJson = False) -> None:
    """Show how far each run has come, here or on a cluster."""
    from offbench.board.tables import Line, as_text

    runs = offbench.status(out)
    if as_json:
        print(json.dumps(runs))
        return
    lines: list[Line] = []
    for run in (run for run in runs if run["stage"] != "done"):
        lines.append({name: str(run[name]) for name in ("task", "agent", "settings", "seed", "stage")})
        lines[-1]["updates"] = f"{run['updates']:,} of {run['steps']:,}"
        lines[-1]["Slurm"] = " ".join(filter(None, [run["slurm_job"], run["slurm"]]))
    if lines:
        print(f"{as_text(lines)}\n")
    print(", ".join(f"{count} {stage}" for stage, count in Counter(run["stage"] for run in runs).items()))


def curves(
    out: Results = RESULTS,
    agent: Annotated[str | None, Option(metavar="NAME", help="Only its runs.")] = None,
    task: Annotated[str | None, Option("--task", metavar="TASK", help="Only the runs on it.")] = None,
    plot: Annotated[Path, Option(metavar="FILE", help="A .png, .svg or .pdf.")] = Path("results/curves.png"),
    tensorboard: Annotated[Path | None, Option(metavar="DIR", help="Write event files too.")] = None,
) -> None:
    """Plot learning curves, or write them for TensorBoard."""
    found = offbench.curves(out, agent=agent, task=task, plot=plot, tensorboard=tensorboard)
    print(f"{len(found)} runs: {plot}" + (f" and {tensorboard}" if tensorboard else ""))
