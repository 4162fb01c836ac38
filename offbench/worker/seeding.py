"""Seed the global generators of Python, NumPy and PyTorch, without importing PyTorch."""

import importlib.util
import random
import sys
from collections.abc import Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

import numpy as np


class _SeedTorchOnImport(MetaPathFinder):
    """For agents that import it inside a function."""

    seed = 0
    searching = False

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname != "torch" or self.searching:
            return None
        self.searching = True
        try:
            spec = importlib.util.find_spec(fullname)
        finally:
            self.searching = False
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_seed(module: ModuleType) -> None:
                execute(module)
                module.manual_seed(self.seed)

            spec.loader.exec_module = execute_and_seed  # type: ignore[method-assign]
        return spec


_on_import = _SeedTorchOnImport()


def seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    _on_import.seed = seed
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)
    elif _on_import not in sys.meta_path:
        sys.meta_path.insert(0, _on_import)
