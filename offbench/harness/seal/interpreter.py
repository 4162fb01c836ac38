"""The Python that a worker runs under, and where it keeps its libraries."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from offbench.errors import InputError

MIN_VERSION = (3, 11)
_PROBE = """
import importlib.util, json, site, sys, sysconfig
user = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
print(json.dumps({
    "version": sys.version_info[:2],
    "missing": [name for name in ("numpy", "gymnasium", "cloudpickle") if not importlib.util.find_spec(name)],
    "prefixes": [sys.prefix, sys.base_prefix, sys.base_exec_prefix],
    "stdlib": sysconfig.get_path("stdlib"),
    "sites": site.getsitepackages() + user,
    "user_base": site.getuserbase(),
}))
"""


@dataclass(frozen=True)
class Interpreter:
    executable: str
    prefixes: list[Path]
    stdlib: Path
    sites: list[Path]
    """The folders of its installed packages."""
    extra_path: list[str]
    user_base: str

    @classmethod
    def find(cls, python: str | os.PathLike[str] | None) -> "Interpreter":
        found = sys.executable if python is None else shutil.which(python)
        if not found:
            raise InputError(f"There is no Python interpreter at {python}.")
        # Not resolved: a virtual environment is known by the link's own place.
        executable = str(Path(found).absolute())
        # Clusters install packages through PYTHONPATH. Its other entries are people's projects.
        entries = os.environ.get("PYTHONPATH", "").split(os.pathsep) if python is None else []
        extra_path = [
            str(Path(entry).resolve())
            for entry in filter(None, entries)
            if any(Path(entry).glob("*.dist-info"))
        ]
        facts = _probe(executable, extra_path)
        if tuple(facts["version"]) < MIN_VERSION:
            raise InputError(f"{executable} is too old: an agent needs Python 3.11 or later.")
        if facts["missing"]:
            raise InputError(f"{executable} lacks {' and '.join(facts['missing'])}. Install them for it.")
        return cls(
            executable,
            prefixes=[Path(prefix).resolve() for prefix in facts["prefixes"]],
            stdlib=Path(facts["stdlib"]).resolve(),
            sites=[Path(site).resolve() for site in [*facts["sites"], *extra_path]],
            extra_path=extra_path,
            user_base=facts["user_base"],
        )

    def gpu_count(self) -> int:
        if not Path("/dev/nvidiactl").exists() and not Path("/dev/dxg").exists():
            return 0
        code = "import torch; print(torch.cuda.device_count())"
        answer = subprocess.run([self.executable, "-P", "-c", code], capture_output=True, text=True)
        if answer.returncode:  # No PyTorch to ask.
            return len(list(Path("/dev").glob("nvidia[0-9]*")))
        return int(answer.stdout.split()[-1])


def _probe(executable: str, extra_path: list[str]) -> dict[str, Any]:
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(extra_path), "PYTHONSAFEPATH": "1"}
    try:
        answer = subprocess.run(
            [executable, "-c", _PROBE], env=environment, capture_output=True, timeout=60, check=True
        )
        return dict(json.loads(answer.stdout.splitlines()[-1]))
    except (OSError, subprocess.SubprocessError, ValueError, IndexError) as error:
        raise InputError(f"{executable} does not run as a Python interpreter.") from error
