"""`offbench datasets`."""

import json
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

from offbench import InputError, datasets, registry
from registry.logs import write_cartpole, write_flat
from support import cli


def test_list_names_every_entry_and_asks_no_host(host):
    listed = json.loads(cli("datasets", "list", "--json").stdout)
    assert [entry["id"] for entry in listed] == list(registry.tasks())
    text = cli("datasets", "list").stdout
    assert [name for name in [*registry.tasks(), *registry.suites()] if name not in text] == []
    assert host.requests == []


def test_show_prints_the_figures_and_writes_the_plot():
    done = cli("datasets", "show", "toy/ood-v0", "--out", "plots")
    for expected in [
        "400 steps in 400 episodes",
        "(48.5%, 51.5%, 0.0%)",
        "400 are cut short",
        "toy_ood-v0.png",
    ]:
        assert expected in done.stdout
    assert imread("plots/toy_ood-v0.png").std() > 0


def test_the_figures_of_a_log_of_three_episodes():
    ends = np.eye(8, dtype=bool)
    path = write_flat(
        Path("log.h5"),
        observations=np.arange(8.0),
        next_observations=np.arange(8.0) + 1,
        actions=np.array([-1, 1, 0.01, 0.02, 0.03, 0.51, 0.52, 0.53]),
        rewards=np.arange(8.0),
        terminals=ends[1],
        timeouts=ends[5],
    )
    data = datasets.show(path, out=None, table=False)["data"]
    assert data["ends"] == {"terminated": 1, "at_the_horizon": 1, "cut_short": 1}
    assert data["returns"] == {"mean": 7.5, "std": 6.5, "min": 1, "median": 7.5, "max": 14}
    assert data["actions"] == {"bins_logged": 4 / 20, "at_bounds": 2 / 8}


def test_a_description_cannot_drive_the_terminal(minari_root, capsys):
    write_cartpole(minari_root / "mine-v0", description="plain \x1b[2J text")
    datasets.show("mine-v0", out=None)
    assert "plain [2J text" in capsys.readouterr().out


def test_pull_takes_suites_and_wrong_calls_exit_with_2():
    assert cli("datasets", "pull", "toy").stdout == "toy/ood-v0: 400 steps, hash b2913205a005\n"
    done = cli("datasets", "show", "toy/odd-v0")
    assert (done.returncode, done.stdout) == (2, "")
    assert "Did you mean toy/ood-v0" in done.stderr


def test_a_plot_that_cannot_be_written():
    Path("taken").touch()
    with pytest.raises(InputError, match="taken"):
        datasets.show("toy/ood-v0", out="taken")
