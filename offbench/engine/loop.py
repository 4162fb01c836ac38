"""Train an algorithm on a log."""

import time
from collections.abc import Callable, Mapping
from contextlib import nullcontext

import torch

from offbench.data import Array, BudgetError, Data, Run
from offbench.engine import checkpoint, execution
from offbench.engine.algorithm import Algorithm, Settings
from offbench.engine.policy import Policy
from offbench.engine.problem import Problem
from offbench.engine.sampler import Sampler
from offbench.engine.step import CHUNK, Step

CHECKPOINT_SECONDS = 60.0


def fit(
    algorithm: type[Algorithm],
    config: Settings,
    data: Data,
    run: Run,
    *,
    steps: int | None = None,
    extras: Mapping[str, Array] | None = None,
    watch: Callable[[Policy], None] = lambda policy: None,
) -> Policy:
    """Train for `steps` updates, by default the rest of the run's budget. The policy is on the CPU.

    `extras` are further arrays with a row per transition, which the losses find in `batch.extras`.
    `watch` sees the policy, on its device, each time that the losses have been logged.
    """
    first = run.step
    left = run.steps - first
    steps = left if steps is None else steps
    if not 0 <= steps <= left:
        raise BudgetError(f"fit() was asked for {steps} updates, and the run has {left} left.")
    # Each phase of a run has its own random numbers. The CPU's generator reads only the low 32 bits.
    torch.manual_seed((run.seed + 2_654_435_761 * first) % 2**32)
    policy = Policy(algorithm(config, Problem.of(data))).fit_units(data).to(run.device)
    sampler = Sampler(data, extras or {}, policy, run.discount, run.device)
    step = Step(policy.algorithm, sampler, max(steps, 1), run.device)
    device = step.state["row"].device
    with torch.cuda.device(device) if device.type == "cuda" else nullcontext():
        _train(step, steps, run, lambda: watch(policy))
    return policy.cpu().eval()


def _train(step: Step, steps: int, run: Run, watch: Callable[[], None]) -> None:
    first = run.step
    path = None if run.checkpoint_dir is None else run.checkpoint_dir / f"fit-from-{first}.pt"
    done, stages = 0, [] if run.eager else execution.wanted_stages(step)
    if path and path.exists():
        done, stages = checkpoint.restore(path, step.state)
    began = time.monotonic()
    update, stages = execution.build(step, stages)
    saved = ready = time.monotonic()
    trained = sum(step.state[f"{name}/weights"].numel() for name in step.optimizers)
    run.execution.update(
        mode="+".join(stages) or "eager",
        compile_seconds=run.execution.get("compile_seconds", 0) + (ready - began if stages else 0),
        parameters=run.execution.get("parameters", 0) + trained,
    )
    run.log(first + done)
    while done < steps:
        step.prepare(done)
        count = min(CHUNK, steps - done)
        for _ in range(count):
            metrics = update()
        done += count
        run.log(first + done, **dict(zip(step.metric_names, metrics.tolist(), strict=True)))
        watch()
        if path and time.monotonic() - saved >= CHECKPOINT_SECONDS:
            checkpoint.save(path, step.state, done, stages)
            saved = time.monotonic()
