import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import offbench
from offbench import registry
from offbench.envs import ToyEnv
from offbench.harness import rollout, runner
from support import COMMAND, ROOT, TOY_DISCOUNTED, cli, write, write_agent

RANDOM_ACT = "return np.random.randint(3, size=len(observations))"


def without_timing(record):
    return record | {"train": None}


@pytest.fixture
def simulator_calls(monkeypatch):
    calls = []

    def counted(real):
        return lambda *arguments, **options: calls.append(real.__name__) or real(*arguments, **options)

    monkeypatch.setattr(ToyEnv, "reset", counted(ToyEnv.reset))
    monkeypatch.setattr(ToyEnv, "step", counted(ToyEnv.step))
    return calls


def test_json_output_is_the_records_and_nothing_else():
    agent = write_agent(train="print('noise'); run.log(run.steps)")
    done = cli(
        "evaluate", agent, "--task", "toy/ood-v0", "--task", "toy", "--seeds", 2, "--json", "--device", "cpu"
    )
    records = json.loads(done.stdout)
    assert [(r["agent"], r["task"], r["seed"], r["steps"], r["status"]) for r in records] == [
        ("mine", "toy/ood-v0", seed, 600, "ok") for seed in (0, 1)
    ]
    assert records[0]["score"] == {
        "return": 100,
        "normalized": 100,
        "discounted_return": pytest.approx(TOY_DISCOUNTED),
        "episodes": 100,
        "returns": [100] * 100,
        "metric": "return",
        "outcomes": None,
    }
    assert records[0]["train"]["updates_per_second"] > 0
    assert [json.loads(path.read_text()) for path in sorted(Path("leaderboard").rglob("*.json"))] == records


def test_the_simulator_runs_once_after_the_estimate_and_never_again(evaluate, simulator_calls, monkeypatch):
    def estimate(*arguments, real=runner.estimate):
        estimates = real(*arguments)
        assert simulator_calls == []
        return estimates

    monkeypatch.setattr(runner, "estimate", estimate)
    first = evaluate(write_agent(), ope="fqe", rehearsal=True)
    assert evaluate(write_agent(), ope="fqe") == first
    shutil.rmtree("out/.runs")
    assert evaluate(write_agent(), ope="none") == first
    assert simulator_calls == ["reset"] * 100 + ["step"] * 10_000


def test_a_change_is_a_new_attempt_and_the_old_record_stays(evaluate):
    first = evaluate(write_agent())
    tried = [
        evaluate(write_agent(), config={"a": 1}),
        evaluate(write_agent(act=RANDOM_ACT)),
        evaluate(write_agent()),
    ]
    assert [record["attempt"] for record in [first, *tried]] == [1, 2, 3, 1]
    assert tried[-1] == first
    assert len(list(Path("out").rglob("*.json"))) == 3


def test_credits_and_results_inside_a_folder_are_not_part_of_the_agent(evaluate):
    write_agent("mine/agent.py")
    first = evaluate("mine", out="mine/results")
    write("mine/submission.toml", 'description = "now with words"')
    write("mine/.DS_Store", "x")
    assert evaluate("mine/agent.py", out="mine/results") == first
    with pytest.raises(offbench.InputError, match="folder of their own"):
        evaluate("mine", out="mine")


def test_one_seed_gives_one_record_and_another_seed_another(evaluate, monkeypatch, tmp_path):
    train = """
        import random, torch
        class Local:
            drawn = random.random(), np.random.rand(), list({"a", "b", "c"})
        policy.kept = Local(), torch.nn.Linear(2, 2), lambda: 0
    """
    agent = write_agent(train=train, act=RANDOM_ACT)
    alone = evaluate(agent, ope="default")
    monkeypatch.setenv("OFFBENCH_HOME", str(tmp_path / "elsewhere"))
    both = offbench.evaluate(agent, "toy", seeds=2, out="again", rehearsal=False, device="cpu")
    assert without_timing(both[0]) == without_timing(alone)
    assert both[1]["score"]["returns"] != alone["score"]["returns"]
    assert both[1]["hashes"]["policy"] != alone["hashes"]["policy"]
    # Uniform actions pay a third of the time, which the registry calls 0.
    assert abs(alone["score"]["normalized"]) < 3


