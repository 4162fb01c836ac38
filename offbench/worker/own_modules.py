"""Notice an agent that keeps what it learned in its modules' globals or on its classes.

A pickle names a class and leaves its module to be imported anew, which would score an untrained policy.
"""

import hashlib
import pickle
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

Snapshot = dict[tuple[str, ...], object]


def own_modules(agent: ModuleType) -> list[ModuleType]:
    """Those of the agent's files that are imported."""
    folder = Path(str(agent.__file__)).parent

    def is_own(name: str, module: object) -> bool:
        file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        if not (isinstance(file, str) and file.startswith(f"{folder}/")):
            return False
        # A virtual environment may lie in the folder too, when the agent runs in place.
        top = Path(file).relative_to(folder).parts[0].removesuffix(".py")
        return name.partition(".")[0] in {agent.__name__, top} - {"offbench"}

    return [module for name, module in list(sys.modules.items()) if is_own(name, module)]


def _contents(value: Any) -> object:
    try:
        return hashlib.sha256(pickle.dumps(value)).digest()
    except Exception:  # Whatever it is, it can still be seen to have been replaced.
        return id(value)


def snapshot(agent: ModuleType) -> Snapshot:
    found: Snapshot = {}
    for module in own_modules(agent):
        owners: dict[str, Any] = {"": module}
        owners |= {
            n: v for n, v in vars(module).items() if isinstance(v, type) and v.__module__ == module.__name__
        }
        for label, owner in owners.items():
            for name, value in list(vars(owner).items()):
                if not name.startswith(("__", "_abc_")) and not isinstance(value, ModuleType):
                    found[module.__name__, label, name] = _contents(value)
    return found
