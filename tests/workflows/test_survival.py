import json
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest

from offbench.errors import Interrupted
from offbench.harness import frozen, rollout
from offbench.record import Record
from support import COMMAND, cli, write, write_agent

ENGINE_AGENT = """
    from offbench.engine import phase
    from offbench_baselines.cql import Config, train

    phase.CHECKPOINT_SECONDS = 0
"""


def outcomes(folder):
    records = [json.loads(path.read_text()) for path in Path(folder).rglob("*attempt*.json")]
    return {
        r["key"]: (r["status"], r["hashes"]["policy"], r["score"], r["ope"], r["selection"]) for r in records
    }


@pytest.mark.parametrize("kills", [4, pytest.param(50, marks=pytest.mark.slow)])
def test_a_sweep_that_is_killed_at_random_moments_ends_as_an_unbroken_one(kills):
    def command(out):
        sweep = ["--sweep", "lr=0.01,0.02", "--set", "hidden=[8]", "--steps", "1200", "--no-rehearsal"]
        return ["evaluate", write("mine.py", ENGINE_AGENT), "--task", "toy", *sweep, "--out", out]

    began = time.monotonic()
    assert cli(*command("unbroken")).returncode == 0
    longest, moments, sweeps = time.monotonic() - began, random.Random(0), 0
    while kills:
        sweeps += 1
        while True:
            # Each sweep is killed again and again, until a start gets through to the end.
            with subprocess.Popen([*COMMAND, *command(f"out{sweeps}")], start_new_session=True) as running:
                try:
                    assert running.wait(moments.uniform(0, 0.6 * longest) if kills else None) == 0
                    break
                except subprocess.TimeoutExpired:
                    os.killpg(running.pid, moments.choice([signal.SIGKILL, signal.SIGINT, signal.SIGTERM]))
                    kills -= 1
            assert all(
                Record.read(path).status == "ok" for path in Path(f"out{sweeps}").rglob("*attempt*.json")
            )
        assert outcomes(f"out{sweeps}") == outcomes("unbroken")


def test_a_full_disk_makes_no_record_and_loses_no_checkpoint(evaluate):
    train = """
        if not (note := run.checkpoint_dir / "note").exists():
            note.write_text("halfway")
            raise OSError(28, "No space left on device")
    """
    with pytest.raises(Interrupted, match="The disk is full"):
        evaluate(write_agent(train=train))
    assert not outcomes("out")
    assert evaluate(write_agent(train=train))["status"] == "ok"


def test_a_worker_that_is_killed_keeps_its_checkpoint(evaluate):
    train = "if not (note := run.checkpoint_dir / 'note').exists(): note.touch(); os.kill(os.getpid(), 9)"
    assert [evaluate(write_agent(train=train))["status"] for _ in range(2)] == ["failed", "ok"]


def test_a_crash_while_freezing_does_not_train_again(evaluate, monkeypatch, capsys):
    agent = write_agent(train="print('really training')")
    with monkeypatch.context() as patch:
        patch.setattr(frozen, "_hash", lambda *arguments: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            evaluate(agent)
    assert evaluate(agent)["status"] == "ok"
    assert capsys.readouterr().err.count("really training") == 1


def test_a_crash_in_the_simulator_buys_no_second_look(evaluate, monkeypatch, capsys):
    # Its draws are beyond any seed, and it would tell what it sees.
    agent = write_agent(
        act="print('peek'); return np.random.default_rng().integers(2, size=len(observations))"
    )
    scores, roll_out = [], rollout.roll_out

    def crash_at_the_end(*arguments):
        scores.append(roll_out(*arguments).returns)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(rollout, "roll_out", crash_at_the_end)
        with pytest.raises(KeyboardInterrupt):
            evaluate(agent)
    assert "peek" not in capsys.readouterr().err
    assert [evaluate(agent)["score"]["returns"]] == scores
