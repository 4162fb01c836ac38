"""Start a worker, put requests to it within a time limit, and explain how it failed."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

import psutil

from offbench.errors import AgentError, ContractError, InputError, Interrupted, KilledError
from offbench.files import home, make_folder, minari_root, write_files
from offbench.harness.seal import access, confine, warden
from offbench.harness.seal.interpreter import Interpreter
from offbench.harness.source import PACKAGE, worker_library
from offbench.processes import same_imports
from offbench.progress import console
from offbench.worker.wire import Channel, Message, WireError

TICK_SECONDS = 0.1
MEMORY_SHARE = 0.8
OUTSIDE_SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR2)


class OutOfTimeError(AgentError):
    pass


class Cancelled(BaseException):
    """The command is being stopped. This is no fault of the agent's, and makes no record."""


@dataclass(frozen=True)
class Seal:
    """What all the workers of one command have in common."""

    interpreter: Interpreter
    rules: dict[str, list[str]] | None
    """None where the kernel cannot seal."""
    memory_limit: int
    cancelled: threading.Event = field(default_factory=threading.Event)
    limit_is_given: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        # For a job on another machine, which is not cancelled from here.
        return partial(Seal, limit_is_given=self.limit_is_given), (
            self.interpreter,
            self.rules and {},
            self.memory_limit,
        )

    @classmethod
    def around(cls, interpreter: Interpreter, private: Sequence[Path] = (), slots: int = 1) -> Self:
        """`slots` workers at a time share the machine's memory."""
        hidden = [*private, home(), minari_root(), PACKAGE]
        rules = None if confine.obstacle() else access.library_rules(interpreter, hidden)
        return cls(interpreter, rules, int(MEMORY_SHARE * psutil.virtual_memory().total / slots))


