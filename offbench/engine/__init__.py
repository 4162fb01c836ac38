"""The update loop. An algorithm is its networks and its losses; `fit` does the rest."""

from offbench.engine.actors import CategoricalActor, GaussianActor, SquashedGaussianActor
from offbench.engine.algorithm import Adam, Algorithm, Settings, Target
from offbench.engine.batch import Batch
from offbench.engine.loop import fit
from offbench.engine.networks import MLP, Critics, Scalar, observation_network
from offbench.engine.policy import Policy
from offbench.engine.problem import Problem

__all__ = [
    "MLP",
    "Adam",
    "Algorithm",
    "Batch",
    "CategoricalActor",
    "Critics",
    "GaussianActor",
    "Policy",
    "Problem",
    "Scalar",
    "Settings",
    "SquashedGaussianActor",
    "Target",
    "fit",
    "observation_network",
]
