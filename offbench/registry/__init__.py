"""Tasks and suites. They are data: see the files in `tasks/`."""

from offbench.data import Data
from offbench.registry import catalog
from offbench.registry.cache import Cached, fetch
from offbench.registry.catalog import TaskName, resolve, suites, task, tasks
from offbench.registry.scoring import with_reference
from offbench.registry.task import TRACKS, Task

__all__ = [
    "TRACKS",
    "Cached",
    "Task",
    "TaskName",
    "fetch",
    "load",
    "resolve",
    "suites",
    "task",
    "tasks",
    "with_reference",
]


def load(task: TaskName) -> Data:
    """The data of a task, as an agent gets it. It is downloaded on first use."""
    return fetch(catalog.task(task)).load()
