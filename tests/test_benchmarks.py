"""Timings, with `pytest tests/test_benchmarks.py --benchmark-enable`. Otherwise each runs once, untimed."""

import itertools

import pytest
import torch

from offbench.engine import Policy, Problem, execution
from offbench.engine.sampler import Sampler
from offbench.engine.step import Step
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
