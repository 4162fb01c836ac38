"""Take this process's rights away, for good and for its children too. Linux only."""

import ctypes
import errno
import os
import socket
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

MIN_LANDLOCK_ABI = 3
"""Linux 6.2. Before it, Landlock let a process truncate any file."""
SIGNAL_SCOPE_ABI = 6

REFUSED_CALLS = [
    *("connect", "bind", "listen"),
    *("ptrace", "process_vm_readv", "process_vm_writev", "pidfd_getfd", "perf_event_open", "bpf"),
    # io_uring makes calls that seccomp does not see.
    *("io_uring_setup", "io_uring_enter", "io_uring_register"),
    # Ways to share memory or leave messages that have no path for Landlock to check.
    *("shmget", "shmat", "shmctl", "msgget", "msgsnd", "msgrcv", "msgctl"),
    *("semget", "semop", "semtimedop", "semctl", "mq_open", "mq_unlink", "add_key", "request_key", "keyctl"),
    *("unshare", "setns", "open_by_handle_at"),
]
# Landlock does not cover a file's mode, owner, times or attributes. These calls do nothing, rather than fail,
# because copying a file makes them. The numbers, the same on every architecture, are newer than libseccomp:
# fchmodat2, setxattrat, removexattrat and file_setattr.
IGNORED_CALLS: list[str | int] = [
    *("chmod", "fchmod", "fchmodat", "chown", "fchown", "lchown", "fchownat"),
    *("utime", "utimes", "futimesat"),
    *("setxattr", "lsetxattr", "fsetxattr", "removexattr", "lremovexattr", "fremovexattr"),
    *(452, 463, 466, 469),
]


@cache
def obstacle() -> str | None:
    """Why this machine cannot seal, if it cannot."""
    if sys.platform != "linux":
        return "only Linux has Landlock"
    import landlockpy

    abi = 0
    with suppress(OSError, landlockpy.LandlockError):
        abi = landlockpy.abi_version()
    if abi < MIN_LANDLOCK_ABI:
        return "the kernel lacks Landlock as of Linux 6.2, or has it switched off"
    try:
        import pyseccomp  # noqa: F401
    except RuntimeError:
        return "libseccomp is not installed"
    return None


def confine(rules: dict[str, list[str]]) -> None:
    """`rules` lists the paths to `list`, to `read` and to `write`."""
    from landlockpy import abi_version

    _restrict_calls(signals=abi_version() < SIGNAL_SCOPE_ABI)
    _restrict_files(rules)
    _drop_capabilities()


def _restrict_files(rules: dict[str, list[str]]) -> None:
    from landlockpy import AccessFS, Ruleset, Scope

    read = AccessFS.READ_FILE | AccessFS.READ_DIR | AccessFS.EXECUTE
    write = ~(AccessFS.MAKE_CHAR | AccessFS.MAKE_BLOCK)
    of_files = read & ~AccessFS.READ_DIR | AccessFS.WRITE_FILE | AccessFS.TRUNCATE | AccessFS.IOCTL_DEV
    # The kernel forgets an unused entry of /proc, and with it the rule. This keeps ours in use.
    os.set_inheritable(os.open("/proc/self", os.O_PATH), True)
    with Ruleset(scoped=Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET) as ruleset:
        for kind, rights in {"list": AccessFS.READ_DIR, "read": read, "write": write}.items():
            for path in rules[kind]:
                with suppress(FileNotFoundError, PermissionError):
                    ruleset.allow_path(path, rights if Path(path).is_dir() else rights & of_files)
        ruleset.restrict()


def _drop_capabilities() -> None:
    """Root keeps only its right to ignore file modes, which Landlock overrules."""
    libc = ctypes.CDLL(None, use_errno=True)
    version_3, dac_override = 0x20080522, 1 << 1
    header, sets = (ctypes.c_uint32 * 2)(version_3, 0), (ctypes.c_uint32 * 6)()
    failed = libc.capget(header, sets)
    kept = sets[1] & dac_override
    if failed or libc.capset(header, (ctypes.c_uint32 * 6)(kept, kept)):
        raise OSError(ctypes.get_errno(), "Cannot drop capabilities")


def _restrict_calls(*, signals: bool) -> None:
    import pyseccomp
    from pyseccomp import EQ, MASKED_EQ, NE, Arg

    rules, refuse = pyseccomp.SyscallFilter(pyseccomp.ALLOW), pyseccomp.ERRNO(errno.EPERM)
    for name in REFUSED_CALLS:
        rules.add_rule(refuse, name)
    for call in IGNORED_CALLS:
        rules.add_rule(pyseccomp.ERRNO(0), call)
    # `touch` takes success in setting a path's time to now as proof that the file exists, and creates none.
    rules.add_rule(refuse, "utimensat", Arg(1, NE, 0), Arg(2, EQ, 0))
    rules.add_rule(pyseccomp.ERRNO(0), "utimensat", Arg(1, EQ, 0), Arg(2, EQ, 0))
    rules.add_rule(pyseccomp.ERRNO(0), "utimensat", Arg(2, NE, 0))
    for name in ("socket", "socketpair"):
        # CUDA creates Unix sockets. A datagram one could send to an address without `connect`.
        rules.add_rule(refuse, name, Arg(0, NE, socket.AF_UNIX))
        for kind in (socket.SOCK_DGRAM, socket.SOCK_RAW):
            rules.add_rule(refuse, name, Arg(1, MASKED_EQ, 0xF, kind))
    rules.add_rule(refuse, "prlimit64", Arg(0, NE, 0))
    if signals:
        for name in ("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo"):
            rules.add_rule(refuse, name, Arg(0, NE, os.getpid()))
        rules.add_rule(refuse, "pidfd_send_signal")
        # F_SETOWN, F_SETOWN_EX, FIOSETOWN and SIOCSPGRP aim SIGIO at a process.
        for name, command in [("fcntl", 8), ("fcntl", 15), ("ioctl", 0x8901), ("ioctl", 0x8902)]:
            rules.add_rule(refuse, name, Arg(1, MASKED_EQ, 0xFFFFFFFF, command))
    rules.load()
