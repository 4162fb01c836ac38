"""Start training as `evaluate` would, time a stretch of it in which all seeds are under way, and stop."""

import tempfile
import threading
import time
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import psutil

from offbench.errors import InputError
from offbench.files import home, make_folder
from offbench.harness import machine
from offbench.harness.plan import Attempt, Placement
from offbench.harness.seal.process import Cancelled
from offbench.harness.training import Log, train

WARM_UP_SECONDS = 0.5

Mark = tuple[float, int]


@dataclass
class Lap:
    rate: float = 0.0
    start_seconds: float = 0.0
    memory: int = 0
    execution: dict[str, Any] = field(default_factory=dict)
    processors: int = 0
    """The cores or GPUs in use."""
    at_a_time: int = 0


def _steady(marks: list[Mark], since: float) -> list[Mark]:
    """An agent that logs update 0 has warmed up by then."""
    warm = marks[0][0] + (WARM_UP_SECONDS if marks[0][1] else 0)
    return [mark for mark in marks if mark[0] >= max(warm, since)]


def _memory() -> int:
    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            used = process.memory_full_info()
            total += getattr(used, "pss", used.rss)
    return total


def lap(attempt: Attempt, seeds: int, device: str, seconds: float) -> Lap:
    """With no `seconds`, only the start is timed."""
    together = attempt.agent.trains_many(device)
    placements = machine.placements(1 if together else seeds, [device])
    jobs = [list(range(seeds))] if together else [[seed] for seed in range(len(placements))]
    marks: dict[int, list[Mark]] = {seed: [] for job in jobs for seed in job}
    found = Lap(at_a_time=len(marks), processors=sum(p.threads for p in placements) if device == "cpu" else 1)
    attempt = replace(attempt, seal=replace(attempt.seal, cancelled=threading.Event()))

    def stretches() -> list[list[Mark]]:
        if not all(marks.values()):
            return [[]]
        return [_steady(own, max(other[0][0] for other in marks.values())) for own in marks.values()]

    def run(job: list[int], placement: Placement) -> None:
        def on_log(log: Log) -> None:
            marks[job[log.run]].append((time.perf_counter(), log.step))
            found.execution = log.execution

        folders = {seed: Path(scratch) / str(seed) for seed in job}
        with suppress(Cancelled):
            train(
                attempt,
                folders,
                placement,
                steps=attempt.steps,
                seconds=attempt.training_seconds,
                on_log=on_log,
                quiet=True,
            )

    def is_over() -> bool:
        return all(own and own[-1][0] - own[0][0] >= seconds for own in stretches())

    began = time.perf_counter()
    with (
        tempfile.TemporaryDirectory(dir=make_folder(home() / "jobs")) as scratch,
        ThreadPoolExecutor(len(jobs)) as pool,
    ):
        futures = [pool.submit(run, *pair) for pair in zip(jobs, placements, strict=True)]
        try:
            while not (is_over() or wait(futures, 0.25, FIRST_EXCEPTION).done):
                # Reading a process's memory slows it, so not while it is being timed.
                found.memory = found.memory if all(marks.values()) else max(found.memory, _memory())
            timed = stretches()
            found.memory = max(found.memory, _memory())
        finally:
            attempt.seal.cancelled.set()
        for future in futures:
            future.result()
    if not all(marks.values()) or (seconds and any(len(own) < 2 for own in timed)):
        raise InputError(
            f"{attempt.agent.name} logs too few updates to be timed. An agent declares them with run.log."
        )
    found.start_seconds = max(own[0][0] for own in marks.values()) - began
    found.rate = sum((own[-1][1] - own[0][1]) / (own[-1][0] - own[0][0]) for own in timed) if seconds else 0
    return found
