"""Where a task's data comes from.

A source has two methods. `files(task)` makes sure that its files are on this machine and lists them, so that
the cache notices when one changes. `read(task)` turns them into `Data`, with a table's vocabulary.
"""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel, ConfigDict

from offbench.data import Data, DataError, flat, minari
from offbench.data.reading import note
from offbench.envs.toy import toy_log
from offbench.files import home, minari_root
from offbench.progress import bar
from offbench.registry import specs
from offbench.registry.download import Published, download_d4rl, download_minari
from offbench.registry.goals import ended_at_goal
from offbench.tables.layout import Layout
from offbench.tables.vocabulary import Vocabulary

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
    """The Minari dataset that has the task's id, unless `union` or `folder` says otherwise."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    kind: Literal["minari"]
    union: list[str] = []
    """Datasets to be taken whole, one after the other."""
    folder: Path | None = None
    end_at_goal: bool = False
    longest_episode_is_horizon: bool = False

    def folders(self, task_id: str) -> list[Path]:
        if self.folder:
            return [self.folder]
        found = {name: minari_root() / name for name in self.union or [task_id]}
        for name, folder in found.items():
            if not minari.holds_dataset(folder):
                download_minari(name, folder)
        return list(found.values())

    def files(self, task: "Task") -> list[Path]:
        members = (path for folder in self.folders(task.id) for path in sorted((folder / "data").rglob("*")))
        return [path for path in members if path.is_file()]

    def read(self, task: "Task") -> Data:
        folders = self.folders(task.id)
        for spec in (specs.stored_spec(minari.metadata(folder), "env_spec") for folder in folders):
            if spec and task.simulator and specs.walls_differ(spec["kwargs"], task.simulator.kwargs):
                raise DataError("It was collected in a maze with other walls than the task's.")
        log = minari.Log(folders)
        with bar(f"Reading {task.id}") as update:
            episodes = log.episodes(update)
            data = log.as_data(ended_at_goal(episodes) if self.end_at_goal else episodes, task.horizon)
        for text in minari.metadata(folders[0]).get("offbench_notes", []):
            note(str(text))
        longest = int(data.timesteps.max()) + 1
        return replace(data, horizon=longest) if self.longest_episode_is_horizon else data


class D4RLSource(Published):
    """One of D4RL's own locomotion files."""

    kind: Literal["d4rl"]

    def path(self) -> Path:
        """A copy that the D4RL package has downloaded is used where it lies."""
        theirs = Path(os.environ.get("D4RL_DATASET_DIR") or "~/.d4rl/datasets").expanduser() / self.file
        return theirs.resolve() if theirs.is_file() else home() / "downloads" / self.file

    def files(self, task: "Task") -> list[Path]:
        if not self.path().is_file():
            download_d4rl(task.id, self, self.path())
        return [self.path()]

    def read(self, task: "Task") -> Data:
        self.check(self.path())
        return flat.read(self.path(), task.horizon, action_bound=1.0)


class FileSource(BaseModel):
    """A user's flat HDF5 file."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    kind: Literal["file"]
    path: Path
    longest_episode_is_horizon: bool = False

    def files(self, task: "Task") -> list[Path]:
        return [self.path]

    def read(self, task: "Task") -> Data:
        return flat.read(self.path, None if self.longest_episode_is_horizon else task.horizon)


class TableSource(BaseModel):
    """A user's table whose columns have the usual names."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    kind: Literal["table"]
    path: Path

    def files(self, task: "Task") -> list[Path]:
        return [self.path]

    def read(self, task: "Task") -> tuple[Data, Vocabulary]:
        from offbench.tables import reader

        return reader.read(self.path, Layout())
