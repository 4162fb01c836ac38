import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats as scipy

from offbench.board import stats

matrices = st.builds(
    lambda seed, tasks, seeds: np.random.default_rng(seed).normal(50, 20, (2, tasks, seeds)).round(),
    st.integers(0, 999),
    st.integers(1, 4),
    st.integers(3, 7),
)


@settings(max_examples=15)
@given(matrices)
def test_against_scipy(pair):
    ours, theirs = pair
    assert stats.interquartile_mean(ours) == pytest.approx(scipy.trim_mean(ours, 0.25, axis=None))
    wins = scipy.mannwhitneyu(ours, theirs, axis=1, method="asymptotic").statistic.mean() / ours.shape[1] ** 2
    assert stats.improvement(ours, theirs).value == pytest.approx(wins)
    welch = scipy.ttest_ind(ours[0], theirs[0], equal_var=False).confidence_interval()
    assert stats.difference(stats.Sample(ours[:1]), stats.Sample(theirs[:1]))[1:] == pytest.approx(welch)


def test_the_bootstrap_draws_seeds_and_not_tasks():
    assert stats.bootstrap(stats.mean, np.array([[0.0, 25, 50, 75, 100]])) == pytest.approx(
        (50, 20, 80), abs=5
    )
    assert stats.bootstrap(stats.mean, np.array([[0.0] * 3, [100.0] * 3])) == (50, 50, 50)
    assert stats.bootstrap(stats.mean, np.array([[0.0], [100.0]])) == (50, -np.inf, np.inf)


def test_equal_agents_tie_in_nineteen_comparisons_of_twenty():
    pairs = np.random.default_rng(0).normal(size=(1000, 2, 5, 3)) * np.array([1, 1, 2, 5, 20])[:, None]
    ties = [stats.is_tie(stats.difference(*map(stats.Sample, pair))) for pair in pairs]
    assert np.mean(ties) == pytest.approx(0.95, abs=0.04)


def test_seeds_that_happen_to_agree_are_no_surer_than_their_episodes():
    ours, theirs = np.array([[81.0, 82, 83]]), np.array([[75.0, 76, 77]])
    margin = scipy.t.ppf(0.975, 4) * np.sqrt(2 * 16 / 3)
    gap = stats.difference(stats.Sample(ours, 16), stats.Sample(theirs, 16))
    assert gap == pytest.approx((6, 6 - margin, 6 + margin))
