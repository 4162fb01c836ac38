"""One picture of a log: its returns or its paths over the maze, and its actions."""

from pathlib import Path

import numpy as np
from gymnasium.spaces import Discrete
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from offbench.data import Data
from offbench.datasets.summary import action_shares, is_maze
from offbench.files import staged
from offbench.registry import Task
from offbench.registry.goals import MAZE_GOAL
from offbench.registry.scoring import scored_episodes

MAX_PATHS = 300


def _returns(axes: Axes, task: Task, data: Data) -> None:
    scored = scored_episodes(task, data)
    returns = data.episode_returns()[scored if scored.any() else slice(None)]
    axes.hist(returns, bins=40)
    what = "episodes" if scored.any() else "fragments"
    axes.set(title=f"Returns of {len(returns):,} {what}", xlabel="return", ylabel=what)
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    if task.reference and task.metric == "return" and scored.any():
        axes.axvline(task.reference.random, color="gray", linestyle=":", label="random: score 0")
        axes.axvline(task.reference.expert, color="black", linestyle="--", label="expert: score 100")
        axes.legend()


def _paths(axes: Axes, task: Task, data: Data) -> None:
    assert task.simulator is not None
    with task.simulator.make(task.horizon) as env:
        maze = env.get_wrapper_attr("maze")
    cells, x, y = np.array(maze.maze_map, dtype=object), maze.x_map_center, maze.y_map_center
    axes.imshow(cells == 1, cmap="Greys", vmax=1.8, extent=(-x, x, -y, y))
    episodes = np.split(np.arange(len(data)), data.episode_starts[1:])
    shown = np.random.default_rng(0).permutation(len(episodes))[:MAX_PATHS]
    paths: dict[bool, list[np.ndarray]] = {False: [], True: []}
    for rows in (episodes[number] for number in shown):
        path = np.concatenate([data.observations[rows[:1], :2], data.next_observations[rows, :2]])
        paths[bool(MAZE_GOAL.reached(data.next_observations[rows]).any())].append(path)
    for arrives, color, label in [(False, "C0", "ends elsewhere"), (True, "C1", "reaches its goal")]:
        axes.add_collection(
            LineCollection(paths[arrives], color=color, linewidth=0.6, alpha=0.5, label=label)
        )
    for mark, marker, label in [("r", "o", "evaluation's start"), ("g", "*", "evaluation's goal")]:
        if places := [maze.cell_rowcol_to_xy(cell) for cell in np.argwhere(cells == mark)]:
            xs, ys = np.transpose(places)
            axes.scatter(xs, ys, s=130, c="k", edgecolor="w", marker=marker, label=label, zorder=3)
    axes.set(title=f"Paths of {len(shown):,} of {len(episodes):,} episodes", xlabel="x (m)", ylabel="y (m)")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def _actions(axes: Axes, data: Data) -> None:
    shares = action_shares(data)
    if isinstance(data.action_space, Discrete):
        axes.bar(data.action_space.start + np.arange(len(shares)), shares)
        axes.set(xlabel="action", ylabel="share of steps")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    else:
        extent = (0, 1, len(shares) - 0.5, -0.5)
        image = axes.imshow(np.ma.masked_equal(shares, 0), aspect="auto", extent=extent, vmin=0)
        axes.figure.colorbar(image, label="share of steps (white: none)")
        axes.set_xticks([0, 0.5, 1], ["lower bound", "middle", "upper bound"])
        axes.set(ylabel="dimension")
        axes.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set_title("Logged actions")


def plot(task: Task, data: Data, path: Path) -> None:
    figure = Figure(figsize=(12, 4.5), layout="constrained")
    figure.suptitle(task.id)
    left, right = figure.subplots(1, 2)
    (_paths if is_maze(task) else _returns)(left, task, data)
    _actions(right, data)
    with staged(path) as draft:
        figure.savefig(draft, format="png", dpi=130)
