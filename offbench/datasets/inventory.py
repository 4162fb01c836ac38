"""The registry's entries, and getting their data onto this machine."""

from typing import Any

from tabulate import tabulate

from offbench import registry


def entries() -> list[dict[str, Any]]:
    """Every entry of the registry, as JSON. Nothing is downloaded."""
    return [entry_of(task) for task in registry.tasks().values()]


def entry_of(task: registry.Task) -> dict[str, Any]:
    return task.model_dump(mode="json", exclude={"listed"}) | {"kind": task.kind}


def listing() -> str:
    rows = [(task.id, task.metric, task.description) for task in registry.tasks().values()]
    suites = ", ".join(f"{name} ({len(members)})" for name, members in registry.suites().items())
    return (
        f"{tabulate(rows, ['task', 'metric', 'data'])}\n\nSuites: {suites}\n"
        "Any other Minari id, or the path of an HDF5 log, is a task too, and is not ranked."
    )


def pull(*tasks: registry.TaskName) -> dict[str, registry.Cached]:
    """Download, check and convert all that tasks or suites need, so that later runs need no network."""
    pulled = {}
    for task in registry.resolve(tasks):
        pulled[task.id] = registry.fetch(task, verify=True)
        registry.with_reference(task)
    return pulled
