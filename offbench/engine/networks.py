"""Networks."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from offbench.engine.problem import Problem


class MLP(nn.Sequential):
    def __init__(
        self,
        inputs: int,
        hidden: Sequence[int],
        outputs: int,
        *,
        activation: type[nn.Module] = nn.ReLU,
        layer_norm: bool = False,
    ) -> None:
        layers: list[nn.Module] = []
        for fan_in, fan_out in pairwise([inputs, *hidden]):
            layers += [
                nn.Linear(fan_in, fan_out),
                activation(),
                *([nn.LayerNorm(fan_out)] if layer_norm else []),
            ]
        super().__init__(*layers, nn.Linear([inputs, *hidden][-1], outputs))


class OneHotEmbedding(nn.Embedding):
    def forward(self, input: Tensor) -> Tensor:
        return input @ self.weight


def observation_network(problem: Problem, hidden: Sequence[int], outputs: int) -> nn.Module:
    """An MLP over observations. For discrete ones, its first layer is an embedding."""
    if problem.discrete_observations and hidden:
        embedding = OneHotEmbedding(problem.observation_size, hidden[0])
        return nn.Sequential(embedding, nn.ReLU(), *MLP(hidden[0], hidden[1:], outputs))
    return MLP(problem.observation_size, hidden, outputs)


def beside(observations: Tensor, *others: Tensor) -> Tensor:
    """Join inputs. The others may have more leading dimensions: several of them for each observation."""
    return torch.cat([observations.expand(*others[0].shape[:-1], -1), *others], dim=-1)


class Critics(nn.Module):
    """Independent Q-networks. Their values are stacked along a new first dimension."""

    def __init__(self, problem: Problem, hidden: Sequence[int], count: int = 2, **options: Any) -> None:
        """`options` are those of `MLP`, for continuous actions."""
        super().__init__()
        self.head_per_action = problem.discrete_actions
        self.members = nn.ModuleList(
            observation_network(problem, hidden, problem.action_size)
            if self.head_per_action
            else MLP(problem.observation_size + problem.action_size, hidden, 1, **options)
            for _ in range(count)
        )

    def forward(self, observations: Tensor, actions: Tensor) -> Tensor:
        """`actions` may have more leading dimensions than `observations`: several for each."""
        if self.head_per_action:
            return torch.stack([(member(observations) * actions).sum(-1) for member in self.members])
        inputs = beside(observations, actions)
        return torch.stack([member(inputs).squeeze(-1) for member in self.members])


class StackedCritics(nn.Module):
    """Many Q-networks for continuous actions, as batched products. Each may be given its own actions."""

    def __init__(self, problem: Problem, hidden: Sequence[int], count: int) -> None:
        super().__init__()
        sizes = list(pairwise([problem.observation_size + problem.action_size, *hidden, 1]))

        def uniform(fan_in: int, *shape: int) -> Tensor:
            return torch.empty(count, *shape).uniform_(-(fan_in**-0.5), fan_in**-0.5)

        self.weights = nn.ParameterList(uniform(fan_in, fan_in, fan_out) for fan_in, fan_out in sizes)
        self.biases = nn.ParameterList(uniform(fan_in, 1, fan_out) for fan_in, fan_out in sizes)

    def forward(self, observations: Tensor, actions: Tensor) -> Tensor:
        values = beside(observations, actions).expand(len(self.weights[0]), -1, -1)
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            values = torch.baddbmm(bias, values.relu() if layer else values, weight)
        return values.squeeze(-1)


class Scalar(nn.Module):
    """One learned number, such as the logarithm of a temperature."""

    def __init__(self, value: float = 0.0) -> None:
        super().__init__()
        self.value = nn.Parameter(torch.tensor(value))

    def forward(self) -> Tensor:
        return self.value
