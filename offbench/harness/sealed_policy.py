"""A frozen policy, loaded in a seal of its own and used as if it were here."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from offbench.data import Array
from offbench.harness.agent import ENTRY
from offbench.harness.plan import Attempt
from offbench.harness.seal.process import Worker
from offbench.progress import console
from offbench.worker.remote_policy import OPTIONAL_METHODS


class SealedPolicy:
    def __init__(self, worker: Worker, state: Path, seconds: float) -> None:
        self._worker, self._seconds = worker, seconds
        reply = worker.call("load", seconds, source=str(worker.code / ENTRY), folder=str(state))
        self.optional_methods = [name for name in OPTIONAL_METHODS if reply.get(name) is True]

    def reset(self, count: int, seed: int) -> None:
        self._worker.call("reset", self._seconds, count=count, seed=seed)

    def act(self, observations: Array) -> Any:
        """Unchecked: see `checked_actions`."""
        return self._worker.call("act", self._seconds, observations=observations).get("actions")

    def log_prob(self, observations: Array, actions: Array) -> Any:
        """Unchecked."""
        reply = self._worker.call("log_prob", self._seconds, observations=observations, actions=actions)
        return reply.get("log_probs")

    def tell(self, rewards: Array) -> None:
        if "observe" in self.optional_methods:
            self._worker.call("observe", self._seconds, rewards=rewards)


@contextmanager
def sealed_policy(
    attempt: Attempt, frozen: Path, device: str, say: Callable[[str], object] = console.print
) -> Iterator[SealedPolicy]:
    """Its process cannot read the data, and can write nothing that outlives it."""
    with attempt.agent_worker(read=[frozen / "state"], gpu=device != "cpu", say=say) as worker:
        yield SealedPolicy(worker, frozen / "state", attempt.call_seconds)
