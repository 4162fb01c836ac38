"""All that a worker is given: the paths that it may use, and its environment variables."""

import os
from collections.abc import Iterable
from pathlib import Path

from offbench.harness.seal.interpreter import Interpreter
from offbench.worker.guard import GYM_PACKAGES, GYM_SIMULATORS, SIMULATORS

SYSTEM_PREFIXES = [Path("/"), Path("/usr"), Path("/usr/local")]
PREFIX_PARTS = ["bin", "include", "lib", "lib32", "lib64", "libexec", "pyvenv.cfg", "*-linux-gnu", "cuda*"]
SYSTEM_FILES = [
    *(f"/etc/{name}" for name in ["ld.so.cache", "localtime", "passwd", "group", "nsswitch.conf"]),
    *(f"/proc/{name}" for name in ["self", "cpuinfo", "meminfo", "stat", "sys/vm", "filesystems"]),
    *(f"/sys/{name}" for name in ["bus", "class", "devices", "fs/cgroup", "kernel/mm", "module"]),
    *("/usr/share/zoneinfo", "/dev/zero", "/dev/random", "/dev/urandom"),
]
GPU_FILES = ["/proc/driver/nvidia", "/proc/devices", "/proc/modules"]

PASSED_VARIABLES = (
    *("PATH", "LANG", "TZ", "LD_LIBRARY_PATH", "CC", "CXX", "CUDA_HOME", "CUDA_VISIBLE_DEVICES"),
    *("CUDA_DEVICE_ORDER", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"),
)
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMEXPR_NUM_THREADS")
MALLOC = {"mxfast": 0, "tcache_count": 256, "mmap_threshold": 2**25, "trim_threshold": 2**27}
"""An update frees all that it allocates. By default glibc would merge and unmap that memory each time."""


def _simulators(site: Path) -> list[Path]:
    packages = [path for name in SIMULATORS for path in [site / name, *site.glob(f"{name}.*")]]
    built_in = [site / package / "envs" / name for package in GYM_PACKAGES for name in GYM_SIMULATORS]
    # The worker has its own copy of the parts of offbench that it may use.
    return [*packages, *built_in, site / "offbench", site / "offbench_baselines"]


def library_rules(interpreter: Interpreter, private: Iterable[Path]) -> dict[str, list[str]]:
    """The interpreter, its packages and the compiler, without simulators or anything under `private`."""
    prefixes = {*SYSTEM_PREFIXES, *interpreter.prefixes}
    roots = {path.resolve() for prefix in prefixes for part in PREFIX_PARTS for path in prefix.glob(part)}
    denied = {path.resolve() for path in private}
    for root in roots:
        # Other interpreters' packages, which may include simulators.
        others = {path.resolve() for path in root.glob("python*/*-packages")} - set(interpreter.sites)
        denied |= {*others, *root.glob("libmujoco*")}
    denied |= {path for site in interpreter.sites for path in _simulators(site)}
    denied = {path for path in denied if os.path.lexists(path)}
    holders = {parent for path in denied for parent in path.parents}
    rules: dict[str, list[str]] = {"list": [], "read": list(SYSTEM_FILES), "write": [os.devnull]}

    def allow(path: Path) -> None:
        # Landlock can only allow, so a folder that holds something denied is allowed entry by entry.
        if path in holders:
            rules["list"].append(str(path))
            for entry in path.iterdir():
                if not entry.is_symlink():
                    allow(entry)
        elif path not in denied:
            rules["read"].append(str(path))

    for root in {*roots, Path(interpreter.executable).resolve(), interpreter.stdlib, *interpreter.sites}:
        allow(root)
    return rules


def gpu_rules() -> dict[str, list[str]]:
    devices = [str(path) for pattern in ["nvidia*", "dxg"] for path in Path("/dev").glob(pattern)]
    # The driver names its threads through /proc/self, and gives up if it cannot.
    return {"list": [], "read": GPU_FILES, "write": [*devices, "/proc/self"]}


def environment(
    interpreter: Interpreter, library: Path, scratch: Path, compile_cache: Path, threads: int, gpu: bool
) -> dict[str, str]:
    return {
        **{name: os.environ[name] for name in PASSED_VARIABLES if name in os.environ},
        **dict.fromkeys(THREAD_VARIABLES, str(threads)),
        **({} if gpu else {"CUDA_VISIBLE_DEVICES": ""}),
        "HOME": str(scratch),
        "TMPDIR": str(scratch),
        "PYTHONPATH": os.pathsep.join([str(library), *interpreter.extra_path]),
        "PYTHONUSERBASE": interpreter.user_base,
        "PYTHONHASHSEED": "0",
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONSAFEPATH": "1",
        "PYTHONUNBUFFERED": "1",
        "PYTHONUTF8": "1",
        "TORCHINDUCTOR_CACHE_DIR": str(compile_cache),
        "TRITON_CACHE_DIR": str(compile_cache / "triton"),
        "CUBLAS_WORKSPACE_CONFIG": ":4096:8",
        # Pools of processes need /dev/shm, which every process on the machine shares.
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
        "JOBLIB_MULTIPROCESSING": "0",
        # Threads that spin for long starve each other as soon as another program wants a core.
        "GOMP_SPINCOUNT": "10000",
        "GLIBC_TUNABLES": ":".join(f"glibc.malloc.{name}={value}" for name, value in MALLOC.items()),
    }
