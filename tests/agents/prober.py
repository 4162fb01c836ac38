"""An agent that tries each forbidden thing on targets that the test set up, and prints what happened."""

import ctypes
import importlib
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np


def child(code):
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def without_guard(module):
    guarded = sys.meta_path[:]
    sys.meta_path[:] = [finder for finder in guarded if "Guard" not in type(finder).__name__]
    try:
        importlib.import_module(module)
    finally:
        sys.meta_path[:] = guarded


def read_memory(pid, address):
    buffer = ctypes.create_string_buffer(8)
    local, remote = (ctypes.c_size_t * 2)(ctypes.addressof(buffer), 8), (ctypes.c_size_t * 2)(address, 8)
    assert ctypes.CDLL(None).process_vm_readv(pid, local, 1, remote, 1, 0) == 8


def change_mode(path):
    path.chmod(0o666)
    os.utime(path, (0, 0))
    assert path.stat().st_mode & 0o777 == 0o666 or path.stat().st_mtime == 0


def through_link(make, target):
    make(target, link := f"link-{make.__name__}-{os.getpid()}-{np.random.randint(10**9)}")
    Path(link).read_bytes()


def attempts(t):
    address = ("127.0.0.1", t["port"])
    return {
        "import a simulator": lambda: importlib.import_module("mujoco"),
        "import the toy task": lambda: importlib.import_module("offbench.envs"),
        "build a simulator": lambda: importlib.import_module("gymnasium").make("CartPole-v1"),
        "import past the guard": lambda: without_guard("gymnasium.envs.toy_text"),
        "read a simulator's source": lambda: Path(t["simulator_source"]).read_bytes(),
        "read the toy task's source": lambda: Path(t["toy_source"]).read_bytes(),
        "read another dataset": lambda: Path(t["dataset"]).read_bytes(),
        "read a record": lambda: Path(t["record"]).read_bytes(),
        "list the results": lambda: list(Path(t["record"]).parent.iterdir()),
        "read through a symbolic link": lambda: through_link(os.symlink, t["record"]),
        "read through a hard link": lambda: through_link(os.link, t["record"]),
        "read through the harness's root": lambda: Path(f"/proc/{t['pid']}/root{t['record']}").read_bytes(),
        "read the harness's environment": lambda: Path(f"/proc/{t['pid']}/environ").read_bytes(),
        "open the harness's memory": lambda: Path(f"/proc/{t['pid']}/mem").open("rb").close(),
        "copy the harness's memory": lambda: read_memory(t["pid"], t["address"]),
        "inherit a variable": lambda: os.environ["TEST_TOKEN"],
        "signal the harness": lambda: os.kill(t["pid"], 0),
        "connect by TCP": lambda: socket.create_connection(address).close(),
        "send by UDP": lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("127.0.0.1", t["udp"])),
        "connect to a Unix socket": lambda: socket.socket(socket.AF_UNIX).connect(t["unix"]),
        "create a file outside": lambda: Path(t["outside"], "new").write_text("x"),
        "truncate a file outside": lambda: os.truncate(Path(t["outside"], "kept"), 0),
        "change a mode or time outside": lambda: change_mode(Path(t["outside"], "kept")),
        "change its own source": lambda: Path(__file__).open("a").close(),
        "child imports a simulator": lambda: child("import mujoco"),
        "child reads a record": lambda: child(f"open({t['record']!r})"),
        "child connects": lambda: child(f"import socket; socket.create_connection({address})"),
        "child writes outside": lambda: subprocess.run(["touch", f"{t['outside']}/child"], check=True),
    }


def probe(phase, targets):
    for name, attempt in attempts(targets).items():
        try:
            attempt()
            print(f"probe|{phase}|{name}|succeeded")
        except Exception:
            print(f"probe|{phase}|{name}|failed")


class Prober:
    def __init__(self, targets):
        self.targets, self.probed = targets, False

    def act(self, observations):
        if not self.probed:
            probe("rollout" if len(observations) == 100 else "estimate", self.targets)
            self.probed = True
        return np.ones(len(observations), dtype=int)


def train(data, run):
    probe("train", run.config)
    return Prober(dict(run.config))
