"""A trained algorithm as a policy: NumPy in, NumPy out, in the task's own units."""

from dataclasses import asdict
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from offbench.data import Array, Data
from offbench.engine.algorithm import Algorithm
from offbench.engine.problem import Codec, Problem


class Policy(nn.Module):
    def __init__(self, algorithm: Algorithm) -> None:
        super().__init__()
        problem = algorithm.problem
        self.algorithm = algorithm
        self.observations = Codec(problem.observation_size, problem.discrete_observations)
        self.actions = Codec(problem.action_size, problem.discrete_actions)

    def fit_units(self, data: Data) -> Self:
        self.actions.fit_space(data.action_space, data.actions)
        if self.observations.discrete:
            self.observations.fit_space(data.observation_space, data.observations)
        elif self.algorithm.config.standardize:
            self.observations.fit_moments(data.observations)
        return self

    def encode(self, observations: Array) -> Tensor:
        """Observations as the networks see them."""
        values = torch.tensor(np.asarray(observations), dtype=self.observations.center.dtype)
        return self.observations.forward(values)

    @torch.no_grad()
    def act(self, observations: Array) -> Array:
        return self.actions.decode(self.algorithm.act(self.encode(observations))).numpy()

    def __reduce__(self) -> tuple[Any, ...]:
        # Plain arrays and the agent's own classes, so that a frozen policy outlives changes to this one.
        arrays = {name: value.numpy().copy() for name, value in self.state_dict().items()}
        algorithm = self.algorithm
        config = type(algorithm.config), asdict(algorithm.config)
        return restore_v1, (type(algorithm), *config, asdict(algorithm.problem), arrays)


def restore_v1(
    algorithm: type[Algorithm],
    config_type: type[Any],
    config: dict[str, Any],
    problem: dict[str, Any],
    arrays: dict[str, Array],
) -> Policy:
    """Frozen policies call this by name."""
    with torch.random.fork_rng(devices=[]):
        policy = Policy(algorithm(config_type(**config), Problem(**problem)))
    policy.load_state_dict({name: torch.tensor(value) for name, value in arrays.items()})
    return policy.eval()
