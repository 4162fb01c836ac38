"""Group records into the rows of a leaderboard, and decide which of them are ranked."""

import re
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from offbench import registry
from offbench.board.stats import Sample
from offbench.data import Array
from offbench.record import Record, Score

MIN_SEEDS = {"quick": 3, "full": 5}
MUJOCO_RANGE = (3, 2, 3), (3, 5)
"""The releases with the physics of the datasets."""
WITHOUT_MUJOCO = {"toy", "cartpole", "sepsis"}


@dataclass(frozen=True)
class Row:
    """The seeds of an agent's latest attempt on one task and track."""

    records: list[Record]
    objection: Callable[[Record], str | None] = lambda record: None
    """A further reason not to rank it."""

    @property
    def first(self) -> Record:
        return self.records[0]

    @property
    def scores(self) -> list[Score]:
        return [record.score for record in self.records if record.score]

    @property
    def failures(self) -> int:
        return sum(record.status == "failed" for record in self.records)

    @cached_property
    def points(self) -> Array:
        """Each seed's score, in a matrix of one task. A failed run scores 0, like a random policy."""
        return np.array([[record.score.points if record.score else 0.0 for record in self.records]])

    @cached_property
    def luck(self) -> float:
        """The variance that the draw of its episodes gives one run's score."""
        if not (outcomes := [score.outcomes or score.returns for score in self.scores if score.episodes > 1]):
            return 0.0
        random, expert = self.first.reference or (0, 100)
        variance = statistics.fmean(float(np.var(each, ddof=1)) / len(each) for each in outcomes)
        return variance * (100 / (expert - random)) ** 2

    @cached_property
    def unranked_because(self) -> str | None:
        first, seeds = self.first, [record.seed for record in self.records]
        task = registry.tasks().get(first.task)
        if task is None or first.task_kind == "unlisted":
            return "the task is not in the registry"
        if first.development or any(record.steps != task.steps.get(first.track) for record in self.records):
            return f"development run of {first.steps:,} steps"
        if first.isolation != "sealed":
            return "not sealed"
        if task.family not in WITHOUT_MUJOCO and not all(map(_has_the_physics, self.records)):
            return "another MuJoCo's physics"
        if any(record.reference is None for record in self.records):
            return "no reference returns"
        if not _has_the_terms(first, task):
            return "other data or reference returns than the registry's"
        if seeds != list(range(len(seeds))):
            return "seeds are missing"
        if len(seeds) < MIN_SEEDS[first.track]:
            return f"fewer than {MIN_SEEDS[first.track]} seeds"
        return self.objection(first)


def _has_the_physics(record: Record) -> bool:
    version = tuple(map(int, re.findall(r"\d+", record.versions.get("mujoco", ""))))
    return MUJOCO_RANGE[0] <= version < MUJOCO_RANGE[1]


def _has_the_terms(record: Record, task: registry.Task) -> bool:
    reference = (task.reference.random, task.reference.expert) if task.reference else record.reference
    return record.reference == reference and task.fingerprint in (None, record.hashes.data)


def standings(
    records: list[Record], objection: Callable[[Record], str | None] = lambda record: None
) -> dict[str, list[Row]]:
    """Of one task: for each track, the ranked rows from the best down, and then the others."""
    attempts: dict[tuple[str, str, int, str], dict[tuple[int, str], list[Record]]] = {}
    for record in records:
        entry = attempts.setdefault((record.track, record.agent, record.steps, record.isolation), {})
        entry.setdefault((record.attempt, record.hashes.attempt), []).append(record)
    tracks: dict[str, list[Row]] = {}
    for (track, *_), tried in sorted(attempts.items()):
        latest = sorted(tried[max(tried)], key=lambda record: record.seed)
        tracks.setdefault(track, []).append(Row(latest, objection))
    for rows in tracks.values():
        rows.sort(key=lambda row: (bool(row.unranked_because), -round(row.points.mean(), 9)))
    return tracks


def sample(rows: list[Row]) -> Sample:
    """One agent's rows on several tasks, with as many seeds as all of them have."""
    seeds = min(len(row.records) for row in rows)
    return Sample(
        np.concatenate([row.points[:, :seeds] for row in rows]), np.array([row.luck for row in rows])
    )
