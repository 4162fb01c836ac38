"""One whole update as a function of tensors: sampling, losses, gradients, Adam and target averaging."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call

from offbench.engine.algorithm import Adam, Algorithm, Target
from offbench.engine.sampler import Sampler

CHUNK = 200
"""The updates between two visits by the host, to log and to refill the schedule."""
BETAS, EPSILON = (0.9, 0.999), 1e-8

State = dict[str, Tensor]


@dataclass(frozen=True)
class Layout:
    """Where each parameter of a network lies in its flat buffer."""

    shapes: dict[str, torch.Size]

    def views(self, flat: Tensor) -> dict[str, Tensor]:
        pieces = flat.split([shape.numel() for shape in self.shapes.values()])
        return {name: p.view(shape) for (name, shape), p in zip(self.shapes.items(), pieces, strict=True)}


def _flushed(moment: Tensor) -> Tensor:
    # A dead unit's moments decay into denormal numbers, which CPUs are many times slower at.
    return torch.where(moment.abs() < 1e-30, 0.0, moment)


class Step:
    """Calling it with `state` and the sampler's columns updates `state` in place and returns the metrics."""

    def __init__(self, algorithm: Algorithm, sampler: Sampler, total: int, device: str) -> None:
        self.algorithm, self.sampler, self.total = algorithm, sampler, total
        self.optimizers = algorithm.optimizers()
        self.metric_names: list[str] = []
        self.layouts: dict[str, Layout] = {}
        self.targets: dict[str, tuple[str, float]] = {}
        self.state: State = {
            "row": torch.zeros(1, dtype=torch.int64, device=device),
            "schedule": torch.zeros(CHUNK, len(self.optimizers), 2, device=device),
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
                self.targets[name] = sources[0], module.tau
                self._flatten(name, module)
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

    def prepare(self, done: int) -> None:
        """Tabulate Adam's scalars for the next `CHUNK` updates; the step then needs no powers or cosines."""
        number = done + 1 + np.arange(CHUNK)

        def scalars(adam: Adam) -> list[np.ndarray]:
            decay = 0.5 * (1 + np.cos(np.pi * (number - 1) / self.total)) if adam.cosine else 1
            correction = np.sqrt(1 - BETAS[1] ** number)
            return [adam.lr * decay * correction / (1 - BETAS[0] ** number), EPSILON * correction]

        table = np.array([scalars(adam) for adam in self.optimizers.values()])
        self.state["schedule"].copy_(torch.from_numpy(table).permute(2, 0, 1))
        self.state["row"].zero_()

    def __call__(self, state: State, columns: list[Tensor]) -> Tensor:
        weights = {name: layout.views(state[f"{name}/weights"]) for name, layout in self.layouts.items()}
        for name in self.optimizers:
            weights[name] = {key: view.detach().requires_grad_() for key, view in weights[name].items()}
        with torch.enable_grad():
            merged = {key: view for views in weights.values() for key, view in views.items()}
            losses = functional_call(self.algorithm, merged, self.sampler.sample(columns))
            gradients = [self._gradient(name, losses, weights[name]) for name in self.optimizers]
        self.metric_names = list(losses)
        with torch.no_grad():
            metrics = torch.stack([loss.detach().float().mean() for loss in losses.values()])
            schedule = state["schedule"].index_select(0, state["row"])[0]
            for name, gradient, (rate, epsilon) in zip(self.optimizers, gradients, schedule, strict=True):
                mean, square = state[f"{name}/mean"], state[f"{name}/square"]
                mean.copy_(_flushed(mean + (1 - BETAS[0]) * (gradient - mean)))
                square.copy_(_flushed(BETAS[1] * square + (1 - BETAS[1]) * gradient * gradient))
                state[f"{name}/weights"].sub_(rate * mean / (square.sqrt() + epsilon))
            for name, (source, tau) in self.targets.items():
                state[f"{name}/weights"].lerp_(state[f"{source}/weights"], tau)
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
