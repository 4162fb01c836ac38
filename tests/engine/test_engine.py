import copy
import pickle
import pickletools
from dataclasses import replace

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from hypothesis import given
from hypothesis import strategies as st

from offbench.data import BudgetError, Data, Episode, Run
from offbench.engine import (
    MLP,
    Adam,
    Algorithm,
    Problem,
    Settings,
    SquashedGaussianActor,
    Target,
    Windows,
    execution,
    fit,
    logged,
    matmul,
    phase,
)
from offbench.engine.problem import Codec
from offbench_baselines import iql
from support import random_log

LOG = random_log(discrete=False, episodes=2, length=10)
WHOLE = Settings(batch_size=len(LOG), standardize=False)
SMALL = iql.Config(hidden=(8,), batch_size=8)


class Regression(Algorithm):
    """Each of its two losses depends on both networks."""

    def __init__(self, config, problem):
        super().__init__(config, problem)
        self.first, self.second = MLP(4, [5], 2), MLP(4, [5], 2)
        self.target = Target(self.first, 0.1)

    def optimizers(self):
        return {"first": Adam(0.01), "second": Adam(0.003, cosine=True)}

    def errors(self, observations, actions):
        first, second = self.first(observations), self.second(observations)
        return {
            "first": (first + second - actions).square().mean(),
            "second": (second - first * self.target(observations)).square().mean(),
        }

    def losses(self, batch):
        return self.errors(batch.observations, batch.actions)


def weights(module):
    return torch.cat([parameter.detach().flatten() for parameter in module.parameters()])


def test_updates_match_pytorchs_own_adam_schedule_and_averaging():
    steps = 250  # Past a refill of the schedule.
    torch.manual_seed(3)
    reference = Regression(WHOLE, None)
    adams = {
        name: torch.optim.Adam(getattr(reference, name).parameters(), spec.lr)
        for name, spec in reference.optimizers().items()
    }
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(adams["second"], steps)
    for _ in range(steps):
        reference.zero_grad()
        for name, loss in reference.errors(torch.tensor(LOG.observations), torch.tensor(LOG.actions)).items():
            loss.backward(inputs=list(getattr(reference, name).parameters()), retain_graph=True)
        for stepper in (*adams.values(), schedule):
            stepper.step()
        for target, source in zip(reference.target.parameters(), reference.first.parameters(), strict=True):
            target.lerp_(source.detach(), 0.1)
    trained = fit(Regression, WHOLE, LOG, Run(steps, seed=3)).algorithm
    torch.testing.assert_close(weights(trained), weights(reference), atol=2e-4, rtol=0)


def test_a_resumed_fit_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    monkeypatch.setattr(phase, "CHECKPOINT_SECONDS", 0)

    def interrupt(step, metrics):
        if step == 400:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(iql.IQL, SMALL, LOG, Run(450, checkpoint_dir=tmp_path, on_log=interrupt))
    steps = []
    resumed = fit(
        iql.IQL, SMALL, LOG, Run(450, checkpoint_dir=tmp_path, on_log=lambda step, _: steps.append(step))
    )
    assert steps == [200, 400, 450]
    assert torch.equal(weights(resumed), weights(fit(iql.IQL, SMALL, LOG, Run(450))))


def test_phases_share_the_budget_and_not_their_random_numbers():
    run = Run(10)
    first, second = fit(iql.IQL, SMALL, LOG, run, steps=5), fit(iql.IQL, SMALL, LOG, run)
    assert run.step == 10
    assert not torch.equal(weights(first), weights(second))
    with pytest.raises(BudgetError, match="has 0 left"):
        fit(iql.IQL, SMALL, LOG, run, steps=1)


