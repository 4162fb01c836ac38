"""Answer the harness's requests until it hangs up."""

import errno
import faulthandler
import os
import signal
import socket
import sys
import traceback
from pathlib import Path

from offbench.errors import ContractError, InputError
from offbench.worker import guard
from offbench.worker.service import Service
from offbench.worker.wire import Channel

SHOWN_FRAMES = 8


def _hint(error: BaseException, report: traceback.TracebackException) -> str:
    """For what works on the user's own machine and not in here."""
    if isinstance(error, SystemExit):
        return "The agent called exit()."
    if isinstance(error, ModuleNotFoundError) and error.name not in guard.FORBIDDEN:
        return (
            "An agent can import installed packages (not editable ones) and its own files. "
            "If it has several files, make it a folder with agent.py."
        )
    if isinstance(error, PermissionError):
        if any("multiprocessing" in frame.filename for frame in report.stack):
            return "The seal has no shared memory for pools of processes: use threads, or num_workers=0."
        return "The seal allows no network, and no files but the agent's own, its scratch and checkpoints."
    return ""


def _explain(error: BaseException) -> str:
    """The agent's own traceback, without the frames that led to it."""
    report = traceback.TracebackException.from_exception(error)
    ours = (str(Path(__file__).parent), "<frozen importlib")
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(ours)]
    lines = [line if len(line) < 2000 else f"{line[:2000]} …\n" for line in report.format()]
    if len(lines) > 2 * SHOWN_FRAMES:
        lines[SHOWN_FRAMES:-SHOWN_FRAMES] = ["  …\n"]
    return "".join([*lines, _hint(error, report)]).strip()


def main(channel_fd: int, stack_fd: int) -> None:
    # A crash, or the warden's signal before it ends a hung worker, writes out where the agent was.
    faulthandler.enable(stack_fd, all_threads=False)
    faulthandler.register(signal.SIGUSR1, stack_fd, all_threads=False)
    guard.install()
    channel = Channel(socket.socket(fileno=channel_fd))
    service, pid = Service(channel), os.getpid()
    while True:
        try:
            request = channel.receive()
        except (EOFError, ConnectionError):
            return
        try:
            reply = {"event": "done", **getattr(service, request.pop("request"))(**request)}
        except (ContractError, InputError) as error:
            reply = {"event": type(error).__name__, "message": str(error)}
        except BaseException as error:
            if os.getpid() != pid:  # A child that the agent forked is on its way out.
                raise
            is_disk_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
            reply = {"event": "DiskFull" if is_disk_full else "AgentError", "message": _explain(error)}
        channel.send(**reply)


main(*map(int, sys.argv[1:]))
