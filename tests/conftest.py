import os
import shutil
from pathlib import Path

# Tests run side by side, a core each.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest
from hypothesis import settings

import offbench
from offbench.harness.seal import confine

settings.register_profile("quick", max_examples=50, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

REAL_DATA = Path(os.environ.get("OFFBENCH_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")


@pytest.fixture(autouse=True)
def private_folders(tmp_path, tmp_path_factory, monkeypatch):
    """No test touches the user's cache or datasets, or reaches a real host."""
    monkeypatch.setenv("OFFBENCH_HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path_factory.mktemp("minari")))
    monkeypatch.setenv("D4RL_DATASET_DIR", str(tmp_path / "no-d4rl"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    for mirror in ("OFFBENCH_D4RL_URL", "MINARI_REMOTE"):
        monkeypatch.delenv(mirror, raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def real_data():
    if not REAL_DATA.is_dir():
        pytest.skip("needs the real datasets; OFFBENCH_TEST_DATA says where they are")
    return REAL_DATA


@pytest.fixture
def door(real_data, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(real_data / "minari"))
    return "D4RL/door/human-v2"


@pytest.fixture
def sealable():
    if reason := confine.obstacle():
        pytest.skip(f"needs the seal, and {reason}")


@pytest.fixture
def unsealable(monkeypatch):
    monkeypatch.setattr(confine, "obstacle", lambda: "the test says so")


@pytest.fixture
def compiler():
    if not shutil.which("g++"):
        pytest.skip("needs a C++ compiler")


@pytest.fixture
def evaluate():
    """One seed on the toy task, with no rehearsal or estimate unless asked for. Gives the record."""

    def run(agent, task="toy/ood-v0", **options):
        defaults = {"out": "out", "ope": "none", "rehearsal": False, "table": False, "device": "cpu"}
        [record] = offbench.evaluate(agent, task, **defaults | options)
        return record

    return run
