"""Group records into the rows of a leaderboard."""

import os
import statistics
from dataclasses import dataclass
from pathlib import Path

from offbench.errors import InputError
from offbench.record import Record, Score


def read_records(results: Path) -> list[Record]:
    if not results.is_dir():
        raise InputError(f"There is no results folder {results}. `offbench evaluate` makes it.")
    records: dict[str, tuple[Path, Record]] = {}
    for parent, folders, names in os.walk(results):
        # Agents can write under `.runs`.
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in (Path(parent, n) for n in sorted(names) if n.endswith(".json") and not n.startswith(".")):
            record = Record.read(path)
            first, same_run = records.setdefault(record.key, (path, record))
            if (same_run.status, same_run.score) != (record.status, record.score):
                raise InputError(f"{first} and {path} record the same run differently. Keep the first made.")
    return [records[key][1] for key in sorted(records)]


@dataclass(frozen=True)
class Row:
    """The seeds of an agent's latest attempt."""

    records: list[Record]

    @property
    def first(self) -> Record:
        return self.records[0]

    @property
    def scores(self) -> list[Score]:
        return [record.score for record in self.records if record.score]

    @property
    def unranked_because(self) -> str | None:
        if self.first.task_kind == "unlisted":
            return "the task is not in the registry"
        if self.first.development:
            return f"development run of {self.first.steps:,} steps"
        if self.first.isolation != "sealed":
            return "not sealed"
        if failures := len(self.records) - len(self.scores):
            return f"{failures} of {len(self.records)} seeds failed"
        if [record.seed for record in self.records] != list(range(len(self.records))):
            return "seeds are missing"
        return None

    @property
    def mean_outcome(self) -> float:
        return statistics.fmean(score.outcome for score in self.scores)


def _headings(records: list[Record]) -> dict[tuple[str, str], str]:
    """For each task and hash of its data, the tables that its records go in."""
    by_task: dict[str, list[Record]] = {}
    for record in records:
        by_task.setdefault(record.task, []).append(record)
    headings: dict[tuple[str, str], str] = {}
    for task, of_task in by_task.items():
        hashes, kinds = {r.hashes.data for r in of_task}, {r.task_kind for r in of_task}
        if "fixed" in kinds:
            listed = [r for r in of_task if r.task_kind != "unlisted"]
            _refuse_mixture(task, "data's hash", {r.hashes.data: r for r in listed})
            _refuse_mixture(task, "reference returns", {str(r.reference): r for r in listed if r.reference})
        apart = "unlisted" in kinds and len(hashes) > 1
        headings |= {(task, data): f"{task}, data {data[:12]}" if apart else task for data in hashes}
    return headings


def _refuse_mixture(task: str, what: str, examples: dict[str, Record]) -> None:
    if len(examples) > 1:
        found = "; ".join(
            f"{r.agent}, seed {r.seed}, has {value:.40}" for value, r in sorted(examples.items())
        )
        raise InputError(
            f"The records of {task} differ in their {what}, so their scores do not compare: {found}. "
            "Keep the records of one, and run the others again on the same data."
        )


def standings(records: list[Record]) -> dict[tuple[str, str], list[Row]]:
    """For each task and track, the rows in order: the ranked ones by the task's metric, then the others."""
    attempts: dict[tuple[str, str, str, int, str], dict[tuple[int, str], list[Record]]] = {}
    headings = _headings(records)
    for record in records:
        task = headings[record.task, record.hashes.data]
        entry = attempts.setdefault((task, record.track, record.agent, record.steps, record.isolation), {})
        entry.setdefault((record.attempt, record.hashes.attempt), []).append(record)
    boards: dict[tuple[str, str], list[Row]] = {}
    for (task, track, *_), tried in sorted(attempts.items()):
        latest = sorted(tried[max(tried)], key=lambda record: record.seed)
        boards.setdefault((task, track), []).append(Row(latest))
    for rows in boards.values():
        rows.sort(key=lambda row: (True, 0) if row.unranked_because else (False, -row.mean_outcome))
    return boards
