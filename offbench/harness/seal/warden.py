"""A worker's parent. It seals the worker, watches its memory, and leaves no process behind.

It reads its orders from the first line of stdin. It ends the worker when stdin says so or closes, as it does
even when the harness is killed. Its one line on stdout tells how the worker ended.
"""

import ctypes
import json
import os
import resource
import select
import shutil
import signal
import sys
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import psutil

from offbench.harness.seal.confine import confine

PR_SET_CHILD_SUBREAPER = 36
POLL_SECONDS = 0.05
MEMORY_POLL_SECONDS = 0.25
SHOW_STACK, STOP = b"?", b"."


def _become_worker(orders: dict[str, Any]) -> NoReturn:
    try:
        os.setpgid(0, 0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError):  # Should the machine run out of memory, the kernel picks the worker.
            Path("/proc/self/oom_score_adj").write_text("1000")
        if orders["rules"] is not None:
            confine(orders["rules"])
        os.execve(orders["command"][0], orders["command"], orders["environment"])
    except BaseException:
        traceback.print_exc()
    os._exit(126)


def _memory_in_use() -> int:
    """Of all descendants, without the files that they map, such as the data."""
    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            usage = process.memory_info()
            total += usage.rss - getattr(usage, "shared", 0)
    return total


def _show_stack(worker: int) -> None:
    os.kill(worker, signal.SIGUSR1)
    time.sleep(0.2)


def _watch(worker: int, memory_limit: int) -> dict[str, int]:
    measured = time.monotonic()
    while True:
        ended, status = os.waitpid(worker, os.WNOHANG)
        if ended:
            return {"exit": os.waitstatus_to_exitcode(status)}
        if select.select([0], [], [], POLL_SECONDS)[0]:
            if os.read(0, 1) == SHOW_STACK:
                _show_stack(worker)
            return {}
        if time.monotonic() - measured > MEMORY_POLL_SECONDS:
            measured = time.monotonic()
            if (used := _memory_in_use()) > memory_limit:
                _show_stack(worker)
                return {"memory": used}


def _end_all(worker: int) -> None:
    with suppress(OSError):
        os.killpg(worker, signal.SIGKILL)
    # As a subreaper we inherit every orphan, so none is left once we have no children.
    with suppress(ChildProcessError):
        while True:
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    process.kill()
            if not os.waitpid(-1, os.WNOHANG)[0]:
                time.sleep(0.002)


def main() -> None:
    with open(0, "rb", closefd=False) as stdin:
        if not (line := stdin.readline()):
            return
    orders = json.loads(line)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    worker = os.fork()
    if worker == 0:
        _become_worker(orders)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(1))
    try:
        for descriptor in orders["descriptors"]:
            os.close(descriptor)
        with suppress(BrokenPipeError):
            os.write(1, json.dumps(_watch(worker, orders["memory_limit"])).encode())
    finally:
        _end_all(worker)
        shutil.rmtree(orders["folder"], ignore_errors=True)


if __name__ == "__main__":
    main()
