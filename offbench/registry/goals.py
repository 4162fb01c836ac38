"""Tasks in which an episode is judged by the goals that it reaches."""

from collections.abc import Iterable, Iterator

import numpy as np
from pydantic import BaseModel, ConfigDict

from offbench.data import Array, Episode
from offbench.data.reading import note


class Goals(BaseModel):
    """A flat observation begins with what is achieved of each goal, and then what is desired of each."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    sizes: list[int]
    """The number of values of each goal, in the order of their names."""
    radius: float

    def reached(self, observations: Array) -> Array:
        """A row for each observation, and a column for each goal."""
        width = sum(self.sizes)
        gaps = observations[:, :width].astype(np.float64) - observations[:, width : 2 * width]
        squares = np.add.reduceat(gaps**2, np.cumsum([0, *self.sizes[:-1]]), axis=1)
        return np.asarray(squares <= self.radius**2)


MAZE_GOAL = Goals(sizes=[2], radius=0.45)
"""That of every maze of Gymnasium-Robotics."""


def ended_at_goal(episodes: Iterable[Episode]) -> Iterator[Episode]:
    """End each episode at its first reward, as a terminal step.

    Minari's mazes go on paying for as long as the agent stands at the goal. The published settings (a reward
    of −1 until the goal, and nothing after it) assume that the goal ends the episode.
    """
    stored = kept = 0
    for episode in episodes:
        paid, steps = np.flatnonzero(episode.rewards > 0), len(episode.rewards)
        stored += steps
        # One whose arrays do not fit together stays as it is, to be refused by name.
        if len(paid) and len(episode.actions) == steps == len(episode.observations) - 1:
            steps = int(paid[0]) + 1
            episode = Episode(
                episode.observations[: steps + 1],
                episode.actions[:steps],
                episode.rewards[:steps],
                terminated=True,
                log_probs=None if episode.log_probs is None else episode.log_probs[:steps],
            )
        kept += steps
        yield episode
    if kept < stored:
        note(
            f"Episodes end at their goal. Of {stored:,} stored steps, {stored - kept:,} "
            f"({1 - kept / stored:.1%}) come after it and are left out."
        )
