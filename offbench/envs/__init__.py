"""Simulators. Importing this package registers `toy/ood-v0` with Gymnasium."""

import gymnasium

from offbench.envs.toy import HORIZON, ToyEnv

gymnasium.register("offbench/FrankaKitchen-v1", "offbench.envs.kitchen:make", max_episode_steps=280)
gymnasium.register("toy/ood-v0", "offbench.envs.toy:ToyEnv", max_episode_steps=HORIZON)
gymnasium.register("offbench/ICU-Sepsis-v2", "offbench.envs.sepsis:make", max_episode_steps=500)

__all__ = ["ToyEnv"]
