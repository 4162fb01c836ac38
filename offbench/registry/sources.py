"""Where a task's data comes from.

A source has two methods. `files(task)` makes sure that its files are on this machine and lists them, so that
the cache notices when one changes. `read(task)` turns them into `Data`.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, ConfigDict

from offbench.data import Data, minari
from offbench.envs.toy import toy_log
from offbench.files import minari_root
from offbench.registry.download import download_minari

if TYPE_CHECKING:
    from offbench.registry.task import Task


class ToySource(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    kind: Literal["toy"]

    def files(self, task: "Task") -> list[Path]:
        return []

    def read(self, task: "Task") -> Data:
        return toy_log()


class MinariSource(BaseModel):
    """The Minari dataset that has the task's id."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    kind: Literal["minari"]

    def files(self, task: "Task") -> list[Path]:
        folder = minari_root() / task.id
        if not (folder / "data" / "metadata.json").exists():
            download_minari(task.id, folder)
        return sorted(path for path in (folder / "data").rglob("*") if path.is_file())

    def read(self, task: "Task") -> Data:
        return minari.read(minari_root() / task.id, task.horizon)
