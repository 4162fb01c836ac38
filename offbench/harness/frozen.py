"""A frozen policy: a folder with the agent's source, its config and the policy's state."""

import json
import os
import shutil
import stat
from pathlib import Path
from typing import Any

from offbench.errors import AgentError, InputError
from offbench.files import digest, file_digest, remove, staged, write_files
from offbench.harness.agent import Agent

FORMAT = 1
MANIFEST = "MANIFEST"
MAX_STATE_FILES = 10_000
MAX_STATE_BYTES = 4 * 2**30


def _check_state(state: Path) -> None:
    """Called once the worker is dead, so that nothing changes between this look and the next."""
    count, size, unvisited = 0, 0, [state]
    while unvisited:
        path = unvisited.pop()
        status = path.lstat()
        if stat.S_ISDIR(status.st_mode):
            unvisited += path.iterdir()
        elif not stat.S_ISREG(status.st_mode):
            # Followed by the harness, a link would carry any file into the policy.
            raise AgentError(
                f"The policy's state may hold only files and folders, and {path.name} is neither."
            )
        count, size = count + 1, size + status.st_size
        if count > MAX_STATE_FILES or size > MAX_STATE_BYTES:
            raise AgentError(
                f"A policy may have {MAX_STATE_FILES:,} files and {MAX_STATE_BYTES // 2**30} GiB."
            )


def _hash(folder: Path, manifest: dict[str, Any]) -> str:
    paths = [path for path in folder.rglob("*") if path.is_file() and path.parent.name != "__pycache__"]
    files = {os.fspath(path.relative_to(folder)): file_digest(path) for path in paths}
    # At the top, only the manifest and what a file manager leaves behind.
    return digest([{name: value for name, value in files.items() if os.sep in name}, manifest["config"]])


def freeze(agent: Agent, state: Path, folder: Path, **about: Any) -> str:
    """Copy `state` into a new frozen policy, and return its hash. `about` includes the `config`."""
    try:
        _check_state(state)
    except OSError as error:
        raise AgentError(f"The policy's state cannot be read: {error.strerror}.") from error
    remove(folder)
    with staged(folder) as draft:
        write_files(draft, agent.files)
        # Not moved, so that a crash before the folder has its name loses nothing.
        shutil.copytree(state, draft / "state")
        manifest = {"format": FORMAT, "agent": agent.name, **about}
        policy_hash = _hash(draft, manifest)
        (draft / MANIFEST).write_text(json.dumps(manifest | {"hash": policy_hash}, indent=1))
    return policy_hash


def verify(folder: Path) -> dict[str, Any]:
    """The manifest of a policy that is as it was frozen."""
    try:
        manifest = dict(json.loads((folder / MANIFEST).read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{folder} is not a frozen policy: it has no readable {MANIFEST}.") from error
    if manifest.get("format") != FORMAT:
        raise InputError(f"{folder} has policy format {manifest.get('format')}: upgrade offbench.")
    if "config" not in manifest or _hash(folder, manifest) != manifest.get("hash"):
        raise InputError(f"The policy in {folder} has changed since it was frozen.")
    return manifest
