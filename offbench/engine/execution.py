"""Make a step fast: compiled whole, and on a GPU replayed as a CUDA graph. Each falls back to what works."""

import errno
import hashlib
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch.fx import GraphModule

from offbench.engine import matmul
from offbench.engine.step import State, Step

Update = Callable[[], Tensor]

COMPILE_FROM_STEPS = 5_000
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


def graph_of(
    function: Callable[..., Any], inputs: Sequence[Tensor], decompositions: Any = None
) -> GraphModule:
    """A read of a tensor's value by the host raises."""
    from torch.fx.experimental.proxy_tensor import make_fx

    graph: GraphModule = make_fx(function, decompositions, tracing_mode="fake", _allow_non_fake_inputs=True)(
        *inputs
    )
    return graph


def trace(step: Step, decompositions: Any = None) -> GraphModule:
    """The whole update as one graph over the state's tensors and the columns."""
    names = list(step.state)

    def flat_step(*tensors: Tensor) -> tuple[Tensor]:
        return (step(dict(zip(names, tensors, strict=False)), list(tensors[len(names) :])),)

    graph = graph_of(flat_step, step.inputs, decompositions)
    graph.graph.eliminate_dead_code()
    graph.recompile()
    step.flops = {precision: count / step.period for precision, count in matmul.flops(graph).items()}
    return graph


def compiled(graph: GraphModule, inputs: list[Any]) -> Update:
    from torch import _guards
    from torch._inductor.compile_fx import compile_fx
    from torch._inductor.runtime.cache_dir_utils import cache_dir
    from torch._subclasses.fake_tensor import FakeTensorMode
    from torch.fx.experimental.symbolic_shapes import ShapeEnv

    # Inductor spends seconds on a precompiled header even when every kernel is cached, and its option
    # against that is part of the cache's key.
    recipe = [graph.code, [tensor.shape for tensor in inputs], torch.get_num_threads(), torch.__version__]
    built = Path(cache_dir()) / f"built-{hashlib.sha256(str(recipe).encode()).hexdigest()[:24]}"
    # One C++ file for the whole step builds faster than a file for each kernel, and calls no Python between.
    options = INDUCTOR_OPTIONS | {"cpp_wrapper": inputs[0].is_cpu}
    no_header = mock.patch("torch._inductor.codecache._precompile_header", return_value=None, create=True)
    # Without a shape environment Inductor skips its cache of graphs, and generates all the code again.
    cacheable = _guards.tracing(_guards.TracingContext(FakeTensorMode(shape_env=ShapeEnv())))
    with (
        warnings.catch_warnings(),
        torch.no_grad(),
        cacheable,
        no_header if built.exists() else nullcontext(),
    ):
        warnings.simplefilter("ignore")
        function: Any = compile_fx(graph, inputs, config_patches=options, ignore_shape_env=True)
    built.touch()
    return lambda: function(*inputs)[0]


def graphed(update: Update) -> Update:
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
def without_effect(state: State) -> Iterator[None]:
    device = state["row"].device
    saved = {name: tensor.clone() for name, tensor in state.items()}
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        try:
            yield
        finally:
            for name, tensor in saved.items():
                state[name].copy_(tensor)


def wanted_stages(step: Step) -> list[str]:
    is_long = step.total >= COMPILE_FROM_STEPS
    if step.device.type == "cuda":
        return ["stacked", "compiled", "cuda-graph"] if is_long else ["cuda-graph"]
    is_wide = any(
        weight.ndim >= 2 and min(weight.shape[-2:]) >= matmul.WIDE for weight in step.algorithm.parameters()
    )
    rounds = is_wide and step.algorithm.config.precision == "auto" and matmul.has_bfloat16()
    return ["compiled", *["bfloat16"] * rounds] if is_long else []


def say_without(stage: str, error: Exception) -> None:
    # A full disk passes, and is no reason to train another way.
    for number in (errno.ENOSPC, errno.EDQUOT):
        if os.strerror(number) in str(error):
            raise OSError(number, os.strerror(number)) from error
    reason = str(error).strip().partition("\n")[0][:200]
    print(f"Training without the {stage} step. {type(error).__name__}: {reason}", file=sys.stderr)


def speed_up(
    update: Update, compile_it: Callable[[], Update], state: State, stages: list[str]
) -> tuple[Update, list[str]]:
    """The update with as many of `stages` as work here, and which those are."""
    applied: list[str] = []
    for stage in (stage for stage in ("compiled", "cuda-graph") if stage in stages):
        try:
            with without_effect(state):
                faster = compile_it() if stage == "compiled" else graphed(update)
                faster()
        except Exception as error:
            say_without(stage, error)
        else:
            update = faster
            applied.append(stage)
    return update, applied


def build(step: Step, stages: list[str]) -> tuple[Update, list[str]]:
    rounds = "bfloat16" in stages
    decompositions = matmul.cpu_decompositions(rounds) if step.device.type == "cpu" else None
    update, applied = speed_up(
        step.run, lambda: compiled(trace(step, decompositions), step.inputs), step.state, stages
    )
    return update, applied + ["bfloat16"] * (rounds and "compiled" in applied)
