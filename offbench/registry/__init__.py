"""Tasks and suites. They are data: see the files in `tasks/`."""

from offbench.registry.cache import Cached, fetch, load
from offbench.registry.catalog import resolve, suites, task, tasks
from offbench.registry.task import TRACKS, Task

__all__ = ["TRACKS", "Cached", "Task", "fetch", "load", "resolve", "suites", "task", "tasks"]
