"""`offbench.evaluate`."""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from offbench import registry
from offbench.errors import InputError
from offbench.files import home, minari_root
from offbench.harness import machine, options
from offbench.harness.agent import Agent
from offbench.harness.plan import Attempt
from offbench.harness.results import open_results
from offbench.harness.seal import confine
from offbench.harness.seal.interpreter import Interpreter
from offbench.harness.seal.process import Seal
from offbench.harness.session import Session
from offbench.ope import estimator_names
from offbench.progress import console
from offbench.record import DEFAULT_RESULTS
from offbench.workflows import selection, summary
from offbench.workflows.cluster import Slurm

MAX_CANDIDATES = 1000

Place = str | os.PathLike[str]


def evaluate(
    agent: Place | Iterable[Place],
    task: Any,
    *,
    seeds: int | Sequence[int] = 1,
    track: str = "quick",
    steps: int | None = None,
    config: Mapping[str, Any] | None = None,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    ope: str | Iterable[str] | None = "default",
    device: str = "auto",
    python: Place | None = None,
    out: Place = DEFAULT_RESULTS,
    timeout: float | None = None,
    memory: float | None = None,
    rehearsal: bool = True,
    executor: Slurm | None = None,
    table: bool = True,
) -> list[dict[str, Any]]:
    """Train agents sealed, estimate their policies' values, score them once, and write the records to `out`.

    A task is an id, a suite, a log's path or a DataFrame. Returns a record for each agent, task and seed. An
    agent's fault gives a failed record; a wrong call raises `InputError`. Among the settings of a `sweep`,
    and among agents on a task with no simulator, one is chosen by estimates alone. `timeout` is in seconds,
    `memory` in GiB; `table` prints the closing table.
    """
    results = Path(out).expanduser().resolve()
    agents = _agents(agent, results)
    tasks = registry.resolve(task if isinstance(task, list | tuple | set | Iterator) else [task])
    if not tasks:
        raise InputError("Give at least one task.")
    numbers, grid = options.seeds(seeds), _grid(sweep or {}, config or {})
    budgets = [options.budget(entry, track, steps) for entry in tasks]
    timeout, memory = options.limit("timeout", timeout), options.limit("memory", memory)
    estimators = estimator_names(ope)
    if sweep and "fqe" not in estimators:
        raise InputError("A sweep chooses by estimates, and needs fqe among them.")
    interpreter = Interpreter.find(python)
    devices = machine.devices("cpu" if executor else device, interpreter)

    open_results(results)
    jobs = len(agents) * len(grid) * len(tasks) * len(numbers)
    slots = 1 if executor else len(machine.placements(jobs, devices))
    own_seal = Seal.around(Interpreter.find(None) if python else interpreter, [results], slots)
    seal = (
        replace(Seal.around(interpreter, [results], slots), cancelled=own_seal.cancelled)
        if python
        else own_seal
    )
    seal = replace(seal, memory_limit=int(memory * 2**30), limit_is_given=True) if memory else seal
    if reason := confine.obstacle():
        console.print(
            f"Not sealed, since {reason}. The agent runs in a process of its own, and is not ranked."
        )

    attempts = []
    for entry, budget in zip(tasks, budgets, strict=True):
        data = registry.fetch(entry, verify=True)
        fitting, entry = _that_apply(agents, entry, data), registry.with_reference(entry)
        for found, changes in itertools.product(fitting, grid):
            settings = found.submission.resolve(entry, track, {**(config or {}), **changes})
            attempts.append(
                Attempt(
                    found,
                    entry,
                    data,
                    track,
                    budget,
                    settings,
                    estimators,
                    seal,
                    timeout,
                    swept=list(changes),
                )
            )
    session = Session(own_seal, devices, rehearsal)
    if executor:
        session = replace(session, elsewhere=executor.carry_out, stacks_on=executor.device)
    outcome = selection.carry_out(session, results, attempts, numbers)
    summary.report_failures(outcome.records)
    if table:
        summary.print_table(outcome, Path(out))
    return [record.as_json() for record in outcome.records]


def _agents(given: Any, results: Path) -> list[Agent]:
    names = given if isinstance(given, list | tuple) else [given]
    agents = {
        found.path: found for found in (Agent.find(name, [results, home(), minari_root()]) for name in names)
    }
    if not agents:
        raise InputError("Give at least one agent.")
    if any(found.is_folder and found.path.parent == results for found in agents.values()):
        raise InputError("The results would become part of the agent. Give them a folder of their own.")
    if len({found.name for found in agents.values()}) < len(agents):
        raise InputError(
            "Two of the agents have the same name, so their records would pass for each other's."
        )
    return list(agents.values())


def _that_apply(agents: list[Agent], task: registry.Task, data: registry.Cached) -> list[Agent]:
    obstacles = [found.submission.obstacle(found.name, task, data.load()) for found in agents]
    if all(obstacles):
        raise InputError(obstacles[0])
    for obstacle in filter(None, obstacles):
        console.print(f"{obstacle} It is left out there.")
    return [found for found, obstacle in zip(agents, obstacles, strict=True) if not obstacle]


def _grid(sweep: Mapping[str, Sequence[Any]], config: Mapping[str, Any]) -> list[dict[str, Any]]:
    for name, values in sweep.items():
        if name in config or isinstance(values, str) or not isinstance(values, Iterable) or not len(values):
            raise InputError(f"A sweep of {name} needs a list of values, and no other setting of it.")
    distinct = [list({repr(value): value for value in values}.values()) for values in sweep.values()]
    grid = list(itertools.islice(itertools.product(*distinct), MAX_CANDIDATES + 1))
    if len(grid) > MAX_CANDIDATES:
        raise InputError(f"A sweep may have {MAX_CANDIDATES:,} combinations.")
    return [dict(zip(sweep, values, strict=True)) for values in grid]