def test_a_step_that_reads_a_value_back_trains_eagerly_and_says_so(monkeypatch, capsys):
    class Branching(Regression):
        def losses(self, batch):
            assert batch.rewards.sum() != 0
            return super().losses(batch)

    monkeypatch.setattr(execution, "COMPILE_FROM_STEPS", 0)
    fallen_back = fit(Branching, Settings(batch_size=4), LOG, run := Run(3))
    assert run.execution["mode"] == "eager"
    assert "Training without the compiled step" in capsys.readouterr().err
    assert torch.equal(
        weights(fallen_back), weights(fit(Regression, Settings(batch_size=4), LOG, Run(3, eager=True)))
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda self: setattr(self, "second", self.first), "share a parameter"),
        (lambda self: setattr(self, "target", Target(copy.deepcopy(self.first), 1)), "must follow a network"),
        (lambda self: setattr(self, "losses", lambda batch: {}), "a scalar named 'first'"),
    ],
)
def test_a_misdeclared_algorithm_is_named(change, message):
    class Faulty(Regression):
        def __init__(self, config, problem):
            super().__init__(config, problem)
            change(self)

    with pytest.raises(ValueError, match=message):
        fit(Faulty, WHOLE, LOG, Run(1))


def test_batches_carry_scaled_rewards_discounts_and_extras():
    episodes = [Episode(np.zeros((2, 4)), np.zeros((1, 2)), np.array([r]), r > 1) for r in (1.0, 5.0)]
    data, batches = Data.from_episodes(episodes, LOG.observation_space, LOG.action_space, 1), []

    class Watching(Regression):
        def losses(self, batch):
            batches.append(batch)
            return super().losses(batch)

    config = Settings(return_range=8, reward_scale=10, reward_shift=-1)
    fit(Watching, config, data, Run(1, discount=0.5), extras={"row": np.arange(2)})
    assert batches[0].backup(torch.tensor(100.0)).tolist() == [19 + 50, 99]
    assert batches[0].extras["row"].tolist() == [0, 1]


def test_a_frozen_policy_holds_no_object_of_the_engine():
    frozen = pickle.dumps(fit(iql.IQL, SMALL, LOG, Run(1)))
    words = {word for _, word, _ in pickletools.genops(frozen) if isinstance(word, str)}
    assert {word for word in words if word.startswith(("offbench.", "torch"))} == {"offbench.engine.policy"}
    assert "Policy" not in words


@given(st.floats(-1e3, 1e3), st.floats(0.1, 1e3), st.floats(0, 1))
def test_actions_come_back_in_their_own_units(low, width, share):
    space, codec = Box(np.float32(low), np.float32(low + width), (1,)), Codec(1, discrete=False)
    codec.fit_space(space, np.empty((0, 1)))
    action = torch.tensor([low + share * width])
    assert float(codec(action)) == pytest.approx(2 * share - 1, abs=3e-3)
    assert float(codec.decode(codec(action))) == pytest.approx(float(action), abs=1e-3)


def test_unbounded_actions_take_the_logs_range_and_discrete_ones_keep_their_start():
    unbounded, discrete = Codec(1, discrete=False), Codec(3, discrete=True)
    unbounded.fit_space(Box(0, np.inf, (1,)), np.array([[2.0], [8.0]]))
    discrete.fit_space(Discrete(3, start=-1), np.array([0]))
    assert unbounded.decode(torch.tensor([[-1.0], [9.0]])).tolist() == [[0], [8]]
    assert discrete(torch.tensor([-1])).tolist() == [[1, 0, 0]]
    assert discrete.decode(torch.tensor([2])).tolist() == [1]


def test_a_sensors_unit_does_not_change_the_policy():
    scale = np.float32([2**-20, 2**20, 1, 0])
    logs = [
        replace(LOG, observations=LOG.observations * s, next_observations=LOG.next_observations * s)
        for s in (scale, np.sign(scale))
    ]
    one, other = (fit(iql.IQL, SMALL, log, Run(20)).act(log.observations) for log in logs)
    np.testing.assert_allclose(one, other, atol=1e-6)


