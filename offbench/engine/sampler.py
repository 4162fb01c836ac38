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
        arrays = {name: getattr(data, name) for name in [*COLUMNS, "truncations"]}
        if policy.algorithm.windows:
            starts = data.episode_starts
            lengths = np.diff(starts, append=len(data))
            arrays |= {"starts": starts, "last": np.repeat(starts + lengths - 1, lengths)}
        if taken := extras.keys() & arrays.keys():
            raise ValueError(f"extras cannot have the name {min(taken)!r}, which the data uses.")
        arrays |= extras
        self.names = list(arrays)
        with warnings.catch_warnings():
            # On the CPU the tensors share the read-only arrays. Nothing writes to them.
            warnings.filterwarnings("ignore", "The given NumPy array is not writable")
            self.columns = [
                torch.from_numpy(np.ascontiguousarray(array)).to(device) for array in arrays.values()
            ]
        self.policy = policy
        self.batch_size = config.batch_size
        self.discount = discount if config.discount is None else config.discount
        self.reward_shift = config.reward_shift
        self.reward_scale = config.reward_scale
        if config.return_range is not None:
            spread = float(np.ptp(data.episode_returns(within_horizon=False)))
            self.reward_scale *= config.return_range / spread if spread > 0 else 1

    def sample(self, columns: list[Tensor], progress: Tensor) -> Batch:
        """`columns` is `self.columns`, or what a tracer has put in their place."""
        whole, algorithm = dict(zip(self.names, columns, strict=True)), self.policy.algorithm
        rows, mask = self._rows(whole)
        drawn = {name: whole[name][rows] for name in [*COLUMNS, *self.extra_names]}
        extras = {name: drawn[name] for name in self.extra_names}
        if mask is not None:
            extras["mask"] = mask.float()
        if algorithm.needs_next_actions:
            has_next = ~(drawn["terminations"] | whole["truncations"][rows])
            extras["has_next"] = has_next.float()
            extras["next_actions"] = self.policy.actions(whole["actions"][rows + has_next]).clamp(-1, 1)
        return Batch(
            observations=self.policy.observations(drawn["observations"]),
            actions=self.policy.actions(drawn["actions"]).clamp(-1, 1),
            rewards=drawn["rewards"] * self.reward_scale + self.reward_shift,
            next_observations=self.policy.observations(drawn["next_observations"]),
            discounts=self.discount * (~drawn["terminations"]).float(),
            progress=progress,
            extras=extras,
        )

    def _rows(self, whole: dict[str, Tensor]) -> tuple[Tensor, Tensor | None]:
        windows, device = self.policy.algorithm.windows, whole["rewards"].device
        count = len(whole["starts" if windows and windows.from_episode_starts else "rewards"])
        if self.batch_size < count:
            rows = torch.randint(count, (self.batch_size,), device=device)
        else:
            rows = torch.arange(count, device=device)
        if windows is None:
            return rows, None
        first = whole["starts"][rows] if windows.from_episode_starts else rows
        rows, last = first[:, None] + torch.arange(windows.length, device=device), whole["last"][first, None]
        return rows.minimum(last), rows <= last
