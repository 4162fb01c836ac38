"""Save and load a policy's state, by the agent's own functions or else by cloudpickle."""

import pickle
import sys
from contextlib import ExitStack
from pathlib import Path
from types import ModuleType
from typing import IO, Any

import cloudpickle

from offbench.errors import ContractError
from offbench.worker.own_modules import Snapshot, own_modules, snapshot

PICKLE = "policy.pickle"


def _has_own_format(agent: ModuleType) -> bool:
    # One of the two alone is likely a helper, or `from numpy import load`.
    return all(callable(getattr(agent, name, None)) for name in ("save", "load"))


def _source_root(agent: ModuleType) -> str:
    return str(Path(str(agent.__file__)).parents[1])


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Equal policies give equal bytes: no memory address, temporary path or random id gets in."""

    def __init__(self, file: IO[bytes], root: str) -> None:
        super().__init__(file, protocol=5)
        self.root = root
        self.class_numbers: dict[str, int] = {}

    def persistent_id(self, value: Any) -> tuple[str, Any] | None:
        if type(value) is not str:
            return None
        if value.startswith(self.root):
            return "source", value.removeprefix(self.root)
        if value in cloudpickle.cloudpickle._DYNAMIC_CLASS_TRACKER_BY_ID:
            return "class", self.class_numbers.setdefault(value, len(self.class_numbers))
        return None

    def reducer_override(self, value: Any) -> Any:
        torch = sys.modules.get("torch")
        if torch and type(value) is torch.Tensor and not vars(value):
            try:
                return torch.from_numpy, (value.numpy(),)
            except (TypeError, RuntimeError):  # NumPy cannot hold it: on a GPU, bfloat16, with a gradient.
                pass
        return super().reducer_override(value)


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], root: str) -> None:
        super().__init__(file)
        self.root = root

    def persistent_load(self, pid: tuple[str, Any]) -> str | None:
        kind, value = pid
        # Without an id, cloudpickle makes a new class, and does not look for one from an earlier load.
        return self.root + value if kind == "source" else None


def save(agent: ModuleType, policy: Any, folder: Path, untrained: Snapshot) -> None:
    """`untrained` is the agent's `snapshot` from before training."""
    folder.mkdir()
    if _has_own_format(agent):
        agent.save(policy, folder)
        return
    with (folder / PICKLE).open("wb") as file, ExitStack() as stack:
        # By name where that loses nothing, since bytecode is tied to one version of Python.
        if snapshot(agent) != untrained:
            for module in own_modules(agent):
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            _Pickler(file, _source_root(agent)).dump(policy)
        except (TypeError, AttributeError, RuntimeError, pickle.PicklingError) as error:
            raise ContractError(
                f"The policy cannot be frozen: {error}. Leave that out of it, or give the agent both "
                "save(policy, folder) and load(folder)."
            ) from None


def load(agent: ModuleType, folder: Path) -> Any:
    if _has_own_format(agent):
        policy = agent.load(folder)
        if not callable(getattr(policy, "act", None)):
            raise ContractError("load() must return a policy with a method act(observations).")
        return policy
    with (folder / PICKLE).open("rb") as file:
        return _Unpickler(file, _source_root(agent)).load()
