"""Find tasks and suites by name."""

import difflib
import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from offbench.errors import InputError
from offbench.registry.task import Task


@cache
def tasks() -> dict[str, Task]:
    """Every entry. A file's `[defaults]` table gives the fields that its entries leave out."""
    found: dict[str, Task] = {}
    for path in sorted(Path(__file__).with_name("tasks").glob("*.toml")):
        entries = tomllib.loads(path.read_text(encoding="utf-8"))
        defaults = entries.pop("defaults", {})
        found |= {name: Task(id=name, **defaults | entry) for name, entry in entries.items()}
    return found


def suites() -> dict[str, list[Task]]:
    found: dict[str, list[Task]] = {}
    for entry in tasks().values():
        for suite in entry.suites:
            found.setdefault(suite, []).append(entry)
    return found


def task(name: str) -> Task:
    if name in tasks():
        return tasks()[name]
    if name in suites():
        members = ", ".join(member.id for member in suites()[name])
        raise InputError(f"{name!r} is a suite, and one task is needed here: {members}.")
    known = {known.lower(): known for known in [*tasks(), *suites()]}
    close = [known[match] for match in difflib.get_close_matches(name.lower(), known)]
    hint = f"Did you mean {' or '.join(close)}?" if close else f"The suites are {', '.join(suites())}."
    raise InputError(f"There is no task or suite {name!r}. {hint}")


def resolve(names: Iterable[str]) -> list[Task]:
    """The tasks that ids and suite names stand for, each once."""
    found = [entry for name in names for entry in suites().get(name) or [task(name)]]
    return list({entry.id: entry for entry in found}.values())
