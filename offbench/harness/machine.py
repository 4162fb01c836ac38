"""This machine: what to record about it, and how to share it out among runs."""

import json
import platform
import re
import subprocess
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil

from offbench.errors import InputError
from offbench.harness.plan import Placement
from offbench.harness.seal.interpreter import Interpreter
from offbench.processes import cores

MAX_THREADS = 4
"""More do not help a batch of 256."""
RECORDED_PACKAGES = ["offbench", "gymnasium", "gymnasium-robotics", "minari", "mujoco"]


@cache
def hardware(gpu: bool) -> dict[str, Any]:
    cpuinfo = Path("/proc/cpuinfo")
    models = re.findall(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else []
    cards = sorted(Path("/proc/driver/nvidia/gpus").glob("*/information")) if gpu else []
    return {
        "cpu": models[0] if models else platform.machine(),
        "cores": cores(),
        "memory_gib": round(psutil.virtual_memory().total / 2**30),
        "gpus": [name for card in cards for name in re.findall(r"Model:\s*(.*)", card.read_text())],
        "system": platform.system(),
    }


@cache
def versions() -> dict[str, str]:
    found = {}
    for name in RECORDED_PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


@cache
def commit() -> str | None:
    root = Path(__file__).parents[2]
    with suppress(
        OSError, ValueError, LookupError, subprocess.CalledProcessError, metadata.PackageNotFoundError
    ):
        if (root / ".git").exists():
            asked = ["git", "-C", str(root), "rev-parse", "HEAD"]
            return subprocess.run(asked, capture_output=True, text=True, check=True).stdout.strip()
        origin = json.loads(metadata.distribution("offbench").read_text("direct_url.json") or "{}")
        return str(origin["vcs_info"]["commit_id"])
    return None


def devices(device: str, interpreter: Interpreter) -> list[str]:
    """The devices that `auto`, `cpu`, `cuda` or `cuda:N` stands for."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise InputError(f"The device is auto, cpu, cuda or cuda:N, not {device!r}.")
    gpus = [] if device == "cpu" else [f"cuda:{index}" for index in range(interpreter.gpu_count())]
    if device in ("auto", "cpu"):
        return gpus or ["cpu"]
    if not (chosen := [gpu for gpu in gpus if device in ("cuda", gpu)]):
        raise InputError(f"There is no device {device}: {len(gpus)} usable CUDA GPUs were found.")
    return chosen


def placements(jobs: int, available: list[str]) -> list[Placement]:
    """One for each job that can run at a time: a core each on the CPU, or a GPU each."""
    slots = max(1, min(jobs, cores(), cores() if available == ["cpu"] else len(available)))
    threads = min(MAX_THREADS, cores() // slots)
    return [Placement(available[slot % len(available)], threads) for slot in range(slots)]
