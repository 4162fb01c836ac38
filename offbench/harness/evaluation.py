"""`offbench.evaluate`."""

import os
import threading
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from offbench import registry
from offbench.errors import AgentError, InputError
from offbench.files import home, minari_root
from offbench.harness import machine, options, runner, source, summary
from offbench.harness.agent import Agent
from offbench.harness.plan import Attempt, Placement
from offbench.harness.rehearsal import rehearse
from offbench.harness.results import RunFolder, open_results
from offbench.harness.rollout import check_simulator
from offbench.harness.scheduling import run_jobs
from offbench.harness.seal import access, confine
from offbench.harness.seal.interpreter import Interpreter
from offbench.harness.seal.process import Seal
from offbench.progress import console
from offbench.record import DEFAULT_RESULTS, Record

MEMORY_SHARE = 0.8


def evaluate(
    agent: str | os.PathLike[str],
    task: registry.TaskName | Iterable[registry.TaskName],
    *,
    seeds: int = 1,
    track: str = "quick",
    steps: int | None = None,
    config: Mapping[str, Any] | None = None,
    ope: str | Iterable[str] | None = "fqe",
    device: str = "auto",
    python: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] = DEFAULT_RESULTS,
    timeout: float | None = None,
    memory: float | None = None,
    rehearsal: bool = True,
    table: bool = True,
) -> list[dict[str, Any]]:
    """Train an agent sealed, estimate its policy's value, score it once, and write the records to `out`.

    Returns one record for each task and seed. An agent's fault gives a failed record; a wrong call raises
    `InputError`. `timeout` is in seconds, `memory` in GiB; `table` prints the closing table.
    """
    results = Path(out).expanduser().resolve()
    found = Agent.find(agent, skipped=[results, home(), minari_root()])
    if found.is_folder and found.path.parent == results:
        raise InputError("The results would become part of the agent. Give them a folder of their own.")
    tasks = registry.resolve([task] if isinstance(task, str | os.PathLike | registry.Task) else task)
    if not tasks:
        raise InputError("Give at least one task.")
    seeds = options.whole_number("seeds", seeds, 1, options.MAX_SEEDS)
    budgets = [options.budget(entry, track, steps) for entry in tasks]
    configs = [found.submission.resolve(entry, track, config or {}) for entry in tasks]
    timeout, memory = options.limit("timeout", timeout), options.limit("memory", memory)
    estimators = options.estimators(ope)
    interpreter = Interpreter.find(python)
    available = machine.devices(device, interpreter)

    open_results(results)
    datasets = [registry.fetch(entry, verify=True) for entry in tasks]
    for entry, cached in zip(tasks, datasets, strict=True):
        found.submission.check_applies(found.name, entry, cached.load())
    tasks = [registry.with_reference(entry) for entry in tasks]
    slots = len(machine.placements(len(tasks) * (1 if found.trains_many else seeds), available))
    memory_share = int(MEMORY_SHARE * machine.memory() / slots)
    own_seal = _seal(
        Interpreter.find(None) if python else interpreter, results, memory_share, threading.Event()
    )
    seal = _seal(interpreter, results, memory_share, own_seal.cancelled) if python else own_seal
    seal = replace(seal, memory_limit=int(memory * 2**30)) if memory else seal
    if reason := confine.obstacle():
        console.print(
            f"Not sealed, since {reason}. The agent runs in a process of its own, and is not ranked."
        )

    attempts = [
        Attempt(found, entry, data, track, budget, settings, estimators, seal, timeout)
        for entry, data, budget, settings in zip(tasks, datasets, budgets, configs, strict=True)
    ]
    runs = [[RunFolder(results, attempt, seed) for seed in range(seeds)] for attempt in attempts]
    by_key = {record.key: record for record in _complete(runs, own_seal, available, rehearsal)}
    records = [by_key[run.key] for of_task in runs for run in of_task]
    summary.report_failures(records)
    if table:
        summary.print_table(records, Path(out))
    return [record.as_json() for record in records]


def _seal(interpreter: Interpreter, results: Path, memory_limit: int, cancelled: threading.Event) -> Seal:
    private = [results, home(), minari_root(), source.PACKAGE]
    rules = None if confine.obstacle() else access.library_rules(interpreter, private)
    return Seal(interpreter, rules, memory_limit, cancelled)


def _complete(
    runs: list[list[RunFolder]], own_seal: Seal, available: list[str], rehearsal: bool
) -> list[Record]:
    records: list[Record] = []
    jobs: list[list[RunFolder]] = []
    for of_task in runs:
        attempt, finished = of_task[0].attempt, {run: run.final_record() for run in of_task}
        records += filter(None, finished.values())
        pending = [run for run in of_task if not finished[run]]
        if repeated := len(of_task) - len(pending):
            console.print(f"{attempt.task.id}: {repeated} of {len(of_task)} runs are on record already.")
        if not pending:
            continue
        check_simulator(attempt.task, attempt.data.load())
        # An attempt that has been scored or begun has been through this before.
        is_new = pending == of_task and not any(run.progress().device for run in pending)
        if rehearsal and is_new and (failed := _rehearse(pending, machine.placements(1, available)[0])):
            records += failed
        else:
            jobs += [pending] if attempt.agent.trains_many else [[run] for run in pending]
    return records + run_jobs(jobs, own_seal, machine.placements(len(jobs), available))


def _rehearse(runs: list[RunFolder], placement: Placement) -> list[Record]:
    try:
        rehearse(runs[0].attempt, placement)
    except AgentError as error:
        return [runner.record_failure(run, "rehearsal", error) for run in runs]
    return []
