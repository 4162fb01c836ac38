"""IQL's updates per second beside d3rlpy's, in turns, on the same data, batch and networks, in float32.

    python benchmarks/iql_against_d3rlpy.py PYTHON

PYTHON is an interpreter that has d3rlpy, which pins another Gymnasium than offbench.
"""

import statistics
import subprocess
import sys
import time

import numpy as np

EPISODES, LENGTH, OBSERVATIONS, ACTIONS = 100, 1000, 17, 6
TURNS = 3


def episodes() -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    random = np.random.default_rng(0)
    shapes = (LENGTH + 1, OBSERVATIONS), (LENGTH, ACTIONS), (LENGTH,)
    return [
        tuple(random.uniform(-1, 1, shape).astype(np.float32) for shape in shapes) for _ in range(EPISODES)
    ]


def steady_rate(marks: list[tuple[int, float]]) -> float:
    """From update 200 on, which leaves out warming up and compiling."""
    (first, began), *_, (last, ended) = [mark for mark in marks if mark[0] >= 200]
    return (last - first) / (ended - began)


def time_offbench() -> float:
    from gymnasium.spaces import Box

    from offbench.data import Data, Episode, Run
    from offbench.engine.execution import COMPILE_FROM_STEPS
    from offbench_baselines import iql

    logged = [Episode(*episode, terminated=False) for episode in episodes()]
    data = Data.from_episodes(logged, Box(-1, 1, (OBSERVATIONS,)), Box(-1, 1, (ACTIONS,)), LENGTH)
    marks: list[tuple[int, float]] = []
    iql.train(data, Run(COMPILE_FROM_STEPS, on_log=lambda step, _: marks.append((step, time.perf_counter()))))
    return steady_rate(marks)


def time_d3rlpy() -> float:
    import d3rlpy

    logged = [d3rlpy.dataset.Episode(o[:-1], a, r[:, None], terminated=False) for o, a, r in episodes()]
    marks: list[tuple[int, float]] = []
    d3rlpy.algos.IQLConfig().create("cpu:0").fit(
        d3rlpy.dataset.create_infinite_replay_buffer(logged),
        n_steps=1200,
        n_steps_per_epoch=1200,
        show_progress=False,
        logger_adapter=d3rlpy.logging.NoopAdapterFactory(),
        callback=lambda algorithm, epoch, step: marks.append((step, time.perf_counter())),
    )
    return steady_rate(marks)


TIMERS = {"offbench": time_offbench, "d3rlpy": time_d3rlpy}


def compare(d3rlpy_python: str) -> None:
    rates: dict[str, list[float]] = {name: [] for name in TIMERS}
    for _ in range(TURNS):
        for name, python in zip(TIMERS, [sys.executable, d3rlpy_python], strict=True):
            output = subprocess.check_output([python, __file__, name], text=True)
            rates[name].append(float(output.split()[-1]))
    for name, measured in rates.items():
        print(f"{name}: {', '.join(f'{rate:.0f}' for rate in measured)} updates/s")
    print(
        f"ratio of medians: {statistics.median(rates['offbench']) / statistics.median(rates['d3rlpy']):.1f}"
    )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    elif sys.argv[1] in TIMERS:
        print(TIMERS[sys.argv[1]]())
    else:
        compare(sys.argv[1])
