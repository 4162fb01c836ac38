"""Whole episodes from several simulators in step, so that one call of the policy serves them all."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self, TypeAlias

import gymnasium as gym
import numpy as np

from offbench.collect.batches import Array, Batch, concatenate, stack, take
from offbench.collect.policies import Behaviour
from offbench.errors import InputError

Env: TypeAlias = gym.Env[Any, Any]

# More would outgrow the processor's cache, which costs more than the larger batch saves.
MAX_SIMULATORS = 32


class Episodes(NamedTuple):
    """Steps in episode order. The fields after `truncations` have one row per episode."""

    observations: Batch
    actions: Array
    log_probs: Array
    rewards: Array
    terminations: Array
    truncations: Array
    final_observations: Batch
    lengths: Array
    seeds: Array

    @property
    def returns(self) -> Array:
        return np.add.reduceat(self.rewards, self.lengths.cumsum() - self.lengths)

    def covering(self, steps: int) -> "Episodes":
        """The fewest leading episodes that hold `steps` steps."""
        count = int(np.searchsorted(self.lengths.cumsum(), steps)) + 1
        per_step, per_episode = slice(self.lengths[:count].sum()), slice(count)
        return Episodes(*take(self[:6], per_step), *take(self[6:], per_episode))


class Simulators:
    """Copies of one environment, built as they are needed and kept between rollouts."""

    def __init__(self, make_env: Callable[[], Env]) -> None:
        self._make_env = make_env
        first = make_env()
        self._envs = [first]
        self.observation_space, self.action_space = first.observation_space, first.action_space
        spec = first.spec
        if spec is None or spec.max_episode_steps is None:
            self.close()
            raise InputError("The environment has no time limit. Give gymnasium.make a max_episode_steps.")
        self.spec, self.horizon = spec, spec.max_episode_steps

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def roll_out(self, policy: Behaviour, steps: int, rng: np.random.Generator) -> Episodes:
        """Whole episodes in order of their start: at least `steps` steps, and less than a horizon more."""
        space = self.observation_space
        count = min(MAX_SIMULATORS, -(-steps // self.horizon))
        self._envs += [self._make_env() for _ in range(count - len(self._envs))]
        envs = self._envs[:count]
        seeds: list[int] = []

        def reset(env: Env) -> Any:
            seeds.append(int(rng.integers(2**63)))
            return env.reset(seed=seeds[-1])[0]

        latest = [reset(env) for env in envs]
        episodes = list(range(count))
        start_ticks = [0] * count
        finals: dict[int, Batch] = {}
        observations, actions, owners, rewards, terminations, truncations = [], [], [], [], [], []
        finished_steps = 0
        while envs:
            observations.append(stack(space, latest))
            actions.append(policy.sample(observations[-1], rng))
            # The copy keeps the log true where an environment edits its action in place.
            results = [env.step(action) for env, action in zip(envs, actions[-1].copy(), strict=True)]
            following, paid, terminated, truncated, _ = zip(*results, strict=True)
            latest = list(following)
            owners += episodes
            rewards += paid
            terminations += terminated
            truncations += truncated
            if not (any(terminated) or any(truncated)):
                continue
            for i in reversed([i for i in range(len(envs)) if terminated[i] or truncated[i]]):
                finals[episodes[i]] = stack(space, latest[i : i + 1])
                finished_steps += len(actions) - start_ticks[episodes[i]]
                # Each running episode may still fill its horizon, and none is ever cut short.
                if finished_steps + (len(envs) - 1) * self.horizon < steps:
                    episodes[i] = len(seeds)
                    start_ticks.append(len(actions))
                    latest[i] = reset(envs[i])
                else:
                    del envs[i], episodes[i], latest[i]

        order = np.argsort(owners, kind="stable")
        logged_observations = take(concatenate(observations), order)
        logged_actions = np.concatenate(actions)[order]
        return Episodes(
            observations=logged_observations,
            actions=logged_actions,
            # From the rounded actions, which are the ones executed and stored.
            log_probs=policy.log_prob(logged_observations, logged_actions),
            rewards=np.array(rewards, dtype=np.float64)[order],
            terminations=np.array(terminations, dtype=bool)[order],
            truncations=np.array(truncations, dtype=bool)[order],
            final_observations=concatenate([finals[episode] for episode in range(len(seeds))]),
            lengths=np.bincount(owners),
            seeds=np.array(seeds),
        )
