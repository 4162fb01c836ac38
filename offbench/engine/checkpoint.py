"""All that a fit needs to go on exactly as if it had not stopped."""

import os
from pathlib import Path

import torch

from offbench.engine.step import State

FORMAT = 1


def save(path: Path, state: State, done: int, stages: list[str]) -> None:
    device = state["row"].device
    contents = {
        "format": FORMAT,
        "done": done,
        "stages": stages,
        "state": state,
        "cpu_random": torch.get_rng_state(),
        "cuda_random": torch.cuda.get_rng_state(device) if device.type == "cuda" else None,
    }
    draft = path.with_suffix(".partial")
    with draft.open("wb") as file:
        torch.save(contents, file)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def restore(path: Path, state: State) -> tuple[int, list[str]]:
    """Load into `state` and the generators. Returns the updates done and the stages that they ran with."""
    contents = torch.load(path, map_location="cpu", weights_only=True)
    for name, tensor in state.items():
        tensor.copy_(contents["state"][name])
    torch.set_rng_state(contents["cpu_random"])
    if contents["cuda_random"] is not None:
        torch.cuda.set_rng_state(contents["cuda_random"], state["row"].device)
    return contents["done"], contents["stages"]
