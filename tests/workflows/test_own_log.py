import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import offbench
from offbench import ope, registry
from offbench.registry.splits import split
from support import cli, write_agent

QUIET = {"out": "out", "rehearsal": False, "table": False, "device": "cpu"}
CONSTANT = {
    "train": "policy.action = run.config['action']",
    "act": "return np.full(len(observations), self.action)",
}


def clinic(patients=4000):
    """Two visits each. Treating pays 1 when the patient is ill, and costs 1 otherwise."""
    random, rows = np.random.default_rng(0), 2 * patients
    ill, treated = random.random(rows) < 0.75, random.random(rows) < 0.5
    columns = {"episode": np.arange(rows) // 2, "time": -np.arange(rows) // 2 * 10 + np.arange(rows) % 2 * 11}
    columns |= {
        "obs": np.where(ill, "ill", "well"),
        "action": np.where(treated, "treat", "wait"),
        "propensity": 0.5,
    }
    return pd.DataFrame(columns | {"reward": treated * (2.0 * ill - 1) + random.normal(0, 0.1, rows)})


def test_from_a_csv_to_a_report_and_a_policy_that_speaks():
    clinic().to_csv("clinic.csv", index=False)
    agent = write_agent(train="assert len(data) == 5600", act="return observations")
    done = cli("evaluate", agent, "--task", "clinic.csv", "--out", "out", "--no-rehearsal")
    assert done.returncode == 0, done.stderr
    [path] = Path("out").glob("file/*/mine/*.json")
    record = json.loads(path.read_text())
    assert (record["score"], record["held_out"], record["verdict"]["answer"]) == (None, True, "better")
    for name, estimate in record["ope"].items():
        assert estimate["value"] == pytest.approx(0.75 * 1.99, abs=0.15), name
    assert record["ope"]["wis"]["episodes"] == 1200
    report = path.with_name("report.md").read_text()
    assert "The policy is better than the logged behaviour" in report
    assert "estimated on 1,200 later episodes" in report
    assert re.search(r"\| ill .*\| wait .*\| treat", report)
    assert all(ElementTree.parse(path.with_name(f"{name}.svg")) for name in ("estimates", "departures"))
    assert offbench.load_policy(path).act({"obs": ["well", "ill"]}).tolist() == ["wait", "treat"]
    assert offbench.load_policy(path).act(np.array([1, 0])).tolist() == ["wait", "treat"]
    alone = ope.fqe(offbench.load("clinic.csv"), offbench.load_policy(path), discount=0.99)
    assert alone["value"] == pytest.approx(0.75 * 1.99, abs=0.05)


def test_a_damaged_held_out_part_is_made_again():
    task = registry.task(clinic(100))
    held_out = split(task, registry.fetch(task)).held_out
    rewards = held_out.load().rewards.copy()
    np.save(held_out.folder / "rewards.npy", rewards + 1)
    np.testing.assert_array_equal(split(task, registry.fetch(task)).held_out.load().rewards, rewards)


def test_the_latest_episodes_are_held_out_and_a_process_is_cut_into_windows():
    frame = pd.DataFrame(
        {"time": np.arange(20_001)[::-1], "obs": np.arange(20_001)[::-1] + 0.5, "action": 0, "reward": 1}
    )
    task = registry.task(frame)
    training, held_out, choosing, judging = (part.load() for part in split(task, registry.fetch(task)))
    assert (
        training.observations.max()
        < choosing.observations.min()
        < choosing.observations.max()
        < judging.observations.min()
    )
    assert len(training) + len(held_out) == len(training) + len(choosing) + len(judging) == 20_000
    assert set(held_out.episode_lengths[:-1]) == {task.horizon} == {459}


def test_the_chosen_policys_estimate_is_not_inflated_by_the_choice():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "episode": np.arange(4000),
            "obs": 0,
            "action": np.arange(4000) % 8,
            "reward": random.normal(size=4000),
        }
    )
    options = {"sweep": {"action": list(range(8))}, "ope": "fqe", **QUIET}
    records = offbench.evaluate(write_agent(**CONSTANT), frame, **options)
    [chosen] = [record for record in records if record["selection"]]
    task = registry.task(frame)
    parts = split(task, registry.fetch(task))
    choosing, judging = (
        [d.rewards[d.actions == a].mean() for a in range(8)]
        for d in (parts.choosing.load(), parts.judging.load())
    )
    assert chosen["config"]["action"] == np.argmax(choosing)
    assert chosen["selection"]["candidates"][0]["estimate"] == pytest.approx(max(choosing), abs=1e-6)
    assert chosen["ope"]["fqe"]["value"] == pytest.approx(judging[np.argmax(choosing)], abs=1e-6)
    assert "## The choice" in next(Path("out").glob("file/*/report.md")).read_text()
    assert offbench.evaluate(write_agent(**CONSTANT), frame, **options) == records


def test_a_sweep_shows_the_simulator_only_its_choice():
    agent = write_agent(**CONSTANT)
    done = cli(
        "evaluate", agent, "--task", "toy", "--sweep", "action=0,2,1", "--out", "out", "--no-rehearsal"
    )
    assert "The choice on toy/ood-v0" in done.stdout, done.stderr
    records = {
        path: json.loads(path.read_text()) for path in Path("out").rglob("*.json") if "attempt" in path.name
    }
    [(path, scored)] = [(path, record) for path, record in records.items() if record["score"]]
    assert (len(records), ".runs" in path.parts) == (4, False)
    assert (scored["config"], scored["attempt"], scored["score"]["normalized"]) == ({"action": 1}, 1, 100)
    assert scored["submission"]["tuning"] == "By OPE alone, among 3 configs"
    assert [each["settings"]["action"] for each in scored["selection"]["candidates"]] == [1, 0, 2]


def test_several_agents_are_all_scored_where_they_apply():
    agents = [write_agent("one.py"), write_agent("zero.py", act="return 0 * observations"), "td3bc"]
    records = offbench.evaluate(agents, "toy", seeds=2, ope="none", **QUIET)
    assert [(r["agent"], r["seed"], r["score"]["return"]) for r in records] == [
        ("one", 0, 100),
        ("one", 1, 100),
        ("zero", 0, 0),
        ("zero", 1, 0),
    ]
    assert [run["stage"] for run in offbench.status("out")] == ["done"] * 4


def test_curves_are_plotted_and_written_for_tensorboard(evaluate):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    # As after going on from a checkpoint, steps 2 and 3 come twice.
    train = (
        "for step, loss in [(1, 9), (2, 0), (3, 0), (2, 4), (3, 1)]: run.log(step, "
        "**{'$loss^': loss}); time.sleep(0.06)"
    )
    evaluate(write_agent(train=train))
    assert cli("curves", "--out", "out", "--plot", "curves.svg", "--tensorboard", "board").returncode == 0
    [folder] = Path("board").iterdir()
    assert [(e.step, e.value) for e in events.EventAccumulator(str(folder)).Reload().Scalars("$loss^")] == [
        (1, 9),
        (2, 4),
        (3, 1),
    ]
    assert "$loss^" in Path("curves.svg").read_text()
