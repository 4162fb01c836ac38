"""Tasks without an entry, and what the leaderboard does with the hashes of data."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import offbench
from offbench import InputError, registry
from offbench.board.records import read_records
from registry.logs import edit_metadata, still_agent, write_cartpole, write_flat
from support import cli, write, write_agent

pytestmark = pytest.mark.usefixtures("few_episodes")

NAME = "lab/cartpole/random-v0"


def write_log(path, reward=1.0):
    """Two states that alternate. Action 0 pays, and episodes have two steps."""
    rows = np.arange(8)
    actions = rows // 2 % 2
    return write_flat(
        Path(path),
        observations=rows % 2,
        actions=actions,
        rewards=reward * (actions == 0),
        terminals=rows % 2,
    )


def test_any_minari_dataset_is_scored_and_not_ranked(host, evaluate):
    write_cartpole(host.root / NAME, ref_min_score=0, ref_max_score=500)
    record = evaluate(still_agent(), NAME)
    assert (record["task"], record["task_kind"]) == (NAME, "unlisted")
    assert 8 <= record["score"]["return"] <= 11
    assert record["score"]["normalized"] == pytest.approx(record["score"]["return"] / 5)
    page = offbench.leaderboard("out", "board")
    assert "the task is not in the registry" in page
    assert "| Rank" not in re.sub(" +", " ", page.partition("## All pages")[0])


def test_a_minari_id_that_resembles_an_entry_is_still_fetched(host):
    write_cartpole(host.root / "mujoco/pusher/medium-v0")
    assert registry.task("mujoco/pusher/medium-v0").simulator.id == "CartPole-v1"


def test_a_minari_dataset_by_its_folder_without_a_spec(tmp_path):
    folder = write_cartpole(tmp_path / "some where", env_spec=None, ref_min_score=1, ref_max_score=1)
    task, data = registry.task(folder), offbench.load(folder)
    assert (task.simulator, task.reference) == (None, None)
    assert task.horizon == data.horizon == np.diff(data.episode_starts, append=len(data)).max()


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ({"entry_point": "planted:Env"}, "not what Gymnasium has"),
        ({"id": "Planted-v0", "entry_point": "planted:Env"}, "no environment 'Planted-v0'"),
        ({"id": "planted:CartPole-v1"}, "no environment"),
        (
            {"additional_wrappers": [{"name": "Env", "entry_point": "planted:Env", "kwargs": {}}]},
            "wrapper 'Env'",
        ),
    ],
)
def test_code_that_metadata_names_is_never_run(spec, reason, minari_root, evaluate, monkeypatch, capsys):
    monkeypatch.syspath_prepend(write("code/planted.py", f"open({str(Path('ran').resolve())!r}, 'w')").parent)
    edit_metadata(write_cartpole(minari_root / NAME), spec=spec)
    record = evaluate(still_agent(), NAME)
    assert (record["status"], record["score"]) == ("ok", None)
    assert not Path("ran").exists()
    printed = capsys.readouterr().err
    assert printed.index(reason) < printed.index("training")


def test_a_simulator_that_cannot_be_built_is_reported_before_training(minari_root, evaluate):
    edit_metadata(write_cartpole(minari_root / NAME), spec={"kwargs": {"no_such_option": 1}})
    with pytest.raises(InputError, match=r"Cannot build the simulator.*no_such_option"):
        evaluate(write_agent(train="raise RuntimeError"), NAME)


def test_a_run_without_a_simulator_does_not_stand_for_one_with(minari_root, evaluate):
    folder = write_cartpole(minari_root / NAME)
    edit_metadata(folder, spec={"id": "Later-v0"})
    assert evaluate(still_agent(), NAME)["score"] is None
    watching = {"name": "RecordEpisodeStatistics", "entry_point": "anything:Else", "kwargs": {}}
    edit_metadata(folder, spec={"id": "CartPole-v1", "additional_wrappers": [watching]})
    assert evaluate(still_agent(), NAME)["score"]["episodes"] == 3


def test_a_flat_file_gets_an_estimate_and_no_score():
    done = cli("evaluate", still_agent(), "--task", write_log("log.h5"), "--out", "out", "--no-rehearsal")
    assert done.returncode == 0, done.stderr
    assert "failed" not in done.stdout
    [record] = read_records(Path("out"))
    assert (record.status, record.score) == ("ok", None)
    assert (record.ope["fqe"].value, record.held_out) == (pytest.approx(1.99), False)
    assert "1.99" in offbench.leaderboard("out", "board")


def test_no_path_escapes_the_results_or_loses_a_record(tmp_path):
    names = ["a/log.h5", "b/log.h5", ".hidden/.log.h5", "a/../[x](y) <b>|\n.h5", "é" * 120 + ".h5"]
    paths = [write_log(name) for name in names]
    records = offbench.evaluate(
        still_agent(), paths, out="deep/out", ope="none", rehearsal=False, table=False
    )
    assert len({record["task"] for record in records}) == len(read_records(Path("deep/out"))) == len(names)
    assert all(re.fullmatch(r"file/\w[\w-]*", record["task"]) for record in records)
    assert {path.relative_to(tmp_path).parts[:3] for path in tmp_path.rglob("*.json")} == {
        ("deep", "out", "file")
    }
    assert str(tmp_path) not in json.dumps(records)


def test_each_version_of_a_users_log_has_its_own_table(evaluate):
    hashes = [evaluate(still_agent(), write_log("log.h5", reward))["hashes"]["data"] for reward in (1, 2)]
    page = offbench.leaderboard("out", "board")
    assert sorted(re.findall(r"## file/.*, data (\w+),", page)) == sorted(value[:12] for value in hashes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"hashes": {"data": "0" * 64}}, "differ in their data's hash"),
        ({"reference": [0, 100]}, "differ in their reference returns"),
        ({"score": None}, "not a valid record"),
    ],
)
def test_the_leaderboard_refuses_records_that_do_not_compare(changes, message, evaluate):
    record = evaluate(write_agent())
    other = record | changes | {"agent": "other", "key": "other"}
    write("out/other.json", json.dumps(other | {"hashes": record["hashes"] | changes.get("hashes", {})}))
    with pytest.raises(InputError, match=message):
        offbench.leaderboard("out", "board")


def test_a_changed_entry_cannot_pass_for_the_registrys():
    changed = registry.task("toy/ood-v0").model_copy(update={"horizon": 5})
    with pytest.raises(InputError, match="needs a new id"):
        registry.task(changed)
    assert registry.task(changed.model_copy(update={"id": "mine/short-v0"})).kind == "unlisted"
