"""Agents as people write them work in the seal untouched."""

import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

import offbench
from support import TOY_DISCOUNTED, write, write_agent

AGENTS = {
    "torch": """
        import torch

        def train(data, run):
            net = torch.nn.Embedding(5, 3)
            optimizer = torch.optim.Adam(net.parameters(), 0.1)
            columns = data.observations, data.actions, data.rewards
            rows = torch.utils.data.TensorDataset(*map(torch.tensor, columns))
            for step in range(50):
                for states, actions, rewards in torch.utils.data.DataLoader(rows, 200, shuffle=True):
                    loss = torch.nn.functional.cross_entropy(net(states), actions, reduction="none") @ rewards
                    optimizer.zero_grad(), loss.backward(), optimizer.step()
                run.log(step + 1, loss=loss)

            class Policy:
                def act(self, observations):
                    return net(torch.as_tensor(observations)).argmax(1)

            return Policy()
    """,
    "sklearn": """
        from types import SimpleNamespace
        from sklearn.ensemble import RandomForestClassifier

        def train(data, run):
            model = RandomForestClassifier(3, n_jobs=2)
            model.fit(data.observations[:, None], data.actions, data.rewards)
            return SimpleNamespace(act=lambda observations: model.predict(observations[:, None]))
    """,
    "jax": """
        import jax, jax.numpy as jnp

        class Policy:
            def act(self, observations):
                return jax.jit(lambda rows: self.table[rows].argmax(1))(observations)

        def train(data, run):
            policy = Policy()
            policy.table = jnp.zeros((5, 3)).at[data.observations, data.actions].add(data.rewards)
            return policy
    """,
    "own_format": """
        import numpy as np

        class Policy:
            def __init__(self, action):
                self.action, self.unpicklable = action, (n for n in [])

            def act(self, observations):
                return [self.action] * len(observations)

        def train(data, run):
            return Policy(1)

        def save(policy, folder):
            np.save(folder / "action.npy", policy.action)

        def load(folder):
            return Policy(np.load(folder / "action.npy"))
    """,
}


@pytest.mark.parametrize("name", AGENTS)
def test_an_agent_built_on(name, evaluate):
    record = evaluate(write(f"{name}_agent.py", AGENTS[name]), ope="fqe")
    assert record.get("error") is None
    assert record["score"]["normalized"] == 100
    assert record["ope"]["fqe"]["value"] == pytest.approx(TOY_DISCOUNTED)
    assert offbench.load_policy(record, out="out").act(np.arange(5))[3] == 1


def test_several_files_data_scratch_children_and_print(evaluate, capsys):
    write("many/action.txt", "1")
    write("many/parts/late.py", "import numpy as np\ndef fill(count, action): return np.full(count, action)")
    write("many/helper.py", "GREETING = '[bold]hello'")
    write_agent(
        "many/agent.py",
        train="""
            import asyncio, pathlib, shutil, subprocess, tempfile
            from .helper import GREETING
            copy = shutil.copy2(pathlib.Path(__file__).with_name("action.txt"), tempfile.mkdtemp())
            policy.action = int(subprocess.check_output(["cat", copy]))
            (run.checkpoint_dir / "note").touch()
            subprocess.run(["touch", "other"], check=True)
            assert (run.checkpoint_dir / "note").exists() and os.path.exists("other")
            asyncio.run(asyncio.sleep(0))
            print(GREETING, "x" * 200_000)
        """,
        act="from parts.late import fill\nreturn fill(len(observations), self.action)",
    )
    assert evaluate("many")["score"]["return"] == 100
    out, err = capsys.readouterr()
    assert out == ""
    assert "[bold]hello" in err


@pytest.mark.parametrize(
    ("train", "learned"),
    [
        ("TABLE[:] = 1", "TABLE"),
        ("global LATE; LATE = np.ones(5)", "LATE"),
        ("Policy.table = np.ones(5)", "self.table"),
        ("helper.TABLE[:] = 1", "helper.TABLE"),
        ("helper.TABLE[:] = 1", "look_up()"),
        ("import lazy; lazy.TABLE[:] = 1; policy.inner = lazy.Inner()", "self.inner.table()"),
    ],
)
def test_what_was_learned_into_globals_is_frozen_too(train, learned, evaluate):
    write("mine/helper.py", "import numpy as np\nTABLE = np.zeros(5)\ndef look_up(): return TABLE")
    write(
        "mine/lazy.py", "import numpy as np\nTABLE = np.zeros(5)\nclass Inner:\n def table(_): return TABLE"
    )
    more = "import helper\nfrom helper import look_up\nTABLE = np.zeros(5)"
    write_agent("mine/agent.py", train=train, act=f"return {learned}[observations]", more=more)
    assert evaluate("mine")["score"]["return"] == 100


def test_writing_to_a_tensor_made_from_the_data_changes_only_a_private_copy(evaluate):
    assert (
        evaluate(write_agent(train="import torch; torch.from_numpy(data.rewards).add_(1)"))["status"] == "ok"
    )
    assert offbench.load("toy/ood-v0").rewards.sum() == 206


def test_what_the_agent_is_given(evaluate):
    train = """
        assert (run.seed, run.steps, run.discount, run.device) == (0, 600, 0.95, "cpu")
        assert run.config == {"a": [1, 2]} and data.horizon == 100
        assert (data.observation_space.n, data.action_space.n, len(data.initial_observations)) == (5, 3, 400)
    """
    assert evaluate(write_agent(train=train), config={"a": (1, 2)}).get("error") is None


def test_a_policy_with_memory_is_reset_and_told_its_rewards(evaluate):
    more = """
        def reset(self, count, seed):
            self.earned = np.zeros(count)

        def observe(self, rewards):
            self.earned += rewards

        Policy.reset, Policy.observe = reset, observe
    """
    record = evaluate(write_agent(act="return self.earned < np.arange(100)", more=more), ope="all")
    assert record["score"]["returns"] == list(range(100))
    assert "history" in record["ope"]["fqe"]["unavailable"]


def test_train_many_gets_all_seeds_at_once():
    more = """
        def train_many(data, runs):
            policies = [Policy() for _ in runs]
            for policy, run in zip(policies, runs):
                policy.action = (run.seed + len(runs)) % 2
                run.log(10 * run.seed)
            return policies
    """
    agent = write_agent(act="return np.full(len(observations), self.action)", more=more)
    records = offbench.evaluate(agent, "toy", seeds=3, ope="none", rehearsal=False)
    assert [(r["score"]["return"], r["train"]["updates"]) for r in records] == [(100, 0), (0, 10), (100, 20)]


def test_an_agent_runs_under_its_own_interpreter(evaluate, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "own"], check=True)
    python, [site] = "own/bin/python", tmp_path.glob("own/lib/*/site-packages")
    with pytest.raises(offbench.InputError, match="lacks numpy and gymnasium and cloudpickle"):
        evaluate(write_agent(), python=python)
    for pattern in ["numpy*", "gymnasium", "cloudpickle", "typing_extensions.py", "farama_notifications"]:
        subprocess.run(["cp", "-r", *Path(sysconfig.get_path("purelib")).glob(pattern), site], check=True)
    write(site / "only_here.py", "")
    record = evaluate(write_agent(train="import only_here"), python=python, ope="fqe")
    assert record["ope"]["fqe"]["value"] == pytest.approx(record["score"]["discounted_return"])
