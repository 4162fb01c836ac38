"""`offbench evaluate` and `offbench train`."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import offbench
from offbench.errors import InputError

AgentName = Annotated[str, Argument(help="A baseline's name, a .py file or a folder.")]
Track = Annotated[str, Option(metavar="quick|full", help="The update budget.")]
Steps = Annotated[int | None, Option(metavar="N", help="Another budget: a development run, never ranked.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a setting. May repeat.")
]
Device = Annotated[str, Option(metavar="D", help="auto, cpu, cuda or cuda:N.")]


def parse_settings(settings: list[str] | None) -> dict[str, Any]:
    """A value is JSON or a Python literal, and otherwise text."""
    import ast

    config: dict[str, Any] = {}
    for setting in settings or []:
        name, equals, text = (part.strip() for part in setting.partition("="))
        if not (name and equals):
            raise InputError(f"--set takes KEY=VALUE, not {setting!r}.")
        config[name] = text
        for parse in (ast.literal_eval, json.loads):
            with suppress(ValueError, SyntaxError, TypeError):
                config[name] = parse(text)
    return config


def evaluate(
    agent: AgentName,
    task: Annotated[list[str], Option("--task", metavar="TASK", help="A task's id or a suite. May repeat.")],
    seeds: Annotated[int, Option(metavar="N", help="Run seeds 0 to N-1.")] = 1,
    track: Track = "quick",
    steps: Steps = None,
    settings: Settings = None,
    ope: Annotated[str, Option(metavar="NAMES|all|none", help="Off-policy estimators.")] = "fqe",
    device: Device = "auto",
    python: Annotated[str | None, Option(metavar="PATH", help="The agent's own interpreter.")] = None,
    out: Annotated[Path, Option(metavar="DIR", help="The results folder.")] = Path("leaderboard/records"),
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="Limit on training, and on each call of the policy.")
    ] = None,
    memory: Annotated[float | None, Option(metavar="GIB", help="Limit on the memory of each run.")] = None,
    rehearsal: Annotated[bool, Option(help="First train for a moment, to find mistakes early.")] = True,
    as_json: Annotated[bool, Option("--json", help="Print only the records.")] = False,
) -> None:
    """Train an agent sealed, estimate its value, and score it once."""
    records = offbench.evaluate(
        agent,
        task,
        seeds=seeds,
        track=track,
        steps=steps,
        config=parse_settings(settings),
        ope=ope,
        device=device,
        python=python,
        out=out,
        timeout=timeout,
        memory=memory,
        rehearsal=rehearsal,
        table=not as_json,
    )
    if as_json:
        print(json.dumps(records))
    raise typer.Exit(int(any(record["status"] != "ok" for record in records)))


def train(
    agent: AgentName,
    task: Annotated[str, Option("--task", metavar="TASK", help="A task's id.")],
    seed: Annotated[int, Option(metavar="N")] = 0,
    track: Track = "quick",
    steps: Steps = None,
    settings: Settings = None,
    device: Device = "auto",
    pdb: Annotated[bool, Option("--pdb", help="Open the debugger where the agent raises.")] = False,
) -> None:
    """Debug an agent: this process, eager, no simulator, no record."""
    try:
        offbench.train(
            agent, task, seed=seed, track=track, steps=steps, config=parse_settings(settings), device=device
        )
    except Exception as error:
        if not pdb or isinstance(error, InputError):
            raise
        import traceback
        from pdb import post_mortem

        traceback.print_exc()
        post_mortem(error.__traceback__)
        raise typer.Exit(1) from None
