"""The source of datasets that are generated on this machine."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from filelock import FileLock
from pydantic import BaseModel, ConfigDict

from offbench.data import Array, Data, DataError, minari
from offbench.errors import InputError
from offbench.files import make_folder, minari_root
from offbench.progress import bar

if TYPE_CHECKING:
    from offbench.registry.task import Task


class TripPlan(BaseModel):
    """How a maze's episodes are laid out."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    reach: int
    """The most moves between cells that one trip makes."""
    goal_share: float
    """The share of trips that end at the goal. The others keep out of its cell."""
    decoys: list[tuple[int, int]] = []
    """Other cells that draw many trips, so that following the crowd does not solve the maze."""
    decoy_share: float = 0.0
    patience: int
    """The steps allowed for each waypoint, which cuts off an ant that has fallen or is stuck."""
    speed: float
    """The speed that the behaviour policy is trained for, in metres per second."""
    action_std: float | None = None
    """Replaces the policy's own noise. With little, the log shows neither better actions nor recoveries."""


def episode_statistics(data: Data) -> dict[str, Array]:
    """One value per episode for each statistic that pins a generated dataset."""
    assert data.log_probs is not None
    lengths = data.episode_lengths
    log_probs = np.add.reduceat(data.log_probs, data.episode_starts, dtype=np.float64)
    return {"return": data.episode_returns(), "length": lengths, "log_prob": log_probs / lengths}


class BuiltinSource(BaseModel):
    """A recipe. The last bit of the physics differs between machines, so statistics pin it, not a hash."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    kind: Literal["builtin"]
    policies: list[str]
    """The behaviour policies, which get equal shares of the steps."""
    steps: int
    seed: int
    trips: TripPlan | None = None
    means: dict[Literal["return", "length", "log_prob"], tuple[float, float]]
    """The range that the mean of each of `episode_statistics` must be in."""

    def files(self, task: "Task") -> list[Path]:
        folder = minari_root() / task.id
        if not (folder / "data").exists():
            from offbench.collect import generate

            with FileLock(make_folder(folder.parent) / f".{folder.name}.lock"):
                if not (folder / "data").exists():
                    with bar(f"Generating {task.id}") as update:
                        generate(task.id, folder, progress=update)
        return sorted((folder / "data").iterdir())

    def read(self, task: "Task") -> Data:
        folder = minari_root() / task.id
        try:
            data = minari.read(folder, task.horizon)
            self.check(data)
        except DataError as error:
            raise InputError(
                f"Cannot use the data of {task.id}. {error} Remove {folder} to generate it again. If that "
                "does not help, the installed simulator is not the one that the task was made for."
            ) from error
        return data

    def check(self, data: Data) -> None:
        if data.log_probs is None:
            raise DataError("It has no log-probabilities.")
        if not self.steps <= len(data) < self.steps + data.horizon:
            raise DataError(f"It has {len(data):,} steps, not the recipe's {self.steps:,}.")
        statistics = episode_statistics(data)
        for name, (low, high) in self.means.items():
            if not low <= (mean := statistics[name].mean()) <= high:
                raise DataError(f"Its mean {name} is {mean:.4g}, outside the pinned {low:g} to {high:g}.")
