"""Answer the harness's requests until it hangs up."""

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

MAX_MESSAGE_CHARACTERS = 6000


def _explain(error: BaseException) -> str:
    """The agent's own traceback, without the frames that led to it."""
    report = traceback.TracebackException.from_exception(error)
    ours = (str(Path(__file__).parent), "<frozen importlib")
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(ours)]
    lines = [line if len(line) < 2000 else f"{line[:2000]} …\n" for line in report.format()]
    if isinstance(error, SystemExit):
        lines.append("The agent called exit().")
    return "".join(lines)[-MAX_MESSAGE_CHARACTERS:].strip()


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
            reply = {"event": "AgentError", "message": _explain(error)}
        channel.send(**reply)


main(*map(int, sys.argv[1:]))
