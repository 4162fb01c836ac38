"""The simulators and behaviour policies that a built-in task's recipe names."""

from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from offbench import registry
from offbench.collect.mazes import Trips
from offbench.collect.policies import Behaviour, NetworkPolicy, UniformPolicy
from offbench.collect.rollout import Env
from offbench.envs.finite import TablePolicy
from offbench.errors import InputError
from offbench.registry.builtin import BuiltinSource

WEIGHTS = Path(__file__).with_name("weights")


def builtin_task(task_id: str) -> tuple[registry.Task, BuiltinSource]:
    task = registry.task(task_id)
    if not isinstance(task.source, BuiltinSource):
        raise InputError(f"{task.id} is not a built-in dataset. Those are in the suite 'builtin'.")
    return task, task.source


def collection_env(task: registry.Task, maze_wrapper: type[Trips] = Trips) -> Env:
    """The task's own simulator, in which a maze's episodes are trips."""
    assert isinstance(task.source, BuiltinSource)
    assert task.simulator is not None
    env = task.simulator.make(task.horizon)
    return env if task.source.trips is None else maze_wrapper(env, task.source.trips)


def input_space(env: Env) -> Space[Any]:
    """The part of an observation that a behaviour policy sees."""
    return env.input_space if isinstance(env, Trips) else env.observation_space


def load_behaviour(name: str, env: Env) -> Behaviour:
    """`uniform`, `clinicians`, or the name of a file in `weights/`."""
    if name == "uniform":
        assert isinstance(env.action_space, spaces.Box)
        return UniformPolicy(env.action_space)
    if name == "clinicians":
        return TablePolicy(env.get_wrapper_attr("expert_policy"))
    policy = NetworkPolicy.load(WEIGHTS / f"{name}.npz", input_space(env), env.action_space)
    if isinstance(env, Trips) and env.plan.action_std is not None:
        log_std = np.full_like(policy.arrays["log_std"], np.log(env.plan.action_std))
        return NetworkPolicy(policy.arrays | {"log_std": log_std}, input_space(env), env.action_space)
    return policy
