"""Data as a folder of `.npy` files, which processes map and share instead of copying."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from offbench.data.dataset import Data
from offbench.data.spaces import rebuild

FORMAT = 1


def write_whole(path: Path, contents: bytes) -> None:
    """For a file with one writer. A crash leaves the old contents or the new, never a part."""
    with (draft := path.with_name(f"{path.name}.partial")).open("wb") as file:
        file.write(contents)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def save(data: Data, folder: Path) -> None:
    folder.mkdir(parents=True)
    for name, array in data.arrays().items():
        np.save(folder / f"{name}.npy", array)
    (folder / "data.json").write_text(json.dumps(data.header()))


def load(folder: Path) -> Data:
    header = json.loads((folder / "data.json").read_text())
    arrays: dict[str, Any] = {"log_probs": None}
    for path in folder.glob("*.npy"):
        # Copy-on-write: PyTorch ignores that an array is read-only, and would crash on a read-only map.
        arrays[path.stem] = np.asarray(np.load(path, mmap_mode="c"))
    return Data(
        **arrays,
        horizon=header["horizon"],
        observation_space=rebuild(header["observation_space"]),
        action_space=rebuild(header["action_space"]),
    )