class Worker:
    """A context manager. When it has closed, neither the worker nor any process that it started is alive."""

    def __init__(
        self,
        seal: Seal,
        files: Mapping[str, bytes],
        *,
        read: Sequence[Path] = (),
        write: Sequence[Path] = (),
        compile_cache: Path | None = None,
        threads: int = 1,
        gpu: bool = False,
        say: Callable[[str], object] = console.print,
        shown_as: Mapping[str, str] | None = None,
    ) -> None:
        """`files` are copied to `self.code`. `shown_as` has the user's own path for each, for tracebacks.

        `say` gets each line that the worker prints.
        """
        self._seal, self._say, self._deadline = seal, say, 0.0
        folder = Path(tempfile.mkdtemp(dir=make_folder(home() / "jobs")))
        self.code, scratch = folder / "code", make_folder(folder / "scratch")
        self._shown_as = {str(self.code / name): path for name, path in (shown_as or {}).items()}
        write_files(self.code, {**files, **worker_library()})
        cache = make_folder(compile_cache or scratch / "compiled")
        rules = seal.rules
        if rules is not None:
            own = {"list": [], "read": [self.code, *read], "write": [scratch, cache, *write]}
            device = access.gpu_rules() if gpu else {}
            rules = {kind: [*rules[kind], *map(str, own[kind]), *device.get(kind, [])] for kind in rules}

        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(TICK_SECONDS)
        self._channel = Channel(self._socket, self._tick)
        self._stack, stack_end = os.pipe()
        os.set_blocking(self._stack, False)
        descriptors = [theirs.detach(), stack_end]
        self._warden = subprocess.Popen(
            [sys.executable, "-P", "-m", warden.__name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=scratch,
            env=same_imports(),
            pass_fds=descriptors,
            start_new_session=True,
        )
        for descriptor in descriptors:
            os.close(descriptor)
        self._last_output: deque[str] = deque(maxlen=10)
        self._relay = threading.Thread(target=self._relay_output, daemon=True)
        self._relay.start()
        self._ending: dict[str, int] | None = None
        orders = {
            "command": [seal.interpreter.executable, "-m", "offbench.worker", *map(str, descriptors)],
            "environment": access.environment(
                seal.interpreter, self.code / "lib", scratch, cache, threads, gpu
            ),
            "rules": rules,
            "descriptors": descriptors,
            "memory_limit": seal.memory_limit,
            "folder": str(folder),
        }
        self._tell_warden(json.dumps(orders).encode() + b"\n")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._end(warden.STOP)
        self._socket.close()
        os.close(self._stack)

    def call(
        self,
        request: str,
        seconds: float,
        on_log: Callable[[Message], None] | None = None,
        on_query: Callable[[Message], Message] | None = None,
        **arguments: Any,
    ) -> Message:
        """The reply comes from untrusted code: the caller checks what it holds."""
        self._deadline = time.monotonic() + seconds
        try:
            self._channel.send(request=request, **arguments)
            while (reply := self._channel.receive()).get("event") in ("log", "query"):
                if reply["event"] == "query":
                    self._channel.send(**on_query(reply) if on_query else {})
                elif on_log:
                    on_log(reply)
        except OutOfTimeError:
            self._end(warden.SHOW_STACK)
            message = f"{request}() passed its time limit of {seconds:g} s (--timeout changes it)."
            raise OutOfTimeError(self._where() + message) from None
        except (EOFError, ConnectionError):
            raise self._cause_of_death() from None
        except WireError as error:
            raise AgentError(f"The agent's process sent something that is not a message: {error}") from None
        if reply.get("event") == "done":
            return reply
        if reply.get("event") == "DiskFull":
            raise Interrupted("The disk is full. Once there is room, the same command goes on with the run.")
        kinds: dict[str, type[Exception]] = {"ContractError": ContractError}
        if request == "configure":
            kinds["InputError"] = InputError
        raise kinds.get(str(reply.get("event")), AgentError)(self._with_own_paths(str(reply.get("message"))))

    def _tick(self) -> None:
        if self._seal.cancelled.is_set():
            raise Cancelled
        if time.monotonic() > self._deadline:
            raise OutOfTimeError

    def _relay_output(self) -> None:
        assert self._warden.stderr is not None
        with self._warden.stderr as output:
            while line := output.readline(2**16):
                # A progress bar rewrites its line: keep its last state.
                text = self._with_own_paths(line.decode(errors="replace").rstrip().rpartition("\r")[2])
                self._last_output.append(text[:300])
                self._say(text)

    def _tell_warden(self, order: bytes) -> None:
        assert self._warden.stdin is not None
        with suppress(BrokenPipeError):
            self._warden.stdin.write(order)
            self._warden.stdin.flush()

    def _end(self, order: bytes) -> dict[str, int]:
        if self._ending is None:
            assert self._warden.stdin is not None
            assert self._warden.stdout is not None
            self._tell_warden(order)
            with suppress(BrokenPipeError):
                self._warden.stdin.close()
            self._warden.wait()
            with self._warden.stdout as report:
                self._ending = json.loads(report.read() or "{}")
            self._relay.join(timeout=5)
        return self._ending

    def _cause_of_death(self) -> Exception:
        with suppress(subprocess.TimeoutExpired):
            self._warden.wait(timeout=5)
        ending = self._end(warden.STOP)
        status = ending.get("exit")
        if not ending and self._warden.returncode:
            return Interrupted("The run was stopped from outside. The same command goes on with it.")
        if "memory" in ending:
            return AgentError(
                self._where() + f"The agent ran out of memory: it used {ending['memory'] / 2**30:.2f} "
                "GiB, and the limit is "
                f"{self._seal.memory_limit / 2**30:.2f} GiB (--memory changes it)."
            )
        if status is None:
            cause = "The agent's process stopped answering."
        elif status == -signal.SIGKILL:
            cause = "The agent's process was killed, most likely because the machine ran out of memory."
        elif status < 0:
            cause = f"The agent's process crashed: {signal.strsignal(-status)}."
        else:
            cause = f"The agent's process exited with status {status}."
        context = self._where() or "".join(f"{line}\n" for line in self._last_output)
        return (KilledError if status and -status in OUTSIDE_SIGNALS else AgentError)(context + cause)

    def _where(self) -> str:
        """The stack that the worker wrote out as it crashed or was stopped, laid out as a traceback."""
        try:
            dump = os.read(self._stack, 2**16).decode(errors="replace")
        except BlockingIOError:
            return ""
        ours = (str(self.code / "lib/offbench/worker"), "<frozen")
        frames = [
            f for f in re.findall(r'File "(.*)", line (\d+) in (.*)', dump) if not f[0].startswith(ours)
        ]
        lines = [f'  File "{path}", line {number}, in {name}\n' for path, number, name in frames[:20][::-1]]
        return (
            self._with_own_paths("".join(["Traceback (most recent call last):\n", *lines])) if lines else ""
        )

    def _with_own_paths(self, text: str) -> str:
        if str(self.code) not in text:
            return text
        for staged, own in self._shown_as.items():
            text = text.replace(staged, own)
        return text.replace(f"{self.code / 'lib'}/", "")
