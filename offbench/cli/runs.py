"""`offbench evaluate`, `offbench train` and `offbench agents`."""

import json
from typing import Annotated

import typer
from typer import Argument, Option

import offbench
from offbench.cli.options import (
    RESULTS,
    AsJson,
    Device,
    Python,
    Results,
    Settings,
    Track,
    parse_settings,
    parse_sweeps,
)
from offbench.errors import InputError

AgentName = Annotated[str, Argument(help="A baseline's name, a .py file or a folder.")]
Steps = Annotated[int | None, Option(metavar="N", help="Another budget: a development run, never ranked.")]


def evaluate(
    agent: Annotated[list[str], Argument(metavar="AGENT...", help="Baselines' names, .py files or folders.")],
    task: Annotated[
        list[str], Option("--task", metavar="TASK", help="An id, a suite or a log's file. May repeat.")
    ],
    seeds: Annotated[int, Option(metavar="N", help="Run seeds 0 to N-1.")] = 1,
    track: Track = "quick",
    steps: Steps = None,
    settings: Settings = None,
    sweep: Annotated[
        list[str] | None, Option(metavar="KEY=A,B,C", help="Choose among these by OPE. May repeat.")
    ] = None,
    ope: Annotated[
        str, Option(metavar="NAMES|all|none", help="Off-policy estimators. By default, all but model.")
    ] = "default",
    device: Device = "auto",
    python: Python = None,
    out: Results = RESULTS,
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="Limit on training, and on each call of the policy.")
    ] = None,
    memory: Annotated[float | None, Option(metavar="GIB", help="Limit on the memory of each run.")] = None,
    rehearsal: Annotated[bool, Option(help="First train for a moment, to find mistakes early.")] = True,
    executor: Annotated[str, Option(metavar="local|slurm", help="Where the runs are made.")] = "local",
    partition: Annotated[str | None, Option(metavar="NAME", help="Slurm: the partition.")] = None,
    time: Annotated[int, Option(metavar="MINUTES", help="Slurm: a job is requeued after so long.")] = 240,
    gpus: Annotated[int, Option(metavar="0|1", help="Slurm: for each job.")] = 0,
    cpus: Annotated[int, Option(metavar="N", help="Slurm: for each job.")] = 1,
    wait: Annotated[bool, Option(help="Slurm: stay until the jobs have ended.")] = True,
    as_json: AsJson = False,
) -> None:
    """Train agents sealed, estimate their values, and score them once."""
    if executor not in ("local", "slurm") or (executor == "local" and (partition or gpus or not wait)):
        raise InputError("--executor is local or slurm, and --partition, --gpus and --no-wait are for slurm.")
    records = offbench.evaluate(
        agent,
        task,
        seeds=seeds,
        track=track,
        steps=steps,
        config=parse_settings(settings),
        sweep=parse_sweeps(sweep),
        ope=ope,
        device=device,
        python=python,
        out=out,
        timeout=timeout,
        memory=memory,
        rehearsal=rehearsal,
        executor=offbench.Slurm(partition, time, gpus, cpus, memory or 8, wait)
        if executor == "slurm"
        else None,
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


def agents(as_json: AsJson = False) -> None:
    """List the baselines, with their papers and settings."""
    from offbench.harness.baselines import as_text

    listed = offbench.agents()
    print(json.dumps(listed) if as_json else as_text(listed))
