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

    def act(self, observations: Any) -> Any:
        hidden = self.layer("fc1", self.layer("fc0", observations).clip(min=0)).clip(min=0)
        spread = np.exp(self.layer("last_fc_log_std", hidden).clip(-5, 2))
        return np.tanh(self.random.normal(self.layer("last_fc", hidden), spread))


def train(data: Any, run: Any) -> Policy:
    return Policy(dict(np.load(Path(__file__).with_name("weights.npz"))))
