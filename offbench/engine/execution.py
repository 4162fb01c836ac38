"""Make a step fast: compiled whole, and on a GPU replayed as a CUDA graph. Each falls back to what works."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from offbench.engine.matmul import CPU_DECOMPOSITIONS
from offbench.engine.step import Step

Update = Callable[[], Tensor]

COMPILE_FROM_STEPS = 10_000
"""A shorter run does not repay a cold compile."""

INDUCTOR_OPTIONS = {
    # The same random numbers as the eager step.
    "fallback_random": True,
    "size_asserts": False,
    # Worker pools need shared memory, which a sealed process lacks.
    "compile_threads": 1,
    # Skips seconds of trial builds. A compiler that cannot vectorise fails, and the step runs eagerly.
    "cpp.vec_isa_ok": True,
}


def trace(step: Step) -> torch.fx.GraphModule:
    """The whole update as one graph over the state's tensors and the columns. A host read raises."""
    from torch.fx.experimental.proxy_tensor import make_fx

    names = list(step.state)

    def flat_step(*tensors: Tensor) -> tuple[Tensor]:
        return (step(dict(zip(names, tensors, strict=False)), list(tensors[len(names) :])),)

    on_cpu = step.state["row"].device.type == "cpu"
    tracer = make_fx(
        flat_step, CPU_DECOMPOSITIONS if on_cpu else None, tracing_mode="fake", _allow_non_fake_inputs=True
    )
    graph: torch.fx.GraphModule = tracer(*step.state.values(), *step.sampler.columns)
    return graph


def _compiled(step: Step, update: Update) -> Update:
    from torch import _inductor

    inputs: list[Any] = [*step.state.values(), *step.sampler.columns]
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        compiled = _inductor.compile(trace(step), inputs, options=INDUCTOR_OPTIONS)
    return lambda: compiled(*inputs)[0]


def _graphed(step: Step, update: Update) -> Update:
    # Capture needs the libraries' workspaces to exist already, made on a stream other than the default.
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            update()
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        metrics = update()

    def replay() -> Tensor:
        graph.replay()
        return metrics

    return replay


@contextmanager
def _without_effect(step: Step) -> Iterator[None]:
    device = step.state["row"].device
    saved = {name: tensor.clone() for name, tensor in step.state.items()}
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        try:
            yield
        finally:
            for name, tensor in saved.items():
                step.state[name].copy_(tensor)


def wanted_stages(step: Step) -> list[str]:
    stages = ["compiled"] if step.total >= COMPILE_FROM_STEPS else []
    return stages + (["cuda-graph"] if step.state["row"].device.type == "cuda" else [])


def build(step: Step, stages: list[str]) -> tuple[Update, list[str]]:
    """The update with as many of `stages` as work here, and which those are."""
    update: Update = partial(step, step.state, step.sampler.columns)
    step.prepare(0)
    if stages:
        # A fault in the algorithm should show as itself, not as a failure to compile.
        with _without_effect(step):
            update()
    applied = []
    for stage in stages:
        try:
            with _without_effect(step):
                faster = {"compiled": _compiled, "cuda-graph": _graphed}[stage](step, update)
                faster()
        except Exception as error:
            reason = str(error).strip().partition("\n")[0][:200]
            print(f"Training without the {stage} step. {type(error).__name__}: {reason}", file=sys.stderr)
        else:
            update = faster
            applied.append(stage)
    return update, applied
