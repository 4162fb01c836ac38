"""Decision Transformer (Chen et al., 2021): predict the action from the history and the wanted return."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from offbench.data import Array, Data, Run
from offbench.engine import (
    Adam,
    Algorithm,
    Batch,
    Policy,
    Problem,
    Settings,
    Windows,
    fit,
    logged,
    stack_seeds,
)


@dataclass(frozen=True)
class Config(Settings):
    batch_size: int = 64
    context: int = 20
    width: int = 128
    blocks: int = 3
    heads: int = 1
    dropout: float = 0.1
    lr: float = 1e-4
    weight_decay: float = 1e-4
    warmup: float = 0.1
    max_norm: float = 0.25
    timesteps: int = 1000
    """Later ones share the last one's embedding."""
    target_return: float | None = None
    """None is the best logged episode's."""


class DecisionTransformer(Algorithm):
    def __init__(self, config: Config, problem: Problem) -> None:
        super().__init__(config, problem)
        self.windows = Windows(config.context)
        width, sizes = config.width, (1, problem.observation_size, problem.action_size)
        self.model = nn.Module()
        self.model.embeddings = nn.ModuleList(nn.Linear(size, width) for size in sizes)
        self.model.clock = nn.Embedding(config.timesteps, width)
        self.model.first = nn.Sequential(nn.LayerNorm(width), nn.Dropout(config.dropout))
        self.model.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(
                width, config.heads, 4 * width, config.dropout, batch_first=True, norm_first=True
            )
            for _ in range(config.blocks)
        )
        self.model.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, problem.action_size), nn.Tanh())

    def optimizers(self) -> dict[str, Adam]:
        c = self.config
        return {"model": Adam(c.lr, warmup=c.warmup, weight_decay=c.weight_decay, max_norm=c.max_norm)}

    def predict(self, timesteps: Tensor, to_go: Tensor, observations: Tensor, actions: Tensor) -> Tensor:
        """Each step's action, from what comes before it: tokens go return, observation, action."""
        model: Any = self.model
        clock = model.clock(timesteps.clamp(max=self.config.timesteps - 1))
        kinds = zip(model.embeddings, (to_go[..., None], observations, actions), strict=True)
        tokens = model.first(torch.stack([embed(values) + clock for embed, values in kinds], 2).flatten(1, 2))
        causal = nn.Transformer.generate_square_subsequent_mask(tokens.shape[1], device=tokens.device)
        for block in model.blocks:
            tokens = block(tokens, causal, is_causal=True)
        return torch.as_tensor(model.head(tokens[:, 1::3]))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        extras = batch.extras
        predicted = self.predict(extras["timesteps"], extras["to_go"], batch.observations, batch.actions)
        errors = (predicted - batch.actions).square().mean(-1)
        return {"model": (extras["mask"] * errors).sum() / extras["mask"].sum()}


class Conditioned:
    """Keeps each episode's recent steps, and counts its rewards off the target."""

    def __init__(self, trained: Policy, target: float, unit: float) -> None:
        self.trained, self.target, self.unit = trained, target, unit

    def reset(self, count: int, seed: int) -> None:
        self.step, self.to_go = 0, torch.full((count,), self.target / self.unit)
        self.history: list[list[Tensor]] = []

    @torch.no_grad()
    def act(self, observations: Array) -> Array:
        transformer, count = self.trained.algorithm, len(observations)
        assert isinstance(transformer, DecisionTransformer)
        unknown = torch.zeros(count, transformer.problem.action_size)
        now = [torch.full((count,), self.step), self.to_go, self.trained.encode(observations), unknown]
        self.history = [*self.history, now][-transformer.config.context :]
        now[-1] = transformer.predict(
            *(torch.stack(column, 1) for column in zip(*self.history, strict=True))
        )[:, -1]
        self.step += 1
        return self.trained.actions.decode(now[-1]).numpy()

    def observe(self, rewards: Array) -> None:
        self.to_go = self.to_go - torch.tensor(rewards, dtype=torch.float32) / self.unit


def train(data: Data, run: Run) -> Conditioned:
    config, to_go = Config(**run.config), logged.returns_to_go(data, 1.0)
    unit = float(np.abs(to_go).max()) or 1.0
    extras = {"to_go": to_go / np.float32(unit), "timesteps": data.timesteps}
    target = float(data.episode_returns().max()) if config.target_return is None else config.target_return
    return Conditioned(fit(DecisionTransformer, config, data, run, extras=extras), target, unit)


train_many = stack_seeds(train)
