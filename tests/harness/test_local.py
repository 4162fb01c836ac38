"""What runs in the user's own process: `load_policy` and `train`."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import offbench
from offbench.record import Record
from support import ROOT, cli, write, write_agent

STATES = np.arange(5)
STORED = ROOT / "tests/stored"


def test_policies_with_the_same_module_names_load_side_by_side(evaluate, monkeypatch):
    records = []
    for action in (0, 2):
        write(f"a{action}/choice.py", f"ACTION = {action}")
        write_agent(
            f"a{action}/agent.py", more="import choice", act="return [choice.ACTION] * len(observations)"
        )
        evaluate(f"a{action}")
        records += Path("out").glob(f"toy/*/a{action}/*.json")
        shutil.rmtree(f"a{action}")
    monkeypatch.setitem(sys.modules, "agent", users_own := object())
    policies = [offbench.load_policy(record) for record in records]
    assert [policy.act(STATES) for policy in policies] == [[0] * 5, [2] * 5]
    assert sys.modules["agent"] is users_own


def test_a_policy_can_be_moved_but_not_changed(evaluate):
    moved = Path(shutil.move(Path("out", evaluate(write_agent())["policy"]), "deployed"))
    for _ in range(2):
        assert offbench.load_policy(moved).act(STATES).tolist() == [1] * 5
    write(moved / "agent/agent.py", "")
    with pytest.raises(offbench.InputError, match="has changed since it was frozen"):
        offbench.load_policy(moved)
    with pytest.raises(offbench.InputError, match="not a frozen policy"):
        offbench.load_policy("nowhere")


def test_a_stored_record_and_policy_of_format_1_open():
    assert Record.read(STORED / "record-1.json").score.normalized == 100
    assert offbench.load_policy(STORED / "policy-1").act(STATES).tolist() == [1] * 5
    assert "policy-1" not in sys.modules["offbench_baselines"].__path__[0]


def test_train_stops_at_a_breakpoint_and_writes_no_record():
    agent = write_agent(train="breakpoint()\nrun.log(run.steps, loss=0.25)")
    done = cli("train", agent, "--task", "toy/ood-v0", input="p int(data.rewards.sum())\nc\n")
    assert (done.returncode, "(Pdb) 206" in done.stdout, "loss 0.25" in done.stderr) == (0, True, True)
    assert not Path("leaderboard").exists()


def test_train_opens_the_debugger_where_the_agent_raised():
    done = cli(
        "train", write_agent(train="x = 41; 1 / 0"), "--task", "toy/ood-v0", "--pdb", input="p x + 1\nq\n"
    )
    assert (done.returncode, "(Pdb) 42" in done.stdout) == (1, True)


def test_train_sees_an_edit_and_checks_the_actions():
    assert offbench.train(write_agent(), "toy/ood-v0").act(STATES).tolist() == [1] * 5
    with pytest.raises(offbench.errors.ContractError, match="shape"):
        offbench.train(write_agent(act="return np.ones(2)"), "toy/ood-v0")
