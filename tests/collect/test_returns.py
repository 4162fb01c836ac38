import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from offbench.engine import returns


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.floats(-10, 10), min_size=1, max_size=40), st.sampled_from([0.0, 0.5, 0.99, 1.0]))
def test_returns_equal_their_definition(rewards, discount):
    expected = [sum(discount**k * r for k, r in enumerate(rewards[t:])) for t in range(len(rewards))]
    tensor = torch.tensor(rewards, dtype=torch.float64)
    assert returns.returns_to_go(tensor, discount).tolist() == pytest.approx(expected, abs=1e-9)
    assert float(returns.discounted_return(tensor, discount)) == pytest.approx(expected[0], abs=1e-9)


def test_late_steps_keep_their_precision_in_float32():
    to_go = returns.returns_to_go(torch.ones(1000), 0.5)
    assert to_go[-3:].tolist() == [1.75, 1.5, 1.0]
    assert float(to_go[0]) == pytest.approx(2)


def test_padding_keeps_episodes_apart_and_can_be_undone():
    steps, lengths = torch.tensor([1.0, 2, 4, 8, 16, 32]), torch.tensor([2, 1, 3])
    padded = returns.pad_episodes(steps, lengths)
    assert padded.tolist() == [[1, 2, 0], [4, 0, 0], [8, 16, 32]]
    assert returns.returns_to_go(padded, 0.5)[returns.step_mask(lengths)].tolist() == [2, 2, 4, 24, 32, 32]
    assert returns.pad_episodes(torch.ones(6, 5), lengths).shape == (3, 3, 5)


@pytest.mark.parametrize(("decay", "expected"), [(0.0, [-1, -2]), (0.5, [-1.5, -2]), (1.0, [-2, -2])])
def test_generalized_advantages_by_hand(decay, expected):
    rewards, values, next_values = torch.tensor([[1.0, 2.0], [5.0, 6.0], [6.0, 4.0]])
    assert returns.generalized_advantages(rewards, values, next_values, 0.5, decay).tolist() == expected


def test_importance_ratios_survive_an_episode_whose_product_overflows():
    target, behaviour = torch.full((1000,), 0.9).log(), torch.full((1000,), 0.1).log()
    log_ratios = returns.log_importance_ratios(target, behaviour)
    assert log_ratios[:2].exp().tolist() == pytest.approx([9, 81], rel=1e-5)
    assert float(log_ratios[-1]) == pytest.approx(2197.2246, rel=1e-5)
