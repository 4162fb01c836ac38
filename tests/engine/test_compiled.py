from dataclasses import replace

import numpy as np
import pytest
import torch

import offbench
from offbench.data import Run
from offbench.engine import execution, fit, matmul, phase, stack_seeds
from offbench_baselines import bc, edac, iql, td3bc
from support import random_log, write

AGENT = """
    from offbench.engine import execution
    from offbench_baselines.{} import Config, train

    execution.COMPILE_FROM_STEPS = {}
"""


def needs_gpu(test):
    return pytest.mark.gpu(pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")(test))


def test_the_step_compiles_inside_the_seal_and_agrees_with_the_eager_one(compiler, evaluate):
    config = {"hidden": [16, 16], "batch_size": 32, "lr": 0.01}
    records = [
        evaluate(write(f"from_{threshold}.py", AGENT.format("iql", threshold)), steps=30, config=config)
        for threshold in (0, 1000)
    ]
    assert [record["train"]["mode"] for record in records] == ["compiled", "eager"]
    compiled, eager = (offbench.load_policy(record, out="out").state_dict() for record in records)
    torch.testing.assert_close(compiled, eager, atol=1e-4, rtol=0)


def test_a_second_compile_is_read_from_the_cache_and_uses_its_own_datas_units(compiler, monkeypatch):
    from torch._dynamo.utils import counters

    data, config = random_log(discrete=False), {"hidden": (4,), "lr": 0.01}
    other = replace(data, observations=3 * data.observations + 1)
    eager = bc.train(other, Run(20, config=config))
    monkeypatch.setattr(execution, "COMPILE_FROM_STEPS", 0)
    bc.train(data, Run(20, config=config))
    hits = counters["aot_autograd"]["autograd_cache_hit"]
    cached = bc.train(other, Run(20, config=config))
    assert counters["aot_autograd"]["autograd_cache_hit"] == hits + 1
    torch.testing.assert_close(cached.state_dict(), eager.state_dict(), atol=1e-4, rtol=0)


def test_without_a_compiler_the_run_is_eager(evaluate, monkeypatch, capsys):
    monkeypatch.setenv("CXX", "no-such-compiler")
    record = evaluate(write("mine.py", AGENT.format("bc", 0)), steps=5)
    assert (record["status"], record["train"]["mode"]) == ("ok", "eager")
    assert "Training without the compiled step" in capsys.readouterr().err


@needs_gpu
def test_a_cuda_graph_agrees_with_the_eager_step():
    data = random_log(discrete=False)
    config = iql.Config(hidden=(16,), batch_size=len(data))
    runs = Run(50, device="cuda"), Run(50, device="cuda", eager=True)
    graphed, eager = (fit(iql.IQL, config, data, run).act(data.observations) for run in runs)
    assert runs[0].execution["mode"] == "cuda-graph"
    np.testing.assert_allclose(graphed, eager, atol=1e-4)


@needs_gpu
def test_cuda_works_inside_the_seal(evaluate):
    record = evaluate("cql", device="cuda", steps=execution.COMPILE_FROM_STEPS)
    assert (record["train"]["mode"], record["score"]["normalized"]) == ("stacked+compiled+cuda-graph", 100)


@needs_gpu
def test_on_a_gpu_a_seed_in_a_stack_is_the_seed_alone(monkeypatch):
    monkeypatch.setattr(execution, "COMPILE_FROM_STEPS", 0)
    data = random_log(discrete=False)
    runs = [Run(20, seed, device="cuda", config={"hidden": (16,)}) for seed in (0, 1, 1)]
    first, second = (policy.act(data.observations) for policy in td3bc.train_many(data, runs[:2]))
    np.testing.assert_allclose(second, td3bc.train(data, runs[2]).act(data.observations), atol=1e-3)
    assert abs(first - second).max() > 0.01
    assert {run.execution["mode"] for run in runs} == {"stacked+compiled+cuda-graph"}


@pytest.mark.slow
def test_a_stack_compiles(compiler, monkeypatch):
    data, config = random_log(discrete=False), {"hidden": (16,)}
    alone = td3bc.train(data, Run(20, 1, config=config)).act(data.observations)
    monkeypatch.setattr(execution, "COMPILE_FROM_STEPS", 0)
    runs = [Run(20, seed, config=config) for seed in (0, 1)]
    np.testing.assert_allclose(td3bc.train_many(data, runs)[1].act(data.observations), alone, atol=1e-4)
    assert runs[1].execution["mode"] == "stacked+compiled"


def test_a_stack_that_is_interrupted_between_its_seeds_checkpoints_goes_on(monkeypatch, tmp_path):
    monkeypatch.setattr(phase, "CHECKPOINT_SECONDS", 0)
    data, config = random_log(discrete=False), {"hidden": (4,), "batch_size": 8}

    def train(name, on_log=None):
        for seed in (0, 1):
            (tmp_path / name / str(seed)).mkdir(parents=True, exist_ok=True)
        runs = [
            Run(450, n, config=config, checkpoint_dir=tmp_path / name / str(n), on_log=n and on_log)
            for n in (0, 1)
        ]
        return [policy.act(data.observations) for policy in stack_seeds(iql.train)(data, runs)]

    with pytest.raises(ZeroDivisionError):
        train("broken", lambda step, metrics: 1 / (step - 400))
    np.testing.assert_allclose(train("broken"), train("whole"), atol=1e-4)


def run_the_traced_graph(monkeypatch):
    monkeypatch.setattr(execution, "COMPILE_FROM_STEPS", 0)
    monkeypatch.setattr(
        execution, "compiled", lambda graph, inputs: torch.no_grad()(lambda: graph(*inputs)[0])
    )


@pytest.mark.parametrize(
    ("hidden", "precision", "rounded"), [(256, "auto", True), (64, "auto", False), (256, "float32", False)]
)
def test_only_wide_hidden_layers_are_multiplied_in_bfloat16(hidden, precision, rounded, monkeypatch):
    monkeypatch.setattr(matmul, "has_bfloat16", lambda: True)
    data, config = random_log(discrete=False), {"hidden": (hidden, hidden), "precision": precision}
    eager, losses = Run(1, config=config, on_log=lambda step, metrics: losses.append(metrics)), []
    iql.train(data, eager)
    run_the_traced_graph(monkeypatch)
    iql.train(data, traced := Run(1, config=config, on_log=eager.on_log))
    assert traced.execution["mode"] == "compiled" + "+bfloat16" * rounded
    # Seven passes forward, and four back that each have two products.
    assert traced.execution["flops"].get("bfloat16", 0) == rounded * 15 * 2 * 256**3
    assert losses[3] == pytest.approx(losses[1], abs=1e-3 if rounded else 1e-5)


@pytest.mark.parametrize(("precision", "rounded"), [("auto", True), ("float32", False)])
def test_stacked_critics_are_multiplied_in_bfloat16_too(precision, rounded, monkeypatch):
    monkeypatch.setattr(matmul, "has_bfloat16", lambda: True)
    data, config = random_log(discrete=False), {"hidden": (128, 128), "critics": 3, "precision": precision}
    eager, losses = Run(1, config=config, on_log=lambda step, metrics: losses.append(metrics)), []
    edac.train(data, eager)
    run_the_traced_graph(monkeypatch)
    edac.train(data, traced := Run(1, config=config, on_log=eager.on_log))
    flops = traced.execution["flops"]
    assert (flops.get("bfloat16", 0) > 0.9 * sum(flops.values())) == rounded
    assert losses[3] == pytest.approx(losses[1], abs=0.02 if rounded else 1e-5)
