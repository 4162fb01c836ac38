import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import offbench
from entries import add
from support import ROOT, cli, write, write_agent


def test_a_newcomers_way_onto_the_board_and_a_forged_claim():
    assert cli("new", "mine").returncode == cli("check", "submissions/mine").returncode == 0
    assert cli("new", "mine").returncode == cli("new", "../x").returncode == cli("new", "iql").returncode == 2
    write_agent("submissions/mine/agent.py", act="return np.random.randint(2, size=len(observations))")
    offbench.evaluate("submissions/mine", "toy", seeds=3, ope="none", rehearsal=False)
    assert "self-reported" in offbench.leaderboard().partition("## All pages")[0]
    [honest] = offbench.verify("submissions/mine", seeds=3, rehearsal=False)
    assert (honest["holds"], honest["fresh"]) == (True, pytest.approx(25, abs=2))
    assert "| verified" in offbench.leaderboard()

    for path in Path("leaderboard/records").glob("toy/*/*/*.json"):
        record = json.loads(path.read_text())
        record["score"] |= {"return": 100, "normalized": 100, "returns": [100] * 100}
        path.write_text(json.dumps(record))
    assert "| self-reported" in offbench.leaderboard()
    done = cli("verify", "submissions/mine", "--seeds", 3)
    assert (done.returncode, "the claim of 100.0 does not hold" in done.stdout) == (1, True)
    assert "| refuted" in offbench.leaderboard()


def test_check_names_each_fault():
    write_agent("mine/agent.py")
    write("mine/submission.toml", 'tuning = "a bit"\n[task."toy/odd-v0"]\nx = 1')
    description, tuning, task, shape = offbench.check("mine")
    assert "description" in description
    assert "By OPE alone" in tuning
    assert "toy/odd-v0" in task
    assert shape.startswith("With continuous actions")


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_ci_checks_each_changed_submission_and_lets_none_verify_itself():
    def commit():
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
        for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Change"]):
            subprocess.run(git + command, check=True, capture_output=True)

    def check_last_commit():
        commit()
        script, environment = [".ci/check-submissions", "HEAD~"], os.environ | {"VENV": sys.prefix}
        return subprocess.run(script, env=environment, capture_output=True, text=True)

    shutil.copytree(ROOT / ".ci", ".ci", symlinks=True)
    write("submissions/untouched/agent.py", "It is broken.")
    commit()
    offbench.new("sound")
    assert check_last_commit().returncode == 0

    write("submissions/sound/notes.md", "A change")
    write_agent("submissions/unstated/agent.py")
    write("submissions/unstated/submission.toml", 'description = "Mine"\nactions = ["discrete"]')
    done = check_last_commit()
    assert (done.returncode, "tuning statement" in done.stdout + done.stderr) == (1, True)

    write("submissions/sound/notes.md", "Another")
    write("leaderboard/verifications/mine.json", "{}")
    done = check_last_commit()
    assert (done.returncode, "cannot also verify" in done.stderr) == (1, True)


def test_compare():
    add("high", [60, 61, 62]), add("low", [50, 51, 52]), add("wild", [10, 60, 95])
    found = offbench.compare("high", "low", results="results")
    assert (found["answer"], found["probability_of_improvement"]["value"]) == ("yes", 1)
    assert list(found["difference"].values()) == pytest.approx([10, 7.733, 12.267], abs=1e-3)
    assert offbench.compare("low", "high", results="results")["answer"] == "no"
    assert "A tie" in cli("compare", "high", "wild", "--results", "results").stdout
    assert cli("compare", "high", "nobody", "--results", "results").returncode == 2
