"""What one `evaluate` call is going to run."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from offbench.files import digest, home
from offbench.harness.agent import Agent
from offbench.harness.seal.process import Seal, Worker
from offbench.record import Selection
from offbench.registry import Cached, Task

BASE_SECONDS, SECONDS_PER_STEP = 60, 0.2
POLICY_CALL_SECONDS = 120
UNLISTED_TERMS = {"id", "simulator", "discount", "goals"}


@dataclass(frozen=True)
class Placement:
    device: str
    threads: int


@dataclass(frozen=True)
class Attempt:
    """An agent and config on one task and budget. Its runs differ only in their seeds."""

    agent: Agent
    task: Task
    data: Cached
    track: str
    steps: int
    config: dict[str, Any]
    estimators: list[str]
    seal: Seal
    timeout: float | None
    held_out: Cached | None = None
    """Other episodes than `data`, on which the policy is estimated."""
    whole: Cached | None = None
    """The log that those two are parts of."""
    swept: Sequence[str] = ()
    """The settings in which it differs from other candidates."""
    selection: Selection | None = None
    """How its config was chosen."""

    @property
    def settings(self) -> str:
        return " ".join(f"{name}={self.config[name]}" for name in self.swept)

    @property
    def label(self) -> str:
        return f"{self.agent.name} {self.settings}".strip()

    @property
    def development(self) -> bool:
        return self.steps != self.task.steps[self.track]

    @property
    def isolation(self) -> str:
        return "process" if self.seal.rules is None else "sealed"

    @property
    def training_seconds(self) -> float:
        return self.timeout or BASE_SECONDS + SECONDS_PER_STEP * self.steps

    @property
    def call_seconds(self) -> float:
        """The limit on anything else that the agent is asked: to import, to load, to act once."""
        return self.timeout or POLICY_CALL_SECONDS

    @cached_property
    def hash(self) -> str:
        agent = [self.agent.name, self.agent.hash, self.agent.engine_hash, self.config]
        # An entry's id stands for its simulator. Any other task's may be registered later, or changed.
        task = self.task.id if self.task.listed else self.task.model_dump_json(include=UNLISTED_TERMS)
        data = (self.held_out or self.data).fingerprint
        return digest([agent, task, data, self.track, self.steps, self.isolation])

    def key(self, seed: int) -> str:
        return digest([self.hash, seed])

    def compile_cache(self, owner: str) -> Path:
        """It is writable, so no two agents or datasets share one. PyTorch keys its entries by its version."""
        return (
            home()
            / "compiled"
            / digest([owner, self.data.fingerprint, self.seal.interpreter.executable])[:24]
        )

    def agent_worker(self, **options: Any) -> Worker:
        return Worker(self.seal, self.agent.files, shown_as=self.agent.shown_as, **options)
