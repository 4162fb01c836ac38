"""`offbench new`, `check`, `compare` and `verify`."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import offbench
from offbench.cli.options import RESULTS, AsJson, Device, Python, Results, Track

Submission = Annotated[str, Argument(help="A submission's folder.")]
Tasks = Annotated[
    list[str] | None, Option("--task", metavar="TASK", help="Only this task or suite. May repeat.")
]


def new(name: Annotated[str, Argument(help="Of the folder in submissions/.")]) -> None:
    """Make a submission that works as it is."""
    path = offbench.new(name)
    print(f"Made {path}. Edit its agent.py and submission.toml, and then:")
    print(
        f"  offbench check {path}\n  offbench evaluate {path} --task core --seeds 3\n  offbench leaderboard"
    )


def check(submission: Submission, python: Python = None) -> None:
    """Validate a submission, and train it for a moment."""
    faults = offbench.check(submission, python=python)
    print("\n".join(faults) or f"{submission} is a valid submission: it trains, freezes and acts.")
    raise typer.Exit(int(bool(faults)))


def compare(
    one: Annotated[str, Argument(metavar="A")],
    other: Annotated[str, Argument(metavar="B")],
    tasks: Tasks = None,
    track: Track = "quick",
    results: Results = RESULTS,
    as_json: AsJson = False,
) -> None:
    """Say whether agent A beats agent B."""
    from offbench.board.stats import FEW_SEEDS
    from offbench.board.tables import Line, as_text, interval
    from offbench.ope.finding import Interval

    found = offbench.compare(one, other, tasks=tasks, track=track, results=results)
    if as_json:
        print(json.dumps(found))
        return
    gaps = found["tasks"] | {"Mean": found["difference"]}
    lines: list[Line] = [
        {"Task": task, "A − B, with 95% interval": interval(Interval(**gap), "+z.1f")}
        for task, gap in gaps.items()
    ]
    odds = interval(Interval(**found["probability_of_improvement"]), ".2f").shown
    answers = {
        "yes": f"Yes: {one} beats {other}.",
        "no": f"No: {other} beats {one}.",
        "tie": "A tie: the interval includes zero.",
    }
    few = ", which is few" * (found["seeds"] < FEW_SEEDS)
    print(
        f"{as_text(lines)}\n\n{answers[found['answer']]} A run of A wins with probability "
        f"{odds}, over {found['seeds']} seeds{few}."
    )


def verify(
    submission: Submission,
    tasks: Tasks = None,
    track: Track = "quick",
    seeds: Annotated[int, Option(metavar="N", help="Fresh ones, for each task.")] = 5,
    results: Results = RESULTS,
    out: Annotated[
        Path, Option(metavar="DIR", help="The leaderboard, which keeps the finding.")
    ] = RESULTS.parent,
    device: Device = "auto",
    python: Python = None,
    as_json: AsJson = False,
) -> None:
    """Train a submission again on fresh seeds, and say whether its claim holds."""
    found = offbench.verify(
        submission,
        tasks=tasks,
        track=track,
        seeds=seeds,
        results=results,
        out=out,
        device=device,
        python=python,
    )
    told = [
        f"{each['task']}: the claim of {each['claimed']:.1f} "
        f"{'holds' if each['holds'] else 'does not hold'}. "
        f"Fresh seeds score {each['fresh']:.1f}, and make up to {each['limit']:.1f} credible."
        for each in found
    ]
    print(json.dumps(found) if as_json else "\n".join(told))
    raise typer.Exit(int(not all(each["holds"] for each in found)))
