"""The log on the training device, and batches drawn from it."""

import warnings
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from offbench.data import Array, Data
from offbench.engine.algorithm import Settings
from offbench.engine.batch import Batch
from offbench.engine.policy import Policy

COLUMNS = ("observations", "actions", "rewards", "next_observations", "terminations")


class Sampler:
    def __init__(self, data: Data, extras: Mapping[str, Array], policy: Policy, discount: float, device: str):
        config: Settings = policy.algorithm.config
        for name, values in extras.items():
            if len(values) != len(data):
                raise ValueError(f"extras[{name!r}] has {len(values)} rows, and the data {len(data)}.")
        self.extra_names = list(extras)
        with warnings.catch_warnings():
            # On the CPU the tensors share the read-only arrays. Nothing writes to them.
            warnings.filterwarnings("ignore", "The given NumPy array is not writable")
            arrays = [*(getattr(data, name) for name in COLUMNS), *extras.values()]
            self.columns = [torch.from_numpy(np.ascontiguousarray(array)).to(device) for array in arrays]
        self.policy = policy
        self.batch_size = config.batch_size
        self.discount = discount if config.discount is None else config.discount
        self.reward_shift = config.reward_shift
        self.reward_scale = config.reward_scale
        if config.return_range is not None:
            spread = float(np.ptp(data.episode_returns(within_horizon=False)))
            self.reward_scale *= config.return_range / spread if spread > 0 else 1

    def sample(self, columns: list[Tensor]) -> Batch:
        """`columns` is `self.columns`, or what a tracer has put in their place."""
        if self.batch_size < len(columns[0]):
            rows = torch.randint(len(columns[0]), (self.batch_size,), device=columns[0].device)
            columns = [column.index_select(0, rows) for column in columns]
        observations, actions, rewards, next_observations, terminations, *extras = columns
        return Batch(
            observations=self.policy.observations(observations),
            actions=self.policy.actions(actions).clamp(-1, 1),
            rewards=rewards * self.reward_scale + self.reward_shift,
            next_observations=self.policy.observations(next_observations),
            discounts=self.discount * (~terminations).float(),
            extras=dict(zip(self.extra_names, extras, strict=True)),
        )
