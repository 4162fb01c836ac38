"""What an agent is told about its run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, SupportsFloat, SupportsIndex


class BudgetError(Exception):
    """An agent declared more updates than its run allows."""


@dataclass
class Run:
    steps: int
    """The update budget, all phases together."""
    seed: int = 0
    discount: float = 0.99
    device: str = "cpu"
    config: Mapping[str, Any] = field(default_factory=dict)
    checkpoint_dir: Path | None = None
    eager: bool = False
    """Compile nothing, so that a debugger can stop anywhere."""
    on_log: Callable[[int, dict[str, float]], None] | None = field(default=None, repr=False)
    step: int = field(default=0, init=False)
    """The highest step logged so far."""
    execution: dict[str, Any] = field(default_factory=dict, init=False)
    """What the engine did, for the record."""

    def log(self, step: SupportsIndex, **metrics: SupportsFloat) -> None:
        """Declare that `step` updates are done."""
        if int(step) > self.steps:
            raise BudgetError(f"The agent logged update {step}, and its budget is {self.steps} (run.steps).")
        self.step = max(self.step, int(step))
        if self.on_log:
            self.on_log(int(step), {name: float(value) for name, value in metrics.items()})

    def __getstate__(self) -> dict[str, Any]:
        # A policy may keep its run, whose listener is tied to the process that trained it.
        return vars(self) | {"on_log": None, "checkpoint_dir": None, "execution": {}}