def test_a_development_run_has_other_episodes(evaluate):
    agent = write_agent(act="return observations % 2")
    ranked, development = evaluate(agent, steps=600), evaluate(agent, steps=5)
    assert (ranked["development"], development["development"]) == (False, True)
    assert ranked["score"]["returns"] != development["score"]["returns"]
    seeds = rollout.episode_seeds(registry.task("toy/ood-v0"), 0, False)
    assert len(set(seeds)) == 100
    assert min(seeds) > 2**32


def test_config_resolves_from_defaults_to_the_command_line():
    write_agent(
        "mine/agent.py",
        more="""
        from dataclasses import make_dataclass
        Config = make_dataclass("Config", [(name, str, "default") for name in "abcdef"])
        """,
    )
    tables = ["config", "track.quick", "family.toy", 'task."toy/ood-v0"']
    layers = [f"[{t}]\n" + "".join(f"{key} = '{t}'\n" for key in "bcdef"[n:]) for n, t in enumerate(tables)]
    write("mine/submission.toml", "\ufeff" + "".join(layers[::-1]) + "[track.full]\na = 'no'")
    [record] = json.loads(
        cli("evaluate", "mine", "--task", "toy", "--set", "f=set", "--json", "--ope", "none").stdout
    )
    assert list(record["config"].values()) == ["default", *tables, "set"]


def test_a_file_named_like_a_baseline_does_not_pass_for_it(evaluate):
    assert evaluate(write_agent("iql.py"))["agent"] == "iql-custom"


def test_an_interruption_after_training_does_not_train_again(evaluate, monkeypatch, capsys):
    agent = write_agent(train="print('really training')", act=RANDOM_ACT)
    unbroken = evaluate(agent, out="unbroken", ope="fqe")

    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(rollout, "roll_out", interrupt)
        with pytest.raises(KeyboardInterrupt):
            evaluate(agent, ope="fqe")
    assert without_timing(evaluate(agent, ope="fqe")) == without_timing(unbroken)
    assert capsys.readouterr().err.count("really training") == 2


def test_a_killed_run_goes_on_from_its_checkpoint():
    train = """
        note = run.checkpoint_dir / "note"
        if not note.exists():
            note.write_text("x")
            print("halfway")
            time.sleep(300)
    """
    arguments = ["evaluate", write_agent(train=train), "--task", "toy", "--no-rehearsal", "--ope", "none"]
    with subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE, text=True) as harness:
        assert "halfway\n" in harness.stderr
        harness.kill()
    assert cli(*arguments, "--timeout", 20).returncode == 0


def test_two_commands_at_once_make_one_run():
    agent = write_agent(train="print('really training'); time.sleep(1)")
    command = [*COMMAND, "evaluate", agent, "--task", "toy", "--no-rehearsal", "--json", "--ope", "none"]
    both = [
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) for _ in "ab"
    ]
    (one, one_log), (other, other_log) = (process.communicate() for process in both)
    assert json.loads(one) == json.loads(other)
    assert (one_log + other_log).count("really training") == 1


def test_a_damaged_data_cache_is_rebuilt(evaluate):
    offbench.load("toy/ood-v0")
    [rewards] = Path(os.environ["OFFBENCH_HOME"]).glob("datasets/*/rewards.npy")
    np.save(rewards, np.zeros(400, dtype=np.float32))
    assert evaluate(write_agent(train="assert data.rewards.sum() == 206"))["status"] == "ok"


def test_iql_on_the_real_door_data_through_to_the_leaderboard(door, evaluate):
    record = evaluate("iql", door, steps=50)
    score = record["score"]
    assert len(set(score["returns"])) == 100
    assert score["normalized"] == pytest.approx(100 * (score["return"] + 45.80706024) / 2986.38542938)
    assert record["data_score"]["return"] == pytest.approx(174, abs=0.5)
    actions = offbench.load_policy(record, out="out").act(offbench.load(door).observations[:7])
    assert (actions.shape, actions.dtype) == ((7, 28), np.float32)
    assert "development run of 50 steps" in offbench.leaderboard("out", "pages")


def test_the_template_scores(evaluate):
    assert evaluate(ROOT / "submissions/template", rehearsal=True)["score"]["normalized"] == 100
