"""Find tasks and suites by name."""

import difflib
import os
import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from offbench.data import minari
from offbench.errors import InputError
from offbench.files import minari_root
from offbench.registry import unlisted
from offbench.registry.task import Task

TaskName = str | os.PathLike[str] | Task

OWN_NAMESPACES = ("toy", "offbench", "d4rl-v2", "file")
"""Minari's host has nothing under these."""
TYPO_SIMILARITY = 0.93
"""One wrong character is above this, and another robot's name in a known id is below."""


def _merged(base: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    tables = (key for key in own if isinstance(own[key], dict) and isinstance(base.get(key), dict))
    return base | own | {key: _merged(base[key], own[key]) for key in tables}


@cache
def tasks() -> dict[str, Task]:
    """Every entry. It takes the fields that it leaves out from its `template`, then its file's `defaults`."""
    found: dict[str, Task] = {}
    for path in sorted(Path(__file__).with_name("tasks").glob("*.toml")):
        entries = tomllib.loads(path.read_text(encoding="utf-8"))
        defaults, templates = entries.pop("defaults", {}), entries.pop("templates", {})
        for name, entry in entries.items():
            template = templates[entry.pop("template")] if "template" in entry else {}
            found[name] = Task(id=name, **_merged(_merged(defaults, template), entry))
    return found


def suites() -> dict[str, list[Task]]:
    found: dict[str, list[Task]] = {}
    for entry in tasks().values():
        for suite in entry.suites:
            found.setdefault(suite, []).append(entry)
    return found


def task(given: TaskName) -> Task:
    """An entry's id, the path of a log, or any other Minari id. A `Task` of one's own is never ranked."""
    if isinstance(given, Task):
        return given if given == tasks().get(given.id) else _own(given)
    if hasattr(given, "to_parquet"):
        return unlisted.from_frame(given)
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"A task is an id, a path or a DataFrame, not {given!r:.80}.")
    name = os.fspath(given)
    if name in tasks():
        return tasks()[name]
    if name in suites():
        members = ", ".join(member.id for member in suites()[name])
        raise InputError(f"{name!r} is a suite, and one task is needed here: {members}.")
    path, is_id = Path(os.path.expanduser(name)), unlisted.is_minari_id(name)  # noqa: PTH111
    if is_id and minari.holds_dataset(minari_root() / name):
        return unlisted.from_minari_id(name)
    # A results folder has folders that are named like ids.
    if name and os.path.exists(path) and (not is_id or path.is_file() or minari.holds_dataset(path)):  # noqa: PTH110
        return unlisted.from_path(path)
    # The host keeps each namespace in a repository of its own.
    is_hosted = is_id and "/" in name and name.partition("/")[0] not in OWN_NAMESPACES
    if is_hosted and not _close_names(name, TYPO_SIMILARITY):
        return unlisted.from_minari_id(name)
    raise _unknown(name, is_hosted)


def _own(given: Task) -> Task:
    if given.id in tasks() or not unlisted.is_minari_id(given.id):
        raise InputError(f"A task of your own needs a new id of the form name/of-it-v0, not {given.id!r}.")
    return given.model_copy(update={"listed": False})


def _close_names(name: str, cutoff: float) -> list[str]:
    known = {known.lower(): known for known in [*tasks(), *suites()]}
    return [known[match] for match in difflib.get_close_matches(name.lower(), known, cutoff=cutoff)]


def _unknown(name: str, is_hosted: bool) -> InputError:
    if Path(name).suffix:
        return InputError(f"There is no file {name!r:.300}, and no task of that name.")
    close = _close_names(name, TYPO_SIMILARITY)[:1] or _close_names(name, 0.6)
    hint = f"Did you mean {' or '.join(close)}?" if close else f"The suites are {', '.join(suites())}."
    other = f" If it is another Minari dataset, `minari download {name}` fetches it." if is_hosted else ""
    return InputError(f"There is no task or suite {name!r:.300}. {hint}{other} See `offbench datasets list`.")


def resolve(names: Iterable[TaskName]) -> list[Task]:
    """The tasks that names of tasks and of suites stand for, each once."""
    found: list[Task] = []
    for name in names:
        found += suites()[name] if isinstance(name, str) and name in suites() else [task(name)]
    return list({entry.id: entry for entry in found}.values())
