"""All that a fit needs to go on exactly as if it had not stopped."""

import io
from pathlib import Path
from typing import Any

import torch

from offbench.data.store import write_whole
from offbench.engine.step import State

FORMAT = 1

RandomState = dict[str, Any]


def random_state(device: torch.device) -> RandomState:
    cuda = torch.cuda.get_rng_state(device) if device.type == "cuda" else None
    return {"cpu_random": torch.get_rng_state(), "cuda_random": cuda}


def set_random_state(saved: RandomState, device: torch.device) -> None:
    torch.set_rng_state(saved["cpu_random"])
    if saved["cuda_random"] is not None:
        torch.cuda.set_rng_state(saved["cuda_random"], device)


def save(path: Path, state: State, done: int, stages: list[str], random: RandomState) -> None:
    contents = {"format": FORMAT, "done": done, "stages": stages, "state": state, **random}
    # By way of memory: PyTorch's own writer would hide that the disk is full.
    torch.save(contents, buffer := io.BytesIO())
    write_whole(path, buffer.getvalue())


def restore(path: Path, state: State) -> tuple[int, list[str]]:
    """Load into `state` and the generators. Returns the updates done and the stages that they ran with."""
    contents = torch.load(path, map_location="cpu", weights_only=True)
    for name, tensor in contents["state"].items():
        state[name].copy_(tensor)
    set_random_state(contents, state["row"].device)
    return contents["done"], contents["stages"]
