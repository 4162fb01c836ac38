"""Import agents into the user's own process, one after another, although they share module names."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from offbench.worker.agent import MODULE, import_agent

_path_entries: list[str] = []
_modules: dict[str, ModuleType] = {}


@contextmanager
def local_agent(entry: Path, *, owns_folder: bool, baselines: Path | None = None) -> Iterator[ModuleType]:
    """Import `entry` afresh, with the baselines in the folder `baselines` in place of the installed ones.

    Its modules stay imported until the next agent comes, since its policy may import more of them later. Any
    of the user's own modules that they hid are put back.
    """
    siblings = {
        path.stem for path in entry.parent.iterdir() if path.suffix == ".py" or any(path.glob("*.py"))
    }
    names = {MODULE, *(siblings - sys.stdlib_module_names if owns_folder else ())}
    names |= {"offbench_baselines"} if baselines else set()

    def imported() -> list[str]:
        return [name for name in sys.modules if name.partition(".")[0] in names]

    for name, module in _modules.items():
        if sys.modules.get(name) is module:
            del sys.modules[name]
    sys.path[:] = [folder for folder in sys.path if folder not in _path_entries]
    hidden = {name: sys.modules.pop(name) for name in imported()}
    if baselines:
        package = sys.modules["offbench_baselines"] = ModuleType("offbench_baselines")
        package.__path__ = [str(baselines)]
    _path_entries[:] = [] if str(entry.parent) in sys.path else [str(entry.parent)]
    try:
        yield import_agent(entry)
    finally:
        sys.path.remove(str(entry.parent))
        sys.path += _path_entries
        if baselines:
            for name in [name for name in imported() if name.startswith("offbench_baselines")]:
                del sys.modules[name]
        _modules.clear()
        _modules.update({name: sys.modules[name] for name in imported()})
        sys.modules.update(hidden)