def test_the_squashed_gaussians_density_is_pytorchs():
    torch.manual_seed(0)
    actor, observations = SquashedGaussianActor(Problem(4, 2, False, False), [5]), torch.randn(6, 4)
    actions, log_probs = actor.sample(observations, 3)
    mean, log_std = actor.moments(observations).chunk(2, -1)
    normal = torch.distributions.Normal(mean, log_std.exp())
    squashed = torch.distributions.TransformedDistribution(normal, torch.distributions.TanhTransform())
    torch.testing.assert_close(log_probs, squashed.log_prob(actions).sum(-1), atol=1e-3, rtol=0)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@given(st.lists(st.integers(1, 9), min_size=3, max_size=3), st.booleans(), st.booleans(), st.booleans())
def test_rerouted_products_are_products(sizes, left_flipped, right_flipped, biased):
    rows, inner, columns = sizes
    left = torch.randn(inner, rows).t() if left_flipped else torch.randn(rows, inner)
    right = torch.randn(columns, inner).t() if right_flipped else torch.randn(inner, columns)
    bias = torch.randn(columns) if biased else None
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matmul, "prefers_onednn", lambda: True)
        patch.setattr(matmul, "SMALL", 0)
        product = matmul.cpu_decompositions(bfloat16=False)[torch.ops.aten.mm.default](left, right, bias)
    torch.testing.assert_close(product, left @ right + (bias if biased else 0))


def test_delays_warm_up_decay_and_clipping_match_pytorchs():
    class Delayed(Regression):
        def __init__(self, config, problem):
            super().__init__(config, problem)
            self.target.every = 2

        def optimizers(self):
            return {
                "first": Adam(0.01, every=2),
                "second": Adam(0.01, warmup=0.2, weight_decay=1, max_norm=0.01),
            }

    torch.manual_seed(0)
    reference = Delayed(WHOLE, None)
    first, second = list(reference.first.parameters()), list(reference.second.parameters())
    delayed, warmed = torch.optim.Adam(first, 0.01), torch.optim.AdamW(second, 0.01, weight_decay=1)
    for number in range(1, 26):
        reference.zero_grad()
        losses = reference.errors(torch.tensor(LOG.observations), torch.tensor(LOG.actions))
        losses["first"].backward(inputs=first, retain_graph=True)
        losses["second"].backward(inputs=second)
        torch.nn.utils.clip_grad_norm_(second, 0.01)
        warmed.param_groups[0]["lr"] = 0.01 * min(1, number / 5)
        warmed.step()
        if number % 2 == 0:
            delayed.step()
            for target, source in zip(reference.target.parameters(), first, strict=True):
                target.lerp_(source.detach(), 0.1)
    torch.testing.assert_close(weights(fit(Delayed, WHOLE, LOG, Run(25)).algorithm), weights(reference))


def first_batch(data, **declared):
    batches = []

    class Watching(Regression):
        def losses(self, batch):
            batches.append(batch)
            return super().losses(batch)

    fit(type("Declared", (Watching,), declared), WHOLE, data, Run(1), extras={"row": np.arange(len(data))})
    return batches[0].extras


def test_windows_and_next_actions_stop_at_the_end_of_an_episode():
    data = random_log(discrete=False, episodes=2, length=2)
    windows = first_batch(data, windows=Windows(2))
    assert windows["row"].tolist() == [[0, 1], [1, 1], [2, 3], [3, 3]]
    assert windows["mask"].tolist() == [[1, 1], [1, 0], [1, 1], [1, 0]]
    assert first_batch(data, windows=Windows(3, from_episode_starts=True))["row"].tolist() == [
        [0, 1, 1],
        [2, 3, 3],
    ]
    following = first_batch(data, needs_next_actions=True)
    assert following["has_next"].tolist() == [1, 0, 1, 0]
    np.testing.assert_array_equal(following["next_actions"][::2], data.actions[1::2])


def test_returns_to_go_stay_within_their_episodes():
    episodes = [Episode(np.zeros((n + 1, 4)), np.zeros((n, 2)), np.ones(n), False) for n in (2, 1, 3, 2)]
    data = Data.from_episodes(episodes, LOG.observation_space, LOG.action_space, 3)
    assert logged.returns_to_go(data, 0.5).tolist() == [1.5, 1, 1, 1.75, 1.5, 1, 1.5, 1]
