"""Train an algorithm on a log."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby

import torch

from offbench.data import Array, BudgetError, Data, Run
from offbench.engine import execution
from offbench.engine.algorithm import Algorithm, Settings
from offbench.engine.lockstep import together
from offbench.engine.phase import Phase
from offbench.engine.policy import Policy
from offbench.engine.problem import Problem
from offbench.engine.sampler import Sampler
from offbench.engine.stack import Stack
from offbench.engine.step import Step


def fit(
    algorithm: type[Algorithm],
    config: Settings,
    data: Data,
    run: Run,
    *,
    steps: int | None = None,
    extras: Mapping[str, Array] | None = None,
    start_from: Policy | None = None,
    draw_from: Array | None = None,
    watch: Callable[[Policy], None] = lambda policy: None,
) -> Policy:
    """Train for `steps` updates, by default the rest of the run's budget. The policy is on the CPU.

    `extras` are further arrays with a row per transition, which the losses find in `batch.extras`.
    Networks that have namesakes in `start_from`, the result of an earlier phase, begin with their weights.
    `draw_from` lists the rows that batches are drawn from: one that it repeats is drawn more often.
    `watch` sees the policy, on its device, each time that the losses have been logged.
    """
    first = run.step
    left = run.steps - first
    steps = left if steps is None else steps
    if not 0 <= steps <= left:
        raise BudgetError(f"fit() was asked for {steps} updates, and the run has {left} left.")
    # Each phase of a run has its own random numbers. The CPU's generator reads only the low 32 bits.
    torch.manual_seed((run.seed + 2_654_435_761 * first) % 2**32)
    policy = Policy(algorithm(config, Problem.of(data))).fit_units(data)
    if start_from is not None:
        policy.load_state_dict(start_from.state_dict(), strict=False)
    policy.to(run.device)
    sampler = Sampler(data, extras or {}, policy, run.discount, run.device, draw_from)
    step = Step(policy.algorithm, sampler, max(steps, 1), run.device)
    together(Phase(step, steps, run, lambda: watch(policy)), _train)
    return policy.cpu().eval()


def _train(phases: list[Phase]) -> None:
    phases, device = sorted(phases, key=lambda phase: phase.run.seed), phases[0].step.device
    with torch.cuda.device(device) if device.type == "cuda" else _without_denormals():
        # Seeds that were interrupted between two checkpoints of a stack cannot share a schedule.
        for (_, _, stages), alike in groupby(phases, lambda p: (p.done, p.steps, p.stages)):
            group = list(alike)
            if not group[0].next_count:
                for phase in group:
                    phase.begin(stages, 0)
            elif not (
                ("stacked" in stages or (len(group) > 1 and not group[0].run.eager)) and _train_stacked(group)
            ):
                for phase in group:
                    _train_alone(phase)


@contextmanager
def _without_denormals() -> Iterator[None]:
    """Many CPUs are a hundred times slower at them, and the exponential of a poor action's score is one."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def _train_alone(phase: Phase) -> None:
    step, began = phase.step, time.monotonic()
    with phase.own_random_numbers():
        update, stages = execution.build(step, phase.stages)
    phase.begin(stages, time.monotonic() - began)
    while count := phase.next_count:
        step.prepare(phase.done)
        with phase.own_random_numbers():
            for _ in range(count // step.period):
                metrics = update()
            if count % step.period:
                metrics = step.run(count % step.period)
        phase.advance(count, metrics.tolist())


def _train_stacked(phases: list[Phase]) -> bool:
    """False, with nothing changed, where the step cannot be stacked."""
    first, began = phases[0], time.monotonic()
    try:
        stack = Stack([phase.step for phase in phases])
    except Exception as error:
        execution.say_without("stacked", error)
        return False
    update, stages = execution.speed_up(
        stack.run, lambda: execution.compiled(stack.graph, stack.inputs), stack.state, first.stages
    )
    for phase in phases:
        phase.begin(["stacked", *stages], time.monotonic() - began)
    while turns := first.next_count // stack.period:
        first.step.prepare(first.done)
        for seed, phase in enumerate(phases):
            with phase.own_random_numbers():
                stack.draw(seed, turns)
        for _ in range(turns):
            metrics = update()
        stack.unstack()
        for phase, own in zip(phases, metrics.tolist(), strict=True):
            phase.advance(turns * stack.period, own)
    for phase in phases if first.next_count else []:
        phase.step.prepare(phase.done)
        with phase.own_random_numbers():
            metrics = phase.step.run(phase.next_count)
        phase.advance(phase.next_count, metrics.tolist())
    return True
