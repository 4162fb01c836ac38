"""Any of d3rlpy's Q-learning algorithms, as a submission. Give it an interpreter of its own with --python."""

from dataclasses import dataclass, field, fields

import d3rlpy
import numpy as np
from gymnasium.spaces import Discrete


@dataclass
class Config:
    algorithm: str = "IQL"
    """Its class in `d3rlpy.algos`, such as `TD3PlusBC` or `DiscreteCQL`."""
    hidden: tuple[int, ...] = (256, 256)
    return_range: float | None = None
    cosine_actor: bool = False
    options: dict = field(default_factory=dict)
    """Passed on to the algorithm's config."""


class Policy:
    def __init__(self, algorithm, states):
        self.algorithm, self.states = algorithm, states

    def act(self, observations):
        return self.algorithm.predict(features(observations, self.states))


def features(observations, states):
    """d3rlpy takes only vectors, so `states` discrete ones go in one-hot."""
    return np.eye(states, dtype=np.float32)[observations] if states else observations


def episodes(data, states):
    # d3rlpy pairs each observation with the next, so an episode that was cut short needs one more row.
    ends = np.flatnonzero(data.terminations | data.truncations)
    for first, last in zip(np.flatnonzero(data.timesteps == 0), ends, strict=True):
        rows, terminated = np.arange(first, last + 1), bool(data.terminations[last])
        observations = data.observations[rows]
        if not terminated:
            rows, observations = (
                np.r_[rows, last],
                np.r_[observations, data.next_observations[last : last + 1]],
            )
        actions, rewards = data.actions[rows].reshape(len(rows), -1), data.rewards[rows, None]
        yield d3rlpy.dataset.Episode(features(observations, states), actions, rewards, terminated)


def train(data, run):
    d3rlpy.seed(run.seed)
    config, discrete = Config(**run.config), isinstance(data.action_space, Discrete)
    states = int(data.observation_space.n) if isinstance(data.observation_space, Discrete) else 0
    schema = getattr(d3rlpy.algos, f"{config.algorithm}Config")
    encoder = d3rlpy.models.VectorEncoderFactory(list(config.hidden))
    options = {field.name: encoder for field in fields(schema) if field.name.endswith("encoder_factory")}
    options["gamma"] = run.discount
    if not states:
        spread = data.observations.std(axis=0, dtype=np.float64)
        mean = data.observations.mean(axis=0, dtype=np.float64)
        options["observation_scaler"] = d3rlpy.preprocessing.StandardObservationScaler(mean, spread)
    if not discrete:
        bounds = data.action_space.low, data.action_space.high
        options["action_scaler"] = d3rlpy.preprocessing.MinMaxActionScaler(*bounds)
    if config.return_range:
        options["reward_scaler"] = d3rlpy.preprocessing.ReturnBasedRewardScaler(
            multiplier=config.return_range
        )
    if config.cosine_actor:
        schedule = d3rlpy.optimizers.CosineAnnealingLRFactory(run.steps)
        options["actor_optim_factory"] = d3rlpy.optimizers.AdamFactory(lr_scheduler_factory=schedule)
    algorithm = schema(**options | config.options).create(run.device if run.device != "cpu" else "cpu:0")
    log = d3rlpy.dataset.ReplayBuffer(
        d3rlpy.dataset.InfiniteBuffer(),
        episodes=list(episodes(data, states)),
        action_space=d3rlpy.ActionSpace.DISCRETE if discrete else d3rlpy.ActionSpace.CONTINUOUS,
        action_size=int(data.action_space.n) if discrete else data.actions.shape[1],
    )
    algorithm.fit(
        log,
        n_steps=run.steps,
        n_steps_per_epoch=run.steps,
        show_progress=False,
        logger_adapter=d3rlpy.logging.NoopAdapterFactory(),
        callback=lambda algorithm, epoch, step: run.log(step),
    )
    return Policy(algorithm, states)


def save(policy, folder):
    policy.algorithm.save(str(folder / "model.d3"))
    (folder / "states").write_text(str(policy.states))


def load(folder):
    return Policy(d3rlpy.load_learnable(str(folder / "model.d3")), int((folder / "states").read_text()))
