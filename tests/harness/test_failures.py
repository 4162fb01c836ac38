import os
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest

import offbench
from support import COMMAND, cli, write, write_agent

SPAWN_DAEMON = """
    import subprocess
    subprocess.Popen(["setsid", "-f", "sleep", "300"])
    print("spawned")
"""


def survivors():
    """Processes that were started under this test's cache folder."""
    found = []
    for process in psutil.process_iter(["cwd", "cmdline"]):
        if (process.info["cwd"] or "").startswith(os.environ["OFFBENCH_HOME"] + "/"):
            found.append(process.info["cmdline"])
    return found


@pytest.mark.parametrize(
    ("agent", "options", "expected"),
    [
        ({"train": "1 / 0"}, {}, ['File "mine.py", line 10, in train', "1 / 0", "ZeroDivisionError"]),
        ({"train": "def ("}, {}, ['File "mine.py", line 10', "SyntaxError"]),
        ({"train": "sys.exit(0)"}, {}, ['"mine.py", line 10', "called exit()"]),
        ({"train": "os._exit(3)"}, {}, ["exited with status 3"]),
        ({"train": "import ctypes; ctypes.string_at(0)"}, {}, ['"mine.py", line 10', "Segmentation fault"]),
        (
            {"train": "while True: pass"},
            {"timeout": 3},
            ['"mine.py", line 10', "train() passed its time limit"],
        ),
        ({"act": "time.sleep(99)"}, {"timeout": 3}, ['"mine.py", line 6', "act() passed its time limit"]),
        (
            {"train": "held = np.ones(2**26); time.sleep(99)"},
            {"memory": 0.25},
            ['"mine.py", line 10', "ran out of memory"],
        ),
        ({"train": "run.log(601)"}, {}, ["logged update 601", "budget is 600"]),
        ({"train": "import mujoco"}, {}, ["mujoco is sealed off"]),
        ({"train": "import helper"}, {}, ["No module named 'helper'", "make it a folder"]),
        ({"train": "import multiprocessing; multiprocessing.Pool(2)"}, {}, ["use threads"]),
        ({"train": "return None"}, {}, ["must return a policy", "not None"]),
        ({"train": "import threading; policy.lock = threading.Lock()"}, {}, ["cannot be frozen", "lock"]),
        ({"more": "del train"}, {}, ["no function train"]),
        ({"act": "raise KeyError('oops')"}, {}, ['"mine.py", line 6, in act', "KeyError: 'oops'"]),
        ({"act": "return np.full(len(observations), np.nan)"}, {}, ["NaN"]),
        ({"act": "return np.ones((len(observations), 1))"}, {}, ["shape (100, 1)", "must be (100,)"]),
        ({"act": "return 1"}, {}, ["shape ()"]),
        ({"act": "return None"}, {}, ["array of numbers, not None"]),
        ({"act": "return np.full(len(observations), 3)"}, {}, ["3, which is not an action"]),
        ({"act": "return np.full(len(observations), 0.5)"}, {}, ["0.5, which is not an action"]),
    ],
    ids=lambda value: next(iter(value.values()), "") if isinstance(value, dict) else "",
)
def test_a_fault_gives_a_failed_record_that_names_it(agent, options, expected, evaluate, sealable, capsys):
    record = evaluate(write_agent(**agent), **options)
    assert (record["status"], record["score"]) == ("failed", None)
    assert [part for part in expected if part not in record["error"]] == []
    assert "offbench/worker" not in record["error"]
    assert len(record["error"].splitlines()) < 30
    assert record["error"] in capsys.readouterr().err
    assert len(list(Path("out").rglob("*.json"))) == 1
    assert survivors() == []


def test_a_wrong_shape_shows_before_the_long_training(evaluate):
    agent = write_agent(train="time.sleep(3600 * (run.steps == 600))", act="return np.ones(3)")
    record = evaluate(agent, rehearsal=True, timeout=30)
    assert record["failed_in"] == "rehearsal"
    assert "shape (3,)" in record["error"]


def test_a_policy_that_needs_some_training_to_act_passes_the_rehearsal(evaluate):
    agent = write_agent(
        train="for epoch in range(run.steps // 50): policy.action = 1",
        act="return np.full(len(observations), self.action)",
    )
    assert evaluate(agent, rehearsal=True)["status"] == "ok"


