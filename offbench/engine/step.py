"""One whole update as a function of tensors: sampling, losses, gradients, Adam and target averaging."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call

from offbench.engine import adam
from offbench.engine.algorithm import Algorithm, Target
from offbench.engine.sampler import Sampler

CHUNK = 200
"""The updates between two visits by the host, to log and to refill the schedule."""

PERIODS = (1, 2, 4, 5, 8, 10)
"""They divide `CHUNK`, and are short enough to unroll."""

State = dict[str, Tensor]


@dataclass(frozen=True)
class Layout:
    """Where each parameter of a network lies in its flat buffer."""

    shapes: dict[str, torch.Size]

    def views(self, flat: Tensor) -> dict[str, Tensor]:
        pieces = flat.split([shape.numel() for shape in self.shapes.values()])
        return {name: p.view(shape) for (name, shape), p in zip(self.shapes.items(), pieces, strict=True)}


class Step:
    """Calling it with `state` and the sampler's columns updates `state` in place and returns the metrics."""

    def __init__(self, algorithm: Algorithm, sampler: Sampler, total: int, device: str) -> None:
        self.algorithm, self.sampler, self.total = algorithm, sampler, total
        self.optimizers = algorithm.optimizers()
        self.metric_names: list[str] = []
        self.flops: dict[str, float] = {}
        """Of one update's matrix products, by precision. Tracing counts them."""
        self.layouts: dict[str, Layout] = {}
        self.targets: dict[str, tuple[str, Target]] = {}
        self.state: State = {
            "row": torch.zeros(1, dtype=torch.int64, device=device),
            "schedule": torch.zeros(CHUNK, len(self.optimizers), 3, device=device),
            "progress": torch.zeros(CHUNK, device=device),
        }
        networks = {name: algorithm.get_submodule(name) for name in self.optimizers}
        for name, network in networks.items():
            flat = self._flatten(name, network)
            self.state |= {f"{name}/mean": torch.zeros_like(flat), f"{name}/square": torch.zeros_like(flat)}
        for name, module in algorithm.named_modules():
            if isinstance(module, Target):
                sources = [source for source, network in networks.items() if module.follows(network)]
                if not sources:
                    raise ValueError(f"The target {name!r} must follow a network named in optimizers().")
                self.targets[name] = sources[0], module
                self._flatten(name, module)
        # Networks that an earlier phase trained. As state, they can differ between the seeds of a stack.
        moving = {key for layout in self.layouts.values() for key in layout.shapes}
        self.fixed = [key for key, _ in algorithm.named_parameters() if key not in moving]
        self.state |= {f"fixed/{key}": algorithm.get_parameter(key).data for key in self.fixed}
        delays = [spec.every for spec in self.optimizers.values()]
        self.period = math.lcm(*delays, *(target.every for _, target in self.targets.values()))
        if self.period not in PERIODS:
            raise ValueError(f"The values of `every` must all divide one of {PERIODS}.")
        held = [id(parameter) for network in networks.values() for parameter in network.parameters()]
        if len(held) != len(set(held)):
            raise ValueError("Two networks named in optimizers() share a parameter; give it to one of them.")

    def _flatten(self, name: str, network: nn.Module) -> Tensor:
        """Move the network's parameters into one buffer, so that Adam is one pass over it."""
        parameters = dict(network.named_parameters(prefix=name))
        flat = torch.cat([parameter.detach().flatten() for parameter in parameters.values()])
        self.layouts[name] = Layout({key: parameter.shape for key, parameter in parameters.items()})
        for key, view in self.layouts[name].views(flat).items():
            parameters[key].data = view
        self.state[f"{name}/weights"] = flat
        return flat

    @property
    def device(self) -> torch.device:
        return self.state["row"].device

    @property
    def inputs(self) -> list[Tensor]:
        return [*self.state.values(), *self.sampler.columns]

    def run(self, count: int | None = None) -> Tensor:
        """Eagerly, on its own state."""
        return self(self.state, self.sampler.columns, count)

    def prepare(self, done: int) -> None:
        """Tabulate what depends on the update's number, for the next `CHUNK` updates."""
        numbers = done + np.arange(CHUNK)
        table = np.array([adam.tabulate(spec, numbers, self.total) for spec in self.optimizers.values()])
        self.state["schedule"].copy_(torch.from_numpy(table).permute(2, 0, 1))
        self.state["progress"].copy_(torch.from_numpy(numbers / self.total))
        self.state["row"].zero_()

    def __call__(self, state: State, columns: list[Tensor], count: int | None = None) -> Tensor:
        """`period` updates, or the first `count` of them. Compiled, each has only the work that it needs."""
        for number in range(1, (count or self.period) + 1):
            metrics = self._update(state, columns, number)
        return metrics

    def _update(self, state: State, columns: list[Tensor], number: int) -> Tensor:
        due = [name for name, spec in self.optimizers.items() if number % spec.every == 0]
        weights = {name: layout.views(state[f"{name}/weights"]) for name, layout in self.layouts.items()}
        for name in self.optimizers:
            weights[name] = {key: view.detach().requires_grad_() for key, view in weights[name].items()}
        schedule, progress = (
            state[name].index_select(0, state["row"])[0] for name in ("schedule", "progress")
        )
        with torch.enable_grad():
            merged = {key: view for views in weights.values() for key, view in views.items()}
            merged |= {key: state[f"fixed/{key}"] for key in self.fixed}
            losses = functional_call(self.algorithm, merged, self.sampler.sample(columns, progress))
            gradients = {name: self._gradient(name, losses, weights[name]) for name in due}
        self.metric_names = list(losses)
        with torch.no_grad():
            metrics = torch.stack([loss.detach().float().mean() for loss in losses.values()])
            for (name, spec), scalars in zip(self.optimizers.items(), schedule, strict=True):
                if name in due:
                    buffers = (state[f"{name}/{part}"] for part in ("weights", "mean", "square"))
                    adam.apply(spec, scalars, gradients[name], *buffers)
            for name, (source, target) in self.targets.items():
                if number % target.every == 0:
                    state[f"{name}/weights"].lerp_(state[f"{source}/weights"], target.tau)
            state["row"].add_(1)
        return metrics

    @staticmethod
    def _gradient(name: str, losses: dict[str, Tensor], weights: dict[str, Tensor]) -> Tensor:
        if name not in losses or losses[name].ndim != 0:
            raise ValueError(f"losses() must return a scalar named {name!r}, since optimizers() names it.")
        parts = torch.autograd.grad(
            losses[name], list(weights.values()), retain_graph=True, materialize_grads=True
        )
        return torch.cat([part.flatten() for part in parts])
