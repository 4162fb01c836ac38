"""Several seeds as one step: their networks are stacked, so that each product becomes a batched one."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule

from offbench.engine import execution
from offbench.engine.step import CHUNK, Step

aten = torch.ops.aten

SHARED = ("row", "schedule", "progress")
DRAWS = {
    aten.rand.default: torch.rand,
    aten.rand_like.default: torch.rand,
    aten.randn.default: torch.randn,
    aten.randn_like.default: torch.randn,
}


def _lift_draws(graph: GraphModule) -> list[tuple[Callable[..., Tensor], Tensor]]:
    """Turn each random tensor into an input. Gives, in order, a function that draws it and an example."""
    draws: list[tuple[Callable[..., Tensor], Tensor]] = []
    last_input = [node for node in graph.graph.nodes if node.op == "placeholder"][-1]
    for node in list(graph.graph.nodes):
        if torch.Tag.nondeterministic_seeded not in getattr(node.target, "tags", ()):
            continue
        draw: Any = DRAWS.get(node.target)
        if node.target in (aten.randint.default, aten.randint.low):
            draw = partial(torch.randint, *node.args[:-1])
        if draw is None:
            raise NotImplementedError(f"{node.target} cannot be drawn ahead of the step")
        with graph.graph.inserting_after(last_input):
            last_input = graph.graph.placeholder(f"drawn_{len(draws)}")
        node.replace_all_uses_with(last_input)
        graph.graph.erase_node(node)
        draws.append((draw, node.meta["val"]))
    graph.graph.set_codegen(torch.fx.graph.CodeGen())
    graph.recompile()
    return draws


def _same(tensors: tuple[Tensor, ...]) -> bool:
    return all(tensor is tensors[0] or torch.equal(tensor, tensors[0]) for tensor in tensors)


class Stack:
    """Raises where the steps differ in more than their numbers, or hold something that cannot be batched."""

    def __init__(self, steps: list[Step]) -> None:
        first, graphs = steps[0], [execution.trace(step) for step in steps]
        constants = zip(*(graph.buffers() for graph in graphs), strict=True)
        if any(graph.code != graphs[0].code for graph in graphs) or not all(map(_same, constants)):
            raise ValueError("the seeds do not run the same step")
        self.steps, self.period, graph = steps, first.period, graphs[0]
        self._draws = _lift_draws(graph)
        self.state = {
            name: tensor if name in SHARED else torch.stack([step.state[name] for step in steps])
            for name, tensor in first.state.items()
        }
        self._noise = [
            torch.zeros(len(steps), CHUNK // self.period, *like.shape, dtype=like.dtype, device=first.device)
            for _, like in self._draws
        ]
        columns = [
            (each[0], None) if _same(each) else (torch.stack(each), 0)
            for each in zip(*(step.sampler.columns for step in steps), strict=True)
        ]
        own = [*self.state.values(), *(column for column, _ in columns)]
        axes = [None if name in SHARED else 0 for name in self.state] + [axis for _, axis in columns]
        batched = torch.vmap(torch.func.functionalize(graph), (*axes, *[0] * len(self._noise)))

        def update(*tensors: Tensor) -> tuple[Tensor]:
            turn = tensors[list(self.state).index("row")] // self.period
            drawn = [table.index_select(1, turn)[:, 0] for table in tensors[len(own) :]]
            [metrics] = batched(*tensors[: len(own)], *drawn)
            return (metrics,)

        self.inputs = own + self._noise
        self.graph = execution.graph_of(update, self.inputs)

    def run(self) -> Tensor:
        """Each seed's metrics."""
        with torch.no_grad():
            metrics: Tensor = self.graph(*self.inputs)[0]
        return metrics

    def draw(self, seed: int, turns: int) -> None:
        """From the global generator, the random numbers of one seed's next `turns` steps."""
        device = self.steps[0].device
        # On the CPU in the order of a step that is not stacked. On a GPU, that many launches would be slow.
        parts: list[Any] = list(range(turns)) if device.type == "cpu" else [slice(turns)]
        for part in parts:
            for table, (draw, _) in zip(self._noise, self._draws, strict=True):
                table[seed, part] = draw(table[seed, part].shape, device=device)

    def unstack(self) -> None:
        """Bring each seed's own networks up to date."""
        for name in self.state.keys() - SHARED:
            torch._foreach_copy_([step.state[name] for step in self.steps], self.state[name].unbind())
