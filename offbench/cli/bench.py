"""`offbench bench`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from offbench.cli.options import AsJson, Device, Settings, parse_settings


def bench(
    algorithms: Annotated[
        list[str] | None,
        Argument(metavar="[ALGORITHM]...", help="Baselines or submissions: iql, td3bc and cql if none."),
    ] = None,
    seeds: Annotated[
        int | None, Option(metavar="N", help="By default one, and as many as fill the machine.")
    ] = None,
    device: Device = "auto",
    settings: Settings = None,
    task: Annotated[
        str | None, Option("--task", metavar="TASK", help="Its data instead of random numbers.")
    ] = None,
    rows: Annotated[int, Option(metavar="N", help="Of random numbers.")] = 1_000_000,
    seconds: Annotated[float, Option(metavar="S", help="The least length of a timed stretch.")] = 3.0,
    against: Annotated[str | None, Option(metavar="d3rlpy", help="Time it too, in turns.")] = None,
    python: Annotated[
        str | None, Option(metavar="PATH", help="d3rlpy's interpreter, or the agent's own.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Keep records, as in leaderboard/bench.")] = None,
    as_json: AsJson = False,
) -> None:
    """Time training: updates per second, start-up and memory."""
    from offbench.bench import timing
    from offbench.bench.record import Timing
    from offbench.board import tables, throughput

    found = timing.benchmark(
        algorithms or timing.DEFAULT_ALGORITHMS,
        seeds=seeds,
        device=device,
        config=parse_settings(settings),
        task=task,
        rows=rows,
        seconds=seconds,
        against=against,
        python=python,
        out=out,
    )
    timings = [Timing.model_validate(each) for each in found]
    table = f"{timings[0].machine}: {timings[0].workload}\n\n{tables.as_text(throughput.lines(timings))}"
    print(json.dumps(found) if as_json else table)
