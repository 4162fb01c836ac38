"""ReBRAC (Tarasov et al., 2023): TD3+BC, deeper, with layer norm and a cloning penalty in the target too."""

from dataclasses import dataclass

import torch
from torch import Tensor

from offbench.data import Data, Run
from offbench.engine import Batch, Policy, fit, stack_seeds
from offbench_baselines import td3bc


@dataclass(frozen=True)
class Config(td3bc.TD3Settings):
    batch_size: int = 1024
    standardize: bool = False
    hidden: tuple[int, ...] = (256, 256, 256)
    lr: float = 1e-3
    actor_lr: float = 1e-3
    layer_norm: bool = True
    actor_penalty: float = 0.01
    critic_penalty: float = 0.01


class ReBRAC(td3bc.TD3BC):
    needs_next_actions = True

    def next_values(self, batch: Batch, actions: Tensor) -> Tensor:
        distances = batch.extras["has_next"] * (actions - batch.extras["next_actions"]).square().sum(-1)
        return super().next_values(batch, actions) - torch.mul(self.config.critic_penalty, distances)

    def actor_loss(self, values: Tensor, errors: Tensor) -> Tensor:
        lower = values.amin(0)
        cloning = torch.mul(self.config.actor_penalty, errors.square().sum(-1).mean())
        return cloning - lower.mean() / lower.abs().mean().detach()


def train(data: Data, run: Run) -> Policy:
    return fit(ReBRAC, Config(**run.config), data, run)


train_many = stack_seeds(train)
