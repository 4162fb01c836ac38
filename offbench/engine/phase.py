"""One seed's progress through one fit: its random numbers, its logs and its checkpoints."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from offbench.data import Run
from offbench.engine import checkpoint, execution
from offbench.engine.step import CHUNK, Step

CHECKPOINT_SECONDS = 60.0


class Phase:
    def __init__(self, step: Step, steps: int, run: Run, watch: Callable[[], None]) -> None:
        self.step, self.steps, self.run, self._watch, self._first = step, steps, run, watch, run.step
        self._path = None if run.checkpoint_dir is None else run.checkpoint_dir / f"fit-from-{run.step}.pt"
        self.done, self.stages = 0, [] if run.eager else execution.wanted_stages(step)
        if self._path and self._path.exists():
            self.done, self.stages = checkpoint.restore(self._path, step.state)
        self._random = checkpoint.random_state(step.device)
        step.prepare(0)
        if self.stages:
            # A fault in the algorithm should show as itself, not as a failure to compile.
            with execution.without_effect(step.state):
                step.run()

    @contextmanager
    def own_random_numbers(self) -> Iterator[None]:
        checkpoint.set_random_state(self._random, self.step.device)
        yield
        self._random = checkpoint.random_state(self.step.device)

    @property
    def next_count(self) -> int:
        return min(CHUNK, self.steps - self.done)

    def begin(self, stages: list[str], compile_seconds: float) -> None:
        self.stages, self._saved, facts = stages, time.monotonic(), self.run.execution
        trained = sum(self.step.state[f"{name}/weights"].numel() for name in self.step.optimizers)
        facts.update(
            mode=facts.get("mode") or "+".join(stages) or "eager",
            compile_seconds=facts.get("compile_seconds", 0) + (compile_seconds if stages else 0),
            flops=self.step.flops,
            parameters=facts.get("parameters", 0) + trained,
        )
        self.run.log(self._first + self.done)

    def advance(self, count: int, metrics: list[float]) -> None:
        self.done += count
        self.run.log(self._first + self.done, **dict(zip(self.step.metric_names, metrics, strict=True)))
        self._watch()
        # A finished fit is kept too, so that an interruption after it does not repeat it.
        if self._path and (not self.next_count or time.monotonic() - self._saved >= CHECKPOINT_SECONDS):
            checkpoint.save(self._path, self.step.state, self.done, self.stages, self._random)
            self._saved = time.monotonic()
