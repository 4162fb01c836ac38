"""Roll out shards of a dataset in other processes.

`multiprocessing` would either run the caller's script again (spawn) or copy its threads' locks (fork), so the
workers are plain subprocesses that read shards from one pipe and write episodes to another.
"""

import contextlib
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import NamedTuple

import numpy as np

from offbench.collect.policies import Behaviour
from offbench.collect.rollout import Env, Episodes, Simulators
from offbench.processes import same_imports

# More threads would compete with the other workers, and could change the order of a sum.
_ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)


class Shard(NamedTuple):
    """A piece of work whose result does not depend on who does it, or on what they did before."""

    policy: Behaviour
    steps: int
    seed: tuple[int, ...]

    def roll_out(self, simulators: Simulators) -> Episodes:
        return simulators.roll_out(self.policy, self.steps, np.random.default_rng(self.seed))


def roll_out_shards(
    make_env: Callable[[], Env], shards: Sequence[Shard], workers: int
) -> Generator[Episodes, None, None]:
    """Each shard's episodes, in order. Closing the generator ends the workers."""
    idle: SimpleQueue[_Worker] = SimpleQueue()

    def roll_out(shard: Shard) -> Episodes:
        worker = idle.get()
        try:
            return worker.roll_out(make_env, shard)
        finally:
            idle.put(worker)

    workers = min(workers, len(shards))
    with ThreadPoolExecutor(workers) as threads, contextlib.ExitStack() as stack:
        for _ in range(workers):
            worker = _Worker()
            stack.callback(worker.stop)
            idle.put(worker)
        yield from threads.map(roll_out, shards)


class _Worker:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=same_imports() | _ONE_THREAD,
            # Ctrl-C goes to the parent alone, which then ends the workers.
            process_group=0,
        )

    def roll_out(self, make_env: Callable[[], Env], shard: Shard) -> Episodes:
        assert self.process.stdin
        assert self.process.stdout
        try:
            pickle.dump((make_env, shard), self.process.stdin)
            self.process.stdin.flush()
            episodes: Episodes = pickle.load(self.process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            raise RuntimeError(f"A simulator process ended with status {self.process.wait()}.") from None
        return episodes

    def stop(self) -> None:
        self.process.kill()
        # Leaving the block closes the pipes and waits.
        with contextlib.suppress(BrokenPipeError), self.process:
            pass


def serve() -> None:
    # Whatever a simulator prints goes to stderr, and not into the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    simulators = None
    with contextlib.suppress(EOFError, BrokenPipeError), replies:
        while True:
            make_env, shard = pickle.load(sys.stdin.buffer)
            simulators = simulators or Simulators(make_env)
            pickle.dump(shard.roll_out(simulators), replies, pickle.HIGHEST_PROTOCOL)
            replies.flush()
