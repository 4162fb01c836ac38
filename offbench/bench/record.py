"""One line of `offbench bench`: all that the throughput page reads."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict


class Timing(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    format: Literal[1] = 1
    algorithm: str
    seeds: int
    device: str
    updates_per_second: float
    """Summed over the seeds that run at a time."""
    million_updates_seconds: float
    """Until every seed has had a million, after a warm start."""
    cold_start_seconds: float | None
    """From launching the process until it trains, with nothing cached. For the first count of seeds."""
    warm_start_seconds: float
    compile_seconds: float | None
    """The part of the warm start that is tracing and loading."""
    peak_memory_gib: float
    """Of the host. Memory that the seeds share counts once."""
    matmul_share: float | None
    """The share of an update's time that its matrix products would take at this machine's best rate."""
    mode: str | None
    against: str | None = None
    against_updates_per_second: float | None = None
    """For one seed, with the whole machine."""
    ratio: float | None = None
    workload: str
    config: dict[str, Any]
    hardware: dict[str, Any]
    versions: dict[str, str]
    commit: str | None

    @property
    def machine(self) -> str:
        gpus = self.hardware.get("gpus") if self.device != "cpu" else None
        return str(gpus[0]) if gpus else f"{self.hardware.get('cpu')}, {self.hardware.get('cores')} cores"
