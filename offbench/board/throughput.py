"""The page of training speeds, from the records of `offbench bench`."""

from pathlib import Path

from pydantic import ValidationError

from offbench.bench.record import Timing
from offbench.bench.workload import SETTINGS
from offbench.board import tables
from offbench.board.tables import Line, markdown, number
from offbench.errors import InputError

INTRODUCTION = """\
Steady updates per second inside the seal, summed over the seeds, from `offbench bench`. Batches have 256
rows and networks two hidden layers of 256. d3rlpy does the same work, in turns with ours, for one seed on the
whole machine. Machines differ, so compare ratios. [The method](../docs/speed.md) has the commands."""


def lines(timings: list[Timing]) -> list[Line]:
    return [
        {
            "Algorithm": timing.algorithm,
            "Settings": " ".join(f"{k}={v}" for k, v in timing.config.items() if SETTINGS.get(k) != v),
            "Seeds": number(timing.seeds, "d"),
            "Updates/s": number(timing.updates_per_second, ",.0f"),
            "d3rlpy": number(timing.against_updates_per_second, ",.0f"),
            "Ratio": number(timing.ratio),
            "Of the matmul limit": number(timing.matmul_share, ".0%"),
            "A million, min": number(timing.million_updates_seconds / 60, ",.1f"),
            "Cold start, s": number(timing.cold_start_seconds),
            "Warm start, s": number(timing.warm_start_seconds),
            "Memory, GiB": number(timing.peak_memory_gib, ".2f"),
            "Mode": timing.mode or "",
        }
        for timing in timings
    ]


def page(folder: Path) -> str | None:
    groups: dict[str, list[Timing]] = {}
    for path in sorted(folder.glob("*.json")):
        try:
            timing = Timing.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise InputError(
                f"{path} is not a record of offbench bench: {error.errors()[0]['msg']}."
            ) from None
        groups.setdefault(f"{timing.machine}: {timing.workload}", []).append(timing)
    parts = ["# Training speed", INTRODUCTION]
    for heading, timings in sorted(groups.items()):
        timings.sort(key=lambda timing: (str(timing.config.get("precision")), timing.algorithm, timing.seeds))
        parts += [f"## {markdown(heading)}", tables.as_markdown(lines(timings))]
    if all(timing.device == "cpu" for timings in groups.values() for timing in timings):
        parts += ["## CUDA", "Unmeasured. On a machine with a GPU, `make gpu-check` adds its table."]
    return "\n\n".join(parts) if groups else None
