"""The update loop. An algorithm is its networks and its losses; `fit` does the rest."""

from offbench.engine.actors import CategoricalActor, GaussianActor, SquashedGaussianActor, cloning_actor
from offbench.engine.algorithm import Adam, Algorithm, Settings, Target, Windows
from offbench.engine.batch import Batch
from offbench.engine.lockstep import stack_seeds
from offbench.engine.loop import fit
from offbench.engine.networks import MLP, Critics, Scalar, StackedCritics, beside, observation_network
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
    "StackedCritics",
    "Target",
    "Windows",
    "beside",
    "cloning_actor",
    "fit",
    "observation_network",
    "stack_seeds",
]
