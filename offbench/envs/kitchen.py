"""FrankaKitchen, with one model per process: the meshes of an evaluation's 100 would take 12 GB."""

import copy
import json
from functools import cache
from typing import Any

import gymnasium
import mujoco

from offbench.envs.simulator import Simulator


@cache
def _original(kwargs: str) -> Any:
    simulator = Simulator(id="FrankaKitchen-v1", package="gymnasium_robotics", kwargs=json.loads(kwargs))
    return simulator.make(horizon=1).unwrapped


def make(**kwargs: Any) -> gymnasium.Env[Any, Any]:
    """What `FrankaKitchen-v1` makes. It never writes to its model, so only the state is its own."""
    original = _original(json.dumps(kwargs))
    replaced = {id(original.model): original.model, id(original.data): mujoco.MjData(original.model)}
    # Its attributes are copied, because a copy of the environment itself would be built anew.
    env: gymnasium.Env[Any, Any] = object.__new__(type(original))
    vars(env).update(copy.deepcopy(vars(original), replaced))
    return env
