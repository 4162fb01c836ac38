import hashlib
import os
from pathlib import Path

import pytest

from offbench import registry
from offbench.harness import rollout
from offbench.registry import download
from registry.host import Host
from registry.logs import write_d4rl


@pytest.fixture
def host(tmp_path_factory, monkeypatch):
    """Every download, in this process and its children, goes to a server that has the files in `root`."""
    # Imported while HF_HUB_OFFLINE is set, so that it is offline again afterwards.
    from huggingface_hub import constants

    server = Host(tmp_path_factory.mktemp("host"))
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    monkeypatch.setattr(
        constants, "HUGGINGFACE_CO_URL_TEMPLATE", server.url + "/{repo_id}/resolve/{revision}/{filename}"
    )
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path_factory.mktemp("hub")))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(download, "D4RL_HOST", f"{server.url}/first")
    for name, value in {
        "HF_ENDPOINT": server.url,
        "HF_HOME": str(tmp_path_factory.mktemp("hf")),
        "HF_HUB_OFFLINE": "0",
        "HF_HUB_DISABLE_XET": "1",
        "OFFBENCH_D4RL_URL": server.url,
        "no_proxy": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, value)
    yield server
    server.stop()


@pytest.fixture
def minari_root():
    return Path(os.environ["MINARI_DATASETS_PATH"])


@pytest.fixture
def change_entry(monkeypatch):
    def change(name, **fields):
        monkeypatch.setitem(registry.tasks(), name, registry.task(name).model_copy(update=fields))

    return change


@pytest.fixture
def limit_episodes(monkeypatch):
    every = rollout.episode_seeds
    return lambda count: monkeypatch.setattr(rollout, "episode_seeds", lambda *run: every(*run)[:count])


@pytest.fixture
def few_episodes(limit_episodes):
    limit_episodes(3)


@pytest.fixture
def publish_d4rl(host, change_entry):
    """Put a small file on the host, and pin the entry to it instead of the real one."""

    def publish(name="d4rl-v2/hopper-medium", episodes=3):
        task = registry.task(name)
        path = write_d4rl(host.root / task.source.file, task.simulator.make(task.horizon), episodes)
        pin = {"bytes": path.stat().st_size, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
        change_entry(name, source=task.source.model_copy(update=pin))
        return path

    return publish
