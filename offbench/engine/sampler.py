"""The log on the training device, and batches drawn from it."""

import warnings
import weakref
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from offbench.data import Array, Data
from offbench.engine.algorithm import Settings
from offbench.engine.batch import Batch
from offbench.engine.policy import Policy

COLUMNS = ("observations", "actions", "rewards", "next_observations", "terminations")

_resident: weakref.WeakValueDictionary[tuple[int, str], Tensor] = weakref.WeakValueDictionary()


def _on_device(array: Array, device: str) -> Tensor:
    """The seeds of a stack share one copy of the log. An array that can be written to may have changed."""
    tensor = _resident.get((id(array), device))
    if tensor is None or array.flags.writeable:
        with warnings.catch_warnings():
            # On the CPU the tensor shares the read-only array. Nothing writes to it.
            warnings.filterwarnings("ignore", "The given NumPy array is not writable")
            tensor = _resident[id(array), device] = torch.from_numpy(np.ascontiguousarray(array)).to(device)
        # While the tensor lives, no other array can come to have this id.
        weakref.finalize(tensor, id, array)
    return tensor


class Sampler:
    def __init__(
        self,
        data: Data,
        extras: Mapping[str, Array],
        policy: Policy,
        discount: float,
        device: str,
        draw_from: Array | None = None,
    ) -> None:
        config: Settings = policy.algorithm.config
        for name, values in extras.items():
            if len(values) != len(data):
                raise ValueError(f"extras[{name!r}] has {len(values)} rows, and the data {len(data)}.")
        self.extra_names = list(extras)
        arrays = {name: getattr(data, name) for name in [*COLUMNS, "truncations"]}
        if policy.algorithm.windows:
            starts, lengths = data.episode_starts, data.episode_lengths
            arrays |= {"last": np.repeat(starts + lengths - 1, lengths)}
        if draw_from is not None or (
            policy.algorithm.windows and policy.algorithm.windows.from_episode_starts
        ):
            arrays["drawable"] = data.episode_starts if draw_from is None else draw_from
        if taken := extras.keys() & arrays.keys():
            raise ValueError(f"extras cannot have the name {min(taken)!r}, which the data uses.")
        arrays |= extras
        self.names = list(arrays)
        self.columns = [_on_device(array, device) for array in arrays.values()]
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
        count = len(whole.get("drawable", whole["rewards"]))
        if self.batch_size < count:
            rows = torch.randint(count, (self.batch_size,), device=device)
        else:
            rows = torch.arange(count, device=device)
        first = whole["drawable"][rows] if "drawable" in whole else rows
        if windows is None:
            return first, None
        rows, last = first[:, None] + torch.arange(windows.length, device=device), whole["last"][first, None]
        return rows.minimum(last), rows <= last
