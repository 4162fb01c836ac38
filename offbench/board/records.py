"""Read a results folder, and refuse records that do not belong together."""

import os
from pathlib import Path

from offbench.errors import InputError
from offbench.record import Record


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


def by_task(records: list[Record]) -> dict[str, list[Record]]:
    """Under the headings of their tables. A task without an entry has one for each version of its data."""
    tasks: dict[str, list[Record]] = {}
    for record in records:
        tasks.setdefault(record.task, []).append(record)
    headed: dict[str, list[Record]] = {}
    for task, of_task in sorted(tasks.items()):
        hashes, kinds = {r.hashes.data for r in of_task}, {r.task_kind for r in of_task}
        listed = [r for r in of_task if r.task_kind != "unlisted"]
        if "fixed" in kinds:
            _refuse_mixture(task, "data's hash", {r.hashes.data: r for r in listed})
        _refuse_mixture(task, "reference returns", {str(r.reference): r for r in listed if r.reference})
        apart = "unlisted" in kinds and len(hashes) > 1
        for record in of_task:
            headed.setdefault(f"{task}, data {record.hashes.data[:12]}" if apart else task, []).append(record)
    return headed


def _refuse_mixture(task: str, what: str, examples: dict[str, Record]) -> None:
    if len(examples) > 1:
        found = "; ".join(
            f"{r.agent}, seed {r.seed}, has {value:.40}" for value, r in sorted(examples.items())
        )
        raise InputError(
            f"The records of {task} differ in their {what}, so their scores do not compare: {found}. "
            "Keep the records of one, and run the others again on the same data."
        )
