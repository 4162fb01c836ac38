"""`offbench.benchmark`."""

import math
import os
import re
import statistics
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from offbench import registry
from offbench.bench import limit, workload
from offbench.bench.record import Timing
from offbench.bench.stopwatch import Lap, lap
from offbench.data.reading import check_size
from offbench.data.spaces import DataError
from offbench.errors import InputError
from offbench.files import digest, home, minari_root, remove, write_text
from offbench.harness import machine, options
from offbench.harness.agent import Agent
from offbench.harness.plan import Attempt
from offbench.harness.seal.interpreter import Interpreter
from offbench.harness.seal.process import Seal
from offbench.processes import cores
from offbench.progress import console

DEFAULT_ALGORITHMS = ("iql", "td3bc", "cql")
STACKED_SEEDS = 16
TURNS = 2
MILLION = registry.TRACKS["full"]

Name = str | os.PathLike[str]


def benchmark(
    algorithms: Name | Iterable[Name] = DEFAULT_ALGORITHMS,
    *,
    seeds: int | None = None,
    device: str = "auto",
    config: Mapping[str, Any] | None = None,
    task: registry.TaskName | None = None,
    rows: int = 1_000_000,
    seconds: float = 3.0,
    against: str | None = None,
    python: Name | None = None,
    out: Name | None = None,
) -> list[dict[str, Any]]:
    """Time training inside the seal: for `seeds`, or else for one seed and for as many as fill the machine.

    The data is `task`'s, or `rows` of random numbers. `python` is the interpreter of the library to compare
    `against`, or otherwise the agent's own. Records for the throughput page go to the folder `out`.
    """
    names = [algorithms] if isinstance(algorithms, str | os.PathLike) else algorithms
    agents = [Agent.find(name, skipped=[home(), minari_root()]) for name in names]
    if against not in (None, "d3rlpy") or (against and not python):
        raise InputError(
            "The comparison is --against d3rlpy, with --python PATH, an interpreter that has it."
        )
    seconds = options.limit("seconds", seconds) or 0
    interpreter = Interpreter.find(None if against else python)
    device = machine.devices(device, interpreter)[0]
    many = cores() if device == "cpu" else STACKED_SEEDS
    counts = (
        sorted({1, many}) if seeds is None else [options.whole_number("seeds", seeds, 1, options.MAX_SEEDS)]
    )
    entry, folder, described = _data(task, rows)

    attempts = []
    for agent in agents:
        known = workload.defaults(agent.name) if agent.is_baseline else {}
        changes = {name: value for name, value in workload.SETTINGS.items() if name in known} | dict(
            config or {}
        )
        # Data that no one has seen has no compile cache, so the first start is cold.
        data, settings = (
            registry.Cached(folder, uuid.uuid4().hex),
            agent.submission.resolve(entry, "full", changes),
        )
        agent.submission.check_applies(agent.name, entry, data.load())
        ours = Attempt(agent, entry, data, "full", MILLION, settings, [], Seal.around(interpreter), None)
        peer = None
        if against:
            matching = workload.d3rlpy_config(agent.name, settings, 0)
            peer = replace(
                ours,
                agent=Agent.find(workload.d3rlpy_wrapper()),
                config=matching,
                seal=Seal.around(Interpreter.find(python)),
            )
        attempts.append((ours, peer))

    timings = []
    for ours, peer in attempts:
        try:
            found = _time(ours, peer, counts, device, seconds, described)
        finally:
            for attempt in filter(None, (ours, peer)):
                remove(attempt.compile_cache(attempt.agent.hash))
        for timing in found if out else []:
            name = re.sub(r"[^\w]+", "-", f"{timing.algorithm}-{timing.seeds}-{timing.machine}").lower()
            path = (
                Path(out or "").expanduser() / f"{name}-{digest([timing.workload, timing.config])[:6]}.json"
            )
            write_text(path, timing.model_dump_json(indent=1) + "\n")
        timings += found
    return [timing.model_dump() for timing in timings]


def _data(task: registry.TaskName | None, rows: int) -> tuple[registry.Task, Path, str]:
    if task is not None:
        entry = registry.task(task)
        return entry, registry.fetch(entry).folder, entry.id
    try:
        check_size(options.whole_number("rows", rows, 1000, 10**10), workload.OBSERVATIONS, workload.ACTIONS)
    except DataError as error:
        raise InputError(f"The log would be too large. {error}") from None
    shapes = f"{workload.OBSERVATIONS} observations, {workload.ACTIONS} actions"
    return workload.TASK, workload.random_log(rows), f"{rows:,} random rows, {shapes}"


def _time(
    ours: Attempt, peer: Attempt | None, counts: list[int], device: str, seconds: float, described: str
) -> list[Timing]:
    console.print(f"{ours.agent.name}: starting cold")
    cold = lap(ours, counts[0], device, 0).start_seconds
    # Another count of threads or of stacked seeds has other kernels.
    for count in counts[1:]:
        lap(ours, count, device, 0)
    laps: dict[int, list[Lap]] = {count: [] for count in counts}
    theirs = []
    for _ in range(TURNS if peer else 1):
        console.print(f"{ours.agent.name}: timing")
        theirs += [lap(peer, 1, device, seconds).rate] if peer else []
        for count in counts:
            laps[count].append(lap(ours, count, device, seconds))
    timings = []
    for count, (last, *_) in laps.items():
        rate, warm = (
            statistics.fmean(getattr(each, name) for each in laps[count])
            for name in ("rate", "start_seconds")
        )
        least = sum(
            n / limit.flops_per_second(device, kind) for kind, n in last.execution.get("flops", {}).items()
        )
        rounds = math.ceil(count / last.at_a_time)
        timings.append(
            Timing(
                algorithm=ours.agent.name,
                seeds=count,
                device=device,
                updates_per_second=rate,
                million_updates_seconds=rounds * (warm + MILLION * last.at_a_time / rate),
                cold_start_seconds=cold if count == counts[0] else None,
                warm_start_seconds=warm,
                compile_seconds=last.execution.get("compile_seconds"),
                peak_memory_gib=max(each.memory for each in laps[count]) / 2**30,
                matmul_share=least * rate / last.processors or None,
                mode=last.execution.get("mode"),
                against=peer.agent.name if peer else None,
                against_updates_per_second=statistics.fmean(theirs) if theirs else None,
                ratio=rate / statistics.fmean(theirs) if theirs else None,
                workload=described,
                config=ours.config,
                hardware=machine.hardware(device != "cpu"),
                versions=machine.versions(),
                commit=machine.commit(),
            )
        )
    return timings