def test_a_failure_before_the_simulator_is_retried_and_one_in_it_is_final(evaluate, capsys):
    slow = write_agent(train="time.sleep(3)")
    assert evaluate(slow, timeout=2)["status"] == "failed"
    assert (evaluate(slow)["status"], len(list(Path("out").rglob("*.json")))) == ("ok", 1)

    broken = write_agent("broken.py", act="print('acting'); 1 / 0")
    assert evaluate(broken) == evaluate(broken)
    assert capsys.readouterr().err.count("acting\n") == 1


def test_a_daemon_does_not_outlive_a_finished_run(evaluate):
    assert evaluate(write_agent(train=SPAWN_DAEMON))["status"] == "ok"
    assert survivors() == []


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_stopping_the_command_leaves_no_process_and_no_record(stop):
    agent = write_agent(train=SPAWN_DAEMON + "    time.sleep(300)")
    command = [*COMMAND, "evaluate", agent, "--task", "toy", "--seeds", "3", "--no-rehearsal", "--out", "out"]

    def default_interrupt():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=default_interrupt
    ) as harness:
        assert "spawned\n" in harness.stderr
        assert survivors()
        harness.send_signal(stop)
        assert "Traceback" not in harness.stderr.read()
    jobs, deadline = Path(os.environ["OFFBENCH_HOME"], "jobs"), time.monotonic() + 20
    while stop != signal.SIGINT and (survivors() or any(jobs.iterdir())) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert harness.returncode == (130 if stop == signal.SIGINT else -stop)
    assert survivors() == []
    assert [*jobs.iterdir(), *Path("out").rglob("*.json")] == []


def test_exit_status_tells_a_failed_run_from_a_wrong_call():
    failed = cli("evaluate", write_agent(train="1 / 0"), "--task", "toy", "--no-rehearsal")
    wrong = cli("evaluate", "iql", "--task", "toy", "--set", "expectile")
    assert (failed.returncode, wrong.returncode) == (1, 2)
    assert wrong.stderr == "Error: --set takes KEY=VALUE, not 'expectile'.\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"agent": "iqll"}, "no agent 'iqll'.*iql"),
        ({"agent": "."}, "has no agent.py"),
        ({"agent": print}, "%%writefile"),
        ({"task": "toy/ood"}, "Did you mean toy/ood-v0"),
        ({"task": []}, "at least one task"),
        ({"seeds": 0}, "seeds must be a whole number from 1"),
        ({"steps": 1.5}, "steps must be a whole number"),
        ({"track": "slow"}, "quick or full"),
        ({"ope": "fqe,magic"}, "no estimator 'magic'"),
        ({"device": "tpu"}, "auto, cpu, cuda"),
        ({"device": "cuda:99"}, "no device cuda:99"),
        ({"python": "nowhere/python"}, "no Python interpreter"),
        ({"python": "false"}, "does not run as a Python"),
        ({"timeout": float("nan")}, "timeout must be a number above zero"),
        ({"out": "/dev/null/x"}, "Cannot create the folder"),
        ({"config": {"lr": float("inf")}}, "finite numbers"),
        ({"config": {"expectle": 0.9}}, "no setting 'expectle'. Did you mean expectile"),
        ({"config": {"expectile": "high"}}, "expectile takes float, not 'high'"),
        ({"config": {"expectile": 7}}, "between 0 and 1"),
    ],
)
def test_a_wrong_call_is_named_and_makes_no_record(arguments, message):
    with pytest.raises(offbench.InputError, match=message):
        offbench.evaluate(**{"agent": "iql", "task": "toy"} | arguments)
    assert list(Path().rglob("*.json")) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [("autors = []", "autors"), ("[config", "cannot be read as TOML"), ("[track.fast]", "no track 'fast'")],
)
def test_a_faulty_submission_file_is_named(text, message, evaluate):
    write_agent("mine/agent.py")
    write("mine/submission.toml", text)
    with pytest.raises(offbench.InputError, match=message):
        evaluate("mine")


def test_an_oversized_submission_is_refused(evaluate):
    write_agent("mine/agent.py")
    with Path("mine/weights.pt").open("wb") as file:
        file.truncate(2**40)
    with pytest.raises(offbench.InputError, match=r"too large at weights\.pt"):
        evaluate("mine")
