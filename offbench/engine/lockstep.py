"""`train_many` from `train`: each seed runs the agent's own code, and their fits meet to train as one."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from offbench.data import Data, Run

T = TypeVar("T")

_current = threading.local()


class _Meeting:
    """Threads serve as coroutines: one runs at a time, since PyTorch's generator is global."""

    def __init__(self, count: int) -> None:
        self.turn, self.active = threading.Condition(), count
        self._waiting: list[Any] = []
        self._rounds = 0
        self._failure: BaseException | None = None

    def meet(self, job: Any, do: Callable[[list[Any]], None]) -> None:
        self._waiting.append(job)
        arrived = self._rounds
        self.turn.wait_for(lambda: self._rounds != arrived or len(self._waiting) == self.active)
        if self._rounds == arrived:
            jobs, self._waiting = self._waiting, []
            try:
                do(jobs)
            except BaseException as error:
                self._failure = error
            self._rounds += 1
            self.turn.notify_all()
        if self._failure:
            raise self._failure


def together(job: T, do: Callable[[list[T]], None]) -> None:
    """Call `do` once, with this job and those of the other seeds, if there are any."""
    if meeting := getattr(_current, "meeting", None):
        meeting.meet(job, do)
    else:
        do([job])


def stack_seeds(train: Callable[[Data, Run], T]) -> Callable[[Data, list[Run]], list[T]]:
    """For a `train` that draws all its random numbers inside `fit`, or from generators of its own."""

    def train_many(data: Data, runs: list[Run]) -> list[T]:
        meeting = _Meeting(len(runs))

        def train_one(run: Run) -> T:
            _current.meeting = meeting
            with meeting.turn:
                try:
                    return train(data, run)
                finally:
                    meeting.active -= 1
                    meeting.turn.notify_all()

        with ThreadPoolExecutor(len(runs)) as pool:
            return list(pool.map(train_one, runs))

    return train_many
