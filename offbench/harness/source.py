"""Gather the code that a worker runs, as bytes, and find out what it imports without running it."""

import ast
import os
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.resources import files
from pathlib import Path

from offbench.errors import InputError

MAX_FILES = 1000
MAX_BYTES = 10 * 2**20

PACKAGE = Path(__file__).parents[1]
BASELINES = Path(str(files("offbench_baselines")))


def _own_code(*parts: str) -> dict[str, bytes]:
    paths = [path for part in parts for path in PACKAGE.glob(part)]
    return {f"lib/offbench/{path.relative_to(PACKAGE)}": path.read_bytes() for path in paths}


@cache
def engine_code() -> dict[str, bytes]:
    return _own_code("engine/*.py")


@cache
def worker_library() -> dict[str, bytes]:
    """The parts of offbench that exist inside the seal."""
    return engine_code() | _own_code("__init__.py", "errors.py", "data/*.py", "ope/*.py", "worker/*.py")


def read_within_limits(owner: Path, paths: Iterable[tuple[str, Path]]) -> dict[str, bytes]:
    found: dict[str, bytes] = {}
    size = 0
    for name, path in paths:
        size += path.stat().st_size
        if len(found) >= MAX_FILES or size > MAX_BYTES:
            raise InputError(
                f"{owner} is too large at {path.name}: a submission may have {MAX_FILES} files and "
                f"{MAX_BYTES // 2**20} MiB. Give the agent a folder of its own, without data or weights."
            )
        found[name] = path.read_bytes()
    return found


def walk(folder: Path, skipped: Iterable[Path]) -> Iterator[Path]:
    """A submission's files: all but hidden ones, caches, virtual environments and results."""
    skip = set(skipped)
    for parent, folders, names in os.walk(folder):
        entries = [Path(parent, name) for name in sorted([*folders, *names]) if not name.startswith(".")]
        folders.clear()
        for path in entries:
            markers = [path / "pyvenv.cfg", path / ".runs"]
            if path in skip or path.name == "__pycache__" or any(marker.exists() for marker in markers):
                continue
            # The harness is not sealed, so a link would carry any file in.
            if path.is_symlink():
                raise InputError(f"{path} is a symbolic link. A submission holds only files of its own.")
            if path.is_dir():
                folders.append(path.name)
            elif path.is_file():
                yield path


def parse(code: bytes) -> ast.Module:
    try:
        return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError):
        # The worker reports it, if the agent imports this file at all.
        return ast.Module([], [])


def imports(code: bytes) -> set[str]:
    """Dotted names. `from a import b` gives both `a` and `a.b`."""
    names: set[str] = set()
    for node in ast.walk(parse(code)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    return names


def with_baselines(own: dict[str, bytes]) -> tuple[dict[str, bytes], set[str]]:
    """The files plus the baselines that they build on, and every name that any of them imports."""
    found, names = dict(own), set[str]()
    unread = [code for name, code in own.items() if name.endswith(".py")]
    while unread:
        names |= imports(unread.pop())
        for path in BASELINES.glob("*.py"):
            name = f"lib/offbench_baselines/{path.name}"
            if f"offbench_baselines.{path.stem}" in names and name not in found:
                found |= {name: path.read_bytes(), "lib/offbench_baselines/__init__.py": b""}
                unread.append(found[name])
    return found, names


def definition(code: bytes, name: str) -> str | None:
    """The statement at the module's top level that defines, assigns or imports that name."""
    for node in parse(code).body:
        if (
            (isinstance(node, ast.FunctionDef) and node.name == name)
            or (isinstance(node, ast.Assign) and name in map(ast.unparse, node.targets))
            or (isinstance(node, ast.ImportFrom) and name in [a.asname or a.name for a in node.names])
        ):
            return ast.unparse(node)
    return None
