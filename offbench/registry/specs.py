"""The environment specs in a Minari dataset's metadata. They are read as data, and never run."""

import json
from typing import Any

import gymnasium
import numpy as np

from offbench.data.reading import damage_named
from offbench.envs.simulator import Simulator, import_quietly

Spec = dict[str, Any]

ROBOTICS = "gymnasium_robotics"
PASSIVE_WRAPPERS = ("RecordEpisodeStatistics", "RecordVideo", "DataCollector", "HumanRendering")
"""They only watch, so the environment is the same without them."""


def stored_spec(metadata: dict[str, Any], name: str) -> Spec | None:
    with damage_named():
        spec = dict(json.loads(metadata[name])) if metadata.get(name) else None
        return spec and spec | {"kwargs": dict(spec.get("kwargs") or {})}


def walls_differ(one: dict[str, Any], other: dict[str, Any]) -> bool:
    """Of two environments' keyword arguments, where both name a maze."""
    if not (one.get("maze_map") and other.get("maze_map")):
        return False
    with damage_named():
        return not np.array_equal(*(np.array(each["maze_map"], dtype=object) == 1 for each in (one, other)))


def evaluation_spec(metadata: dict[str, Any]) -> Spec | None:
    """The stored one, unless its maze is not the one that the data came from."""
    collection, evaluation = (stored_spec(metadata, name) for name in ("env_spec", "eval_env_spec"))
    if collection and evaluation and walls_differ(collection["kwargs"], evaluation["kwargs"]):
        return collection
    return evaluation or collection


def registered_simulator(spec: Spec | None) -> Simulator | str:
    """The simulator that Gymnasium has registered under the spec's id, or else why there is none."""
    if spec is None:
        return "its metadata names no environment"
    name, entry_point = str(spec.get("id")), spec.get("entry_point")
    package = ROBOTICS if str(entry_point).startswith(f"{ROBOTICS}.") else None
    if package:
        import_quietly(package)
    if name not in gymnasium.registry:
        return f"Gymnasium has no environment {name!r} registered"
    if entry_point != gymnasium.registry[name].entry_point:
        return f"its metadata names the code {entry_point!r}, which is not what Gymnasium has for {name}"
    with damage_named():
        wrappers = [str(wrapper["name"]) for wrapper in spec.get("additional_wrappers") or []]
    if active := [wrapper for wrapper in wrappers if wrapper not in PASSIVE_WRAPPERS]:
        return f"it needs the wrapper {active[0]!r}, and offbench runs no code that a dataset names"
    kwargs = {key: value for key, value in spec["kwargs"].items() if key != "render_mode"}
    return Simulator(id=name, package=package, kwargs=kwargs)
