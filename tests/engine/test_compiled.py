import numpy as np
import pytest
import torch

import offbench
from offbench.data import Run
from offbench.engine import execution, fit
from offbench_baselines import iql
from support import random_log, write

AGENT = """
    from offbench.engine import execution
    from offbench_baselines.{} import Config, train

    execution.COMPILE_FROM_STEPS = {}
"""
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def test_the_step_compiles_inside_the_seal_and_agrees_with_the_eager_one(compiler, evaluate):
    config = {"hidden": [16, 16], "batch_size": 32, "lr": 0.01}
    records = [
        evaluate(write(f"from_{threshold}.py", AGENT.format("iql", threshold)), steps=30, config=config)
        for threshold in (0, 1000)
    ]
    assert [record["train"]["mode"] for record in records] == ["compiled", "eager"]
    compiled, eager = (offbench.load_policy(record, out="out").state_dict() for record in records)
    torch.testing.assert_close(compiled, eager, atol=1e-4, rtol=0)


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
    assert (record["train"]["mode"], record["score"]["normalized"]) == ("compiled+cuda-graph", 100)
