import os
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import offbench
from offbench import InputError, registry
from offbench.registry import download
from registry.logs import write_cartpole
from support import COMMAND, cli

HOPPER, CARTPOLE = "d4rl-v2/hopper-medium", "lab/cartpole/random-v0"


def downloaded():
    folder = Path(os.environ["OFFBENCH_HOME"], "downloads")
    return sorted(path.name for path in folder.iterdir() if path.suffix != ".lock")


def test_a_d4rl_file_is_fetched_once_with_progress(publish_d4rl, host, capsys):
    publish_d4rl()
    first = offbench.load(HOPPER)
    assert f"Downloading {HOPPER}" in capsys.readouterr().err
    host.refusal = 403
    assert offbench.load(HOPPER).fingerprint() == first.fingerprint()
    assert host.requests == ["/hopper_medium-v2.hdf5"]


@pytest.mark.parametrize("resumes", [True, False])
def test_a_broken_download_goes_on_where_the_host_allows(resumes, publish_d4rl, host):
    path = publish_d4rl()
    host.resumes, host.on_half_sent = resumes, lambda: False
    with pytest.raises(InputError, match=r"closed after(.|\n)*Try again"):
        offbench.load(HOPPER)
    assert path.name not in downloaded()
    host.on_half_sent = lambda: True
    offbench.load(HOPPER)
    assert host.downloads == [(path.name, 0), (path.name, path.stat().st_size // 2 if resumes else 0)]
    assert downloaded() == [path.name]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda b: b[:-1] + bytes([b[-1] ^ 1]), "SHA-256"),
        (lambda b: b[:100], "100 bytes"),
        (lambda b: b + b, "bytes"),
    ],
)
def test_a_file_that_is_not_the_published_one_is_not_kept(damage, message, publish_d4rl):
    path = publish_d4rl()
    good = path.read_bytes()
    path.write_bytes(damage(good))
    with pytest.raises(InputError, match=message):
        offbench.load(HOPPER)
    assert downloaded() == []
    path.write_bytes(good)
    assert offbench.load(HOPPER).terminations.sum() == 3


def test_the_mirror_stands_in_for_the_first_host(publish_d4rl, host, monkeypatch):
    path = publish_d4rl()
    (host.root / "D4RL").mkdir()
    path.rename(host.root / "D4RL" / path.name)
    monkeypatch.delenv("OFFBENCH_D4RL_URL")
    assert all(url.startswith(host.url) for url in download.d4rl_urls(path.name))
    offbench.load(HOPPER)
    assert host.requests == [f"/first/{path.name}", f"/datasets/imone/D4RL/resolve/main/{path.name}"]


def test_offline_there_is_no_host_to_ask():
    assert download.d4rl_urls("hopper_medium-v2.hdf5") == []
    with pytest.raises(InputError, match=r"HF_HUB_OFFLINE is set(.|\n)*put a copy"):
        offbench.load(HOPPER)


def test_a_copy_of_d4rls_own_is_used_and_checked(publish_d4rl, host, monkeypatch):
    path = publish_d4rl()
    monkeypatch.setenv("D4RL_DATASET_DIR", str(host.root))
    offbench.load(HOPPER)
    path.write_bytes(path.read_bytes()[::-1])
    with pytest.raises(InputError, match=f"SHA-256.*{path}. Remove it"):
        offbench.load(HOPPER)
    assert host.requests == []


def test_a_silent_host_is_given_up(publish_d4rl, host, monkeypatch):
    publish_d4rl()
    monkeypatch.setattr(download, "SILENCE_SECONDS", 0.1)
    host.on_half_sent = lambda: time.sleep(2)
    with pytest.raises(InputError, match="timed out"):
        offbench.load(HOPPER)


@pytest.mark.parametrize("fault", ["forbidden", "dead"])
@pytest.mark.parametrize("task", [HOPPER, "D4RL/pen/human-v2"])
def test_without_a_host_cached_data_loads_and_other_data_says_where_a_copy_goes(
    task, fault, host, minari_root
):
    write_cartpole(host.root / CARTPOLE)
    steps = len(offbench.load(CARTPOLE))
    host.refusal = 403
    if fault == "dead":
        host.stop()
    assert len(offbench.load(CARTPOLE)) == steps
    with pytest.raises(InputError, match="put a copy") as raised:
        offbench.load(task)
    place = registry.task(HOPPER).source.path() if task == HOPPER else minari_root / task
    assert str(place) in str(raised.value)
    assert len(str(raised.value).splitlines()) <= 3


def test_a_minari_file_that_arrives_damaged_is_not_kept(host, minari_root):
    path = write_cartpole(host.root / CARTPOLE) / "data" / "main_data.hdf5"
    good = path.read_bytes()
    path.write_bytes(good[: len(good) // 2])
    with pytest.raises(InputError, match=r"damaged(.|\n)*Try again"):
        offbench.load(CARTPOLE)
    assert not (minari_root / CARTPOLE).exists()
    path.write_bytes(good)
    assert offbench.load(CARTPOLE).terminations.sum() == 3


def test_the_remains_of_a_dataset_are_named_and_left_alone(host, minari_root):
    remains = write_cartpole(minari_root / CARTPOLE) / "data"
    (remains / "metadata.json").unlink()
    with pytest.raises(InputError, match=f"{remains.parent} has no data/metadata.json. Remove it"):
        offbench.load(CARTPOLE)
    assert (host.requests, [path.name for path in remains.iterdir()]) == ([], ["main_data.hdf5"])


def test_a_name_that_the_host_lacks(host, minari_root):
    write_cartpole(host.root / CARTPOLE)
    with pytest.raises(InputError, match="no dataset of that name"):
        offbench.load("lab/other/thing-v0")
    assert [path for path in minari_root.rglob("*") if path.is_file() and path.suffix != ".lock"] == []


def test_a_killed_download_leaves_nothing_that_passes_for_the_dataset(host, minari_root):
    write_cartpole(host.root / CARTPOLE)
    half_sent, killed = threading.Event(), threading.Event()
    host.on_half_sent = lambda: half_sent.set() or killed.wait(60)
    with subprocess.Popen([*COMMAND, "datasets", "pull", CARTPOLE], stderr=subprocess.DEVNULL) as command:
        assert half_sent.wait(60)
        command.kill()
    killed.set()
    host.refusal = 403
    with pytest.raises(InputError, match="Could not download"):
        offbench.load(CARTPOLE)
    assert not (minari_root / CARTPOLE).exists()
    host.refusal = None
    assert offbench.load(CARTPOLE).terminations.sum() == 3


def test_two_commands_at_once_download_once(host):
    write_cartpole(host.root / CARTPOLE)
    host.on_half_sent = lambda: time.sleep(0.5) or True
    with ThreadPoolExecutor() as pool:
        one, other = pool.map(lambda _: cli("datasets", "pull", CARTPOLE), range(2))
    assert (one.returncode, other.returncode) == (0, 0), one.stderr + other.stderr
    assert one.stdout == other.stdout
    assert host.downloads.count(("main_data.hdf5", 0)) == 1


def test_two_d4rl_downloads_at_once_are_one(publish_d4rl, host):
    publish_d4rl()
    task = registry.task(HOPPER)
    host.on_half_sent = lambda: time.sleep(0.2) or True
    with ThreadPoolExecutor() as pool:
        [path], [same] = pool.map(task.source.files, [task, task])
    task.source.check(path)
    assert (path, len(host.downloads)) == (same, 1)
