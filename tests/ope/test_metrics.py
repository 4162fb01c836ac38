import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from offbench.ope import metrics


def test_by_hand():
    estimates, truths = [9, 5, 1, 3], [4, 10, 0, 2]
    assert metrics.absolute_error(estimates, truths) == pytest.approx((5 + 5 + 1 + 1) / 4 / 10)
    assert metrics.rank_correlation(estimates, truths) == pytest.approx(0.8)
    assert [metrics.regret(estimates, truths, count) for count in (1, 2, 5)] == [0.6, 0, 0]


def test_an_estimator_gets_no_credit_for_a_tie():
    assert metrics.regret([1, 1], [0, 1]) == metrics.regret([1, 1], [1, 0]) == 1
    assert metrics.rank_correlation([1, 1], [0, 1]) is None
    assert metrics.absolute_error([0, 1], [1, 1]) is metrics.regret([0, 1], [1, 1]) is None


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), max_size=12))
def test_spearman_is_scipys(pairs):
    estimates, truths = zip((0, 1), (1, 0), *pairs, strict=True)
    assert metrics.rank_correlation(estimates, truths) == pytest.approx(
        stats.spearmanr(estimates, truths)[0], abs=1e-12
    )
