"""Progress bars and notices. They go to stderr, so that stdout holds only results."""

import importlib
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeElapsedColumn

REFRESHES_PER_SECOND = 4

console = Console(
    stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True, force_jupyter=False
)


class _NotebookProgress(Progress):
    """Redraws one output in place. Rich's own way needs ipywidgets."""

    def start(self) -> None:
        self._output = importlib.import_module("IPython.display").display({}, raw=True, display_id=True)
        self._drawn = 0.0

    def update(self, task_id: TaskID, **changes: Any) -> None:
        super().update(task_id, **changes)
        self.refresh()

    def refresh(self) -> None:
        if time.monotonic() - self._drawn > 1 / REFRESHES_PER_SECOND:
            self._drawn = time.monotonic()
            self._output.update(self.make_tasks_table(self.tasks))

    def stop(self) -> None:
        self._output.update({"text/plain": ""}, raw=True)


def bars() -> Progress:
    """Disabled where the output is a file: print a line for each stage instead."""
    in_notebook = Console().is_jupyter
    return (_NotebookProgress if in_notebook else Progress)(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
        refresh_per_second=REFRESHES_PER_SECOND,
        disable=not (in_notebook or console.is_terminal),
    )


@contextmanager
def bar(description: str) -> Iterator[Callable[[int, int], None]]:
    """Show one bar. Yields `update(done, total)`."""
    with bars() as progress:
        if progress.disable:
            console.print(description)
        task = progress.add_task(description, total=None)
        yield lambda done, total: progress.update(task, completed=done, total=total)
