"""Networks that each learn from a half of the log. Their spread reflects its size; each has unseen rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from offbench.data import Array, Run
from offbench.engine import MLP, Adam, Algorithm, Batch, Policy, Problem, Settings, fit
from offbench.ope.study import Study

CHUNK = 8192


@dataclass(frozen=True, kw_only=True)
class EnsembleSettings(Settings):
    members: int = 4
    hidden: tuple[int, ...] = (128, 128)
    lr: float = 1e-3
    precision: Literal["auto", "float32"] = "float32"


class Members(nn.Module):
    def __init__(self, config: EnsembleSettings, inputs: int, outputs: int) -> None:
        super().__init__()
        self.members = nn.ModuleList(MLP(inputs, config.hidden, outputs) for _ in range(config.members))

    def forward(self, *inputs: Tensor) -> Tensor:
        joined = torch.cat(inputs, dim=-1)
        return torch.stack([member(joined) for member in self.members])


class Ensemble(Algorithm):
    networks: Members

    def optimizers(self) -> dict[str, Adam]:
        return {"networks": Adam(self.config.lr, cosine=True)}

    def errors(self, batch: Batch) -> Tensor:
        """Members by rows."""
        raise NotImplementedError

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        return {"networks": (batch.extras["halves"].T * self.errors(batch)).mean(-1).sum()}


def fit_ensemble(
    kind: type[Ensemble],
    config: EnsembleSettings,
    study: Study,
    steps: int,
    seed: int = 0,
    extras: Mapping[str, Array] | None = None,
    **options: Any,
) -> Policy:
    """`options` are those of `fit`."""
    run = Run(steps, seed, device=study.device, on_log=lambda step, _: study.on_progress(step, steps))
    # A log of one row has no second half.
    halves = study.halves[: config.members] | (study.blocks[-1] == 0)
    extras = {"halves": halves.T.astype(np.float32), **(extras or {})}
    with torch.random.fork_rng(devices=[]):
        return fit(kind, config, study.log, run, extras=extras, **options)


def steps_for(study: Study, most: int) -> int:
    """For a supervised fit: about 30 passes, which is too few to learn a small log by heart."""
    return int(np.clip(len(study.log) // 8, 200, most))


@torch.no_grad()
def in_chunks(function: Callable[..., Tensor], *columns: Array) -> Array:
    """`function` gives members by rows, and perhaps more dimensions."""
    chunks = range(0, len(columns[0]), CHUNK)
    return torch.cat(
        [function(*(torch.tensor(c[n : n + CHUNK]) for c in columns)) for n in chunks], 1
    ).numpy()


def unseen(study: Study, outputs: Array) -> Array:
    """For each row, the mean output of the members that did not learn from it."""
    others = ~study.halves[: len(outputs)]
    weights = others.reshape(*others.shape, *[1] * (outputs.ndim - 2))
    return np.asarray(np.where(weights, outputs, 0).sum(0, dtype=np.float64) / weights.sum(0))


def encoded_actions(study: Study, actions: Array) -> Array:
    """As the networks see them."""
    problem = Problem.of(study.log)
    codec = Policy(Algorithm(Settings(standardize=False), problem)).fit_units(study.log).actions
    return np.asarray(codec(torch.tensor(actions)).numpy())
