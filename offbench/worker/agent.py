"""Import an agent, check its config and train it."""

import dataclasses
import difflib
import importlib.util
import sys
import types
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from offbench.data import Data, Run
from offbench.errors import ContractError, InputError
from offbench.worker.seeding import seed_globals

MODULE = "agent"
"""Every agent is imported under this name, so that its frozen policy finds its classes wherever it is."""


def import_agent(path: Path) -> types.ModuleType:
    """The files beside `path` import by their own names, or relative to the agent."""
    folder = str(path.parent)
    sys.path.insert(0, folder)
    spec = importlib.util.spec_from_file_location(MODULE, path, submodule_search_locations=[folder])
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[MODULE] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    if not callable(getattr(module, "train", None)):
        raise ContractError("The agent defines no function train(data, run).")
    return module


def _conform(value: Any, kind: Any) -> Any:
    """`value` as the annotation `kind` wants it. Raises TypeError where it is something else."""
    origin, arguments = typing.get_origin(kind) or kind, typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        for option in arguments:
            try:
                return _conform(value, option)
            except TypeError:
                continue
    elif origin is typing.Literal:
        if value in arguments:
            return value
    elif origin in (tuple, list):
        items = value if isinstance(value, list | tuple) else [value]
        alike = len(arguments) == 1 or ... in arguments
        return origin(_conform(item, arguments[0]) if alike else item for item in items)
    elif origin in (int, float):
        if type(value) in (int, float) and origin(value) == value:
            return origin(value)
    elif origin not in (bool, str, types.NoneType) or isinstance(value, origin):
        return value
    raise TypeError


def configure(module: types.ModuleType, config: Mapping[str, Any]) -> dict[str, Any]:
    """Where the agent has a dataclass `Config`, check `config` against it and add its defaults."""
    schema = getattr(module, "Config", None)
    if not (isinstance(schema, type) and dataclasses.is_dataclass(schema)):
        return dict(config)
    names = [field.name for field in dataclasses.fields(schema) if field.init]
    kinds = typing.get_type_hints(schema)
    checked = {}
    for name, value in config.items():
        if name not in names:
            close = difflib.get_close_matches(name, names, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"It has {', '.join(names)}."
            raise InputError(f"The agent has no setting {name!r}. {hint}")
        try:
            checked[name] = _conform(value, kinds[name])
        except TypeError:
            kind = kinds[name].__name__ if isinstance(kinds[name], type) else kinds[name]
            raise InputError(f"The setting {name} takes {kind}, not {value!r}.") from None
    try:
        complete = schema(**checked)
    except (TypeError, ValueError) as error:
        raise InputError(f"The agent refuses its config: {error}") from error
    return {name: getattr(complete, name) for name in names}


def train(module: types.ModuleType, data: Data, runs: list[Run]) -> list[Any]:
    seed_globals(runs[0].seed)
    policies = [module.train(data, runs[0])] if len(runs) == 1 else module.train_many(data, runs)
    if not isinstance(policies, list | tuple) or len(policies) != len(runs):
        raise ContractError(f"train_many() must return a list of {len(runs)} policies, one for each run.")
    for policy in policies:
        if not callable(getattr(policy, "act", None)):
            what = "None" if policy is None else f"a {type(policy).__name__}"
            raise ContractError(f"train() must return a policy with a method act(observations), not {what}.")
    return list(policies)
