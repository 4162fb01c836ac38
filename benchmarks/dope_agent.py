"""An agent that learns nothing, and samples from the DOPE policy in the `weights.npz` beside it."""

from pathlib import Path
from typing import Any

import numpy as np


class Policy:
    def __init__(self, weights: dict[str, Any]) -> None:
        self.weights = weights
        self.reset(0, 0)

    def reset(self, count: int, seed: int) -> None:
        self.random = np.random.default_rng(seed)

    def layer(self, name: str, inputs: Any) -> Any:
        return inputs @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]

    def moments(self, observations: Any) -> tuple[Any, Any]:
        hidden = self.layer("fc1", self.layer("fc0", observations).clip(min=0)).clip(min=0)
        return self.layer("last_fc", hidden), np.exp(self.layer("last_fc_log_std", hidden).clip(-5, 2))

    def act(self, observations: Any) -> Any:
        return np.tanh(self.random.normal(*self.moments(observations)))

    def log_prob(self, observations: Any, actions: Any) -> Any:
        mean, spread = self.moments(observations)
        latent = np.arctanh(np.clip(actions.astype(np.float64), -1 + 1e-7, 1 - 1e-7))
        gaussian = -0.5 * ((latent - mean) / spread) ** 2 - np.log(spread * np.sqrt(2 * np.pi))
        return (gaussian + 2 * np.log(np.cosh(latent))).sum(-1)


def train(data: Any, run: Any) -> Policy:
    return Policy(dict(np.load(Path(__file__).with_name("weights.npz"))))
