"""Networks."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from offbench.engine.problem import Problem


class MLP(nn.Sequential):
    def __init__(
        self, inputs: int, hidden: Sequence[int], outputs: int, *, activation: type[nn.Module] = nn.ReLU
    ) -> None:
        layers: list[nn.Module] = []
        for fan_in, fan_out in pairwise([inputs, *hidden, outputs]):
            layers += [nn.Linear(fan_in, fan_out), activation()]
        super().__init__(*layers[:-1])


class OneHotEmbedding(nn.Embedding):
    def forward(self, input: Tensor) -> Tensor:
        return input @ self.weight


def observation_network(problem: Problem, hidden: Sequence[int], outputs: int) -> nn.Module:
    """An MLP over observations. For discrete ones, its first layer is an embedding."""
    if problem.discrete_observations and hidden:
        embedding = OneHotEmbedding(problem.observation_size, hidden[0])
        return nn.Sequential(embedding, nn.ReLU(), *MLP(hidden[0], hidden[1:], outputs))
    return MLP(problem.observation_size, hidden, outputs)


class Critics(nn.Module):
    """Independent Q-networks. Their values are stacked along a new first dimension."""

    def __init__(self, problem: Problem, hidden: Sequence[int], count: int = 2) -> None:
        super().__init__()
        self.head_per_action = problem.discrete_actions
        self.members = nn.ModuleList(
            observation_network(problem, hidden, problem.action_size)
            if self.head_per_action
            else MLP(problem.observation_size + problem.action_size, hidden, 1)
            for _ in range(count)
        )

    def forward(self, observations: Tensor, actions: Tensor) -> Tensor:
        """`actions` may have more leading dimensions than `observations`: several for each."""
        if self.head_per_action:
            return torch.stack([(member(observations) * actions).sum(-1) for member in self.members])
        inputs = torch.cat([observations.expand(*actions.shape[:-1], -1), actions], dim=-1)
        return torch.stack([member(inputs).squeeze(-1) for member in self.members])


class Scalar(nn.Module):
    """One learned number, such as the logarithm of a temperature."""

    def __init__(self, value: float = 0.0) -> None:
        super().__init__()
        self.value = nn.Parameter(torch.tensor(value))

    def forward(self) -> Tensor:
        return self.value
