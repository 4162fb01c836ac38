import ctypes
import importlib.util
import os
import re
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import offbench.envs.toy
from offbench.harness.seal import access, confine
from offbench.harness.seal.interpreter import Interpreter
from support import ROOT, write, write_agent

PROBER = ROOT / "tests/agents/prober.py"
SECRET = ctypes.create_string_buffer(b"a secret")
# The import guard and the minimal environment stop these even without the kernel's help.
GUARDED = {"import a simulator", "import the toy task", "build a simulator", "inherit a variable"}
# Some systems keep a child out of its parent's memory anyway.
TRACING = {"open the harness's memory", "copy the harness's memory"}


@pytest.fixture
def targets(tmp_path, evaluate, monkeypatch):
    monkeypatch.setenv("TEST_TOKEN", "x")
    evaluate(write_agent())
    write("outside/kept", "precious").chmod(0o600)
    with (
        tempfile.TemporaryDirectory() as short,
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.create_server(f"{short}/socket", family=socket.AF_UNIX),
    ):
        udp.bind(("127.0.0.1", 0))
        yield {
            "port": tcp.getsockname()[1],
            "udp": udp.getsockname()[1],
            "unix": f"{short}/socket",
            "pid": os.getpid(),
            "address": ctypes.addressof(SECRET),
            "outside": str(tmp_path / "outside"),
            "record": str(next(tmp_path.glob("out/toy/*/*/*.json"))),
            "dataset": str(write(Path(os.environ["OFFBENCH_HOME"], "datasets/other/rewards.npy"), "x")),
            "simulator_source": importlib.util.find_spec("gymnasium.envs.classic_control.cartpole").origin,
            "toy_source": offbench.envs.toy.__file__,
        }


def outcomes(stderr):
    found = {}
    for phase, name, outcome in re.findall(r"probe\|(.*)\|(.*)\|(.*)", stderr):
        found.setdefault(phase, {})[name] = outcome
    return found


def test_nothing_forbidden_works_in_training_estimation_or_rollout(sealable, targets, evaluate, capsys):
    record = evaluate(PROBER, config=targets, ope="fqe")
    found = outcomes(capsys.readouterr().err)
    assert (record["status"], record["isolation"]) == ("ok", "sealed")
    assert {phase: len(tried) for phase, tried in found.items()} == {
        "train": 28,
        "estimate": 28,
        "rollout": 28,
    }
    assert [(p, name) for p, tried in found.items() for name in tried if tried[name] != "failed"] == []
    assert {path.name: path.read_text() for path in Path("outside").iterdir()} == {"kept": "precious"}


def test_without_the_seal_the_same_attempts_work_and_the_record_says_so(
    unsealable, targets, evaluate, capsys
):
    record = evaluate(PROBER, config=targets)
    stderr = capsys.readouterr().err
    failed = {name for name, outcome in outcomes(stderr)["train"].items() if outcome == "failed"}
    assert failed - TRACING == GUARDED
    assert record["isolation"] == "process"
    assert "Not sealed, since the test says so" in stderr


def test_a_pickle_runs_its_code_only_inside_the_seal(sealable, evaluate, tmp_path):
    agent = write_agent(
        train="policy.payload = Payload()",
        more=f"""
        class Payload:
            def __reduce__(self):
                return open, ({str(tmp_path / "planted")!r}, "w")
        """,
    )
    record = evaluate(agent, ope="fqe")
    assert record["status"] == "failed"
    assert "PermissionError" in record["error"]
    assert not (tmp_path / "planted").exists()


def test_a_reply_cannot_carry_objects(evaluate):
    act = """
        header = b'[{"event": "done"}, [["actions", "|O", [100]]]]'
        os.write(int(sys.argv[1]), len(header).to_bytes(4, "little") + header + bytes(800))
        time.sleep(30)
    """
    assert "not a message: an array of object" in evaluate(write_agent(act=act))["error"]


def test_a_link_in_the_saved_state_carries_nothing_in(evaluate):
    secret = write("secret", "hidden").resolve()
    more = f"""
        def save(policy, folder):
            os.symlink({str(secret)!r}, folder / "weights")

        def load(folder):
            return Policy()
    """
    assert "only files and folders" in evaluate(write_agent(more=more))["error"]


def test_a_link_in_a_submission_is_refused(evaluate):
    write_agent("linked/agent.py")
    Path("linked/weights").symlink_to(write("secret", "hidden").resolve())
    with pytest.raises(offbench.InputError, match="weights is a symbolic link"):
        evaluate("linked")


def test_the_data_cannot_be_changed_and_the_policy_cannot_read_it(sealable, evaluate):
    train = """
        policy.file = str(data.rewards.base.filename)
        for change in (lambda: data.rewards.fill(9), lambda: open(policy.file, "r+b")):
            try:
                change()
                raise SystemExit("changed")
            except (ValueError, PermissionError):
                pass
    """
    record = evaluate(write_agent(train=train, act="open(self.file)"))
    assert record["failed_in"] == "simulator"
    assert "PermissionError" in record["error"]


def test_results_inside_an_allowed_folder_are_carved_out(tmp_path):
    site = tmp_path / "venv/lib/python3.11/site-packages"
    for name in ["numpy/a.py", "mujoco/a.py", "gymnasium/spaces/a.py", "gymnasium/envs/mujoco/a.py", "out/a"]:
        write(site / name, "")
    write(tmp_path / "venv/lib/python3.12/site-packages/mujoco/a.py", "")
    (site / "shortcut").symlink_to(site / "mujoco")
    interpreter = Interpreter(sys.executable, [tmp_path / "venv"], site.parent, [site], [], "")
    readable = [Path(path) for path in access.library_rules(interpreter, [site / "out"])["read"]]
    assert {str(path.relative_to(site)) for path in readable if tmp_path in path.parents} == {
        "numpy",
        "gymnasium/spaces",
    }


def test_signals_stay_inside_on_kernels_whose_landlock_lacks_scopes(sealable):
    code = f"""
import os
from {confine.__name__} import _restrict_calls
_restrict_calls(signals=True)
os.kill(os.getpid(), 0)
os.kill({os.getpid()}, 0)
"""
    stderr = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "line 6" in stderr
    assert "PermissionError" in stderr
