"""Which logged episodes begin as the evaluation's do."""

import numpy as np

from offbench.data import Array, Data
from offbench.registry import catalog
from offbench.registry.task import Task

CELL_WIDTHS = {"antmaze": 4, "pointmaze": 1}
MIN_WINDOWS = 3


def evaluation_starts(task: Task, data: Data) -> Array | None:
    """A mask over episodes, or None for all. It reads the task's map and the log, not the simulator."""
    if task.vocabulary and task.vocabulary.is_process:
        # A process is estimated from wherever a whole window of it begins.
        whole = data.episode_lengths >= data.horizon
        return whole if whole.sum() >= MIN_WINDOWS else None
    task = catalog.tasks().get(task.id, task)
    if task.simulator is None or task.family not in CELL_WIDTHS or "maze_map" not in task.simulator.kwargs:
        return None
    marks = np.array(task.simulator.kwargs["maze_map"], dtype=str)
    # An observation begins with the position and the goal. The origin is the map's centre, and y points up.
    x, y = data.initial_observations[:, :4].reshape(-1, 2, 2).T / CELL_WIDTHS[task.family]
    rows, columns = (len(marks) / 2 - y).astype(int), (marks.shape[1] / 2 + x).astype(int)
    start, goal = marks[rows.clip(0, len(marks) - 1), columns.clip(0, marks.shape[1] - 1)]
    return np.asarray((start == ("r" if "r" in marks else "0")) & (goal == ("g" if "g" in marks else "0")))
