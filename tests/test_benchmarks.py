"""Timings, with `pytest tests/test_benchmarks.py --benchmark-enable`. Otherwise each runs once, untimed."""

import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import offbench
from entries import add
from offbench import ope
from offbench.engine import Policy, Problem, execution
from offbench.engine.sampler import Sampler
from offbench.engine.step import Step
from offbench.envs.finite import FiniteMDP, TablePolicy
from offbench_baselines import iql
from support import cli, random_log, write_agent


@pytest.mark.parametrize("stages", [[], ["compiled"]], ids=["eager", "compiled"])
def test_iql_update(benchmark, stages):
    if stages and benchmark.disabled:
        pytest.skip("compiles only to be timed")
    data = random_log(discrete=False, episodes=100, length=1000, observations=17, actions=6)
    policy = Policy(iql.IQL(iql.Config(), Problem.of(data))).fit_units(data)
    step = Step(policy.algorithm, Sampler(data, {}, policy, 0.99, "cpu"), 10**6, "cpu")
    update, applied = execution.build(step, stages)
    metrics = benchmark.pedantic(update, setup=lambda: step.prepare(0), rounds=500)
    assert applied == stages
    assert torch.isfinite(metrics).all()


def test_help(benchmark):
    assert "evaluate" in benchmark(cli, "--help").stdout


def test_numpy_agent_from_start_to_record(benchmark):
    folders = (f"out{number}" for number in itertools.count())
    done = benchmark(lambda: cli("evaluate", write_agent(), "--task", "toy", "--out", next(folders)))
    assert "100.0" in done.stdout


def test_loading(benchmark):
    assert len(benchmark(offbench.load, "toy/ood-v0")) == 400


def test_reading_a_table(benchmark):
    rows, names = 2000 if benchmark.disabled else 200_000, (f"{n}.csv" for n in itertools.count())
    frame = pd.DataFrame(
        np.random.default_rng(0).random((rows, 4)), columns=["obs_a", "obs_b", "action", "reward"]
    )

    def setup():
        frame.assign(episode=np.arange(rows) // 100).to_csv(name := next(names))
        return (name,), {}

    assert len(benchmark.pedantic(offbench.load, setup=setup, rounds=3)) == rows


def test_estimators(benchmark):
    mdp, uniform = FiniteMDP.random(0, states=50, horizon=20), np.full((50, 3), 1 / 3)
    report = benchmark(ope.evaluate, mdp.log(uniform, 2000, 0), TablePolicy(uniform), discount=0.95)
    assert report["estimates"]["wdr"]["value"] == pytest.approx(mdp.value(uniform), abs=0.4)


def test_rollout(benchmark, evaluate):
    folders = (f"out{number}" for number in itertools.count())
    assert benchmark(lambda: evaluate(write_agent(), out=next(folders)))["score"]["episodes"] == 100


def test_bench_finds_the_rate_that_an_agent_declares_and_the_page_shows_it():
    # Its updates follow the clock, so the rate is the same on a busy machine.
    train = """
        began = time.monotonic()
        while True:
            run.log(int(1000 * (time.monotonic() - began)))
            time.sleep(0.06)
    """
    done = cli(
        "bench",
        write_agent(train=train),
        "--rows",
        1000,
        "--seconds",
        2,
        "--seeds",
        1,
        "--device",
        "cpu",
        "--json",
        "--out",
        "pages/bench",
    )
    [timing] = json.loads(done.stdout)
    assert (timing["algorithm"], timing["seeds"], timing["device"]) == ("mine", 1, "cpu")
    assert timing["updates_per_second"] == pytest.approx(1000, rel=0.5)
    add("one", [1])
    offbench.leaderboard("results", "pages")
    assert f"{timing['updates_per_second']:,.0f}" in Path("pages/throughput.md").read_text()
    assert "logs too few updates" in cli("bench", write_agent(), "--rows", 1000).stderr
