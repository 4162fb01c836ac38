"""Train runs in a sealed worker, on the harness's clock."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from offbench.errors import AgentError
from offbench.files import make_folder, remove
from offbench.harness.agent import ENTRY
from offbench.harness.plan import Attempt, Placement
from offbench.progress import console
from offbench.record import Execution, Training
from offbench.worker.wire import Message


class Log(BaseModel):
    run: int
    step: int
    metrics: dict[str, float]
    seconds: float
    execution: dict[str, Any] = {}


class _Reply(BaseModel):
    config: dict[str, Any]
    execution: Execution
    versions: dict[str, str]


@dataclass(frozen=True)
class Trained:
    state: Path
    config: dict[str, Any]
    training: Training
    versions: dict[str, str]


def _speed(logs: list[Log], seconds: float) -> float | None:
    """Between the first and the last log, which leaves out start-up and compiling."""
    if not logs or logs[-1].step <= 0:
        return None
    first, last = logs[0], logs[-1]
    if last.step > first.step and last.seconds > first.seconds:
        return (last.step - first.step) / (last.seconds - first.seconds)
    return last.step / seconds


def train(
    attempt: Attempt,
    folders: dict[int, Path],
    placement: Placement,
    *,
    steps: int,
    seconds: float,
    on_log: Callable[[Log], None] = lambda log: None,
    quiet: bool = False,
) -> list[Trained]:
    """`folders` has, for each seed, the one folder outside its scratch that the agent may write to."""
    runs = []
    for seed, folder in folders.items():
        remove(make_folder(folder) / "state")
        run = {"seed": seed, "steps": steps, "discount": attempt.task.discount, "device": placement.device}
        runs.append(run | {"checkpoint_dir": str(folder / "checkpoints")})
    ends: dict[int, list[Log]] = {index: [] for index in range(len(runs))}

    def take_log(message: Message) -> None:
        log = Log.model_validate(message | {"seconds": time.monotonic() - began})
        if log.run not in ends or log.step > steps:
            raise AgentError(f"The agent declared update {log.step}, and its budget is {steps}.")
        ends[log.run][1:] = [log]  # Keeps the first and the latest.
        on_log(log)

    worker = attempt.agent_worker(
        read=[attempt.data.folder],
        write=list(folders.values()),
        compile_cache=attempt.compile_cache(attempt.agent.hash),
        threads=placement.threads,
        gpu=placement.device != "cpu",
        say=(lambda line: None) if quiet else console.print,
    )
    try:
        with worker:
            source = str(worker.code / ENTRY)
            configured = worker.call("configure", attempt.call_seconds, source=source, config=attempt.config)
            began = time.monotonic()
            finished = worker.call("train", seconds, take_log, data=str(attempt.data.folder), runs=runs)
            elapsed = time.monotonic() - began
            worker.call("save", attempt.call_seconds, folders=[str(f / "state") for f in folders.values()])
        reply = _Reply.model_validate(configured | finished)
    except ValidationError as error:
        raise AgentError("The agent's process sent a report that makes no sense.") from error
    return [
        Trained(
            folder / "state",
            reply.config,
            Training(
                **reply.execution.model_dump(),
                seconds=elapsed,
                updates=logs[-1].step if logs else 0,
                updates_per_second=_speed(logs, elapsed),
                device=placement.device,
                threads=placement.threads,
            ),
            reply.versions,
        )
        for folder, logs in zip(folders.values(), ends.values(), strict=True)
    ]
