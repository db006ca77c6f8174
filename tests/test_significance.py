import numpy as np
import pytest
from scipy import stats

from mtaw.evaluation.significance import holm, paired_test


def test_it_is_the_paired_t_test_of_the_sessions_sums():
    first, second = np.random.default_rng(0).random((2, 30, 4))
    p = paired_test(first.ravel(), second.ravel(), np.arange(30).repeat(4))
    assert p == pytest.approx(stats.ttest_rel(first.sum(axis=1), second.sum(axis=1)).pvalue)


def test_examples_that_move_together_are_not_taken_for_more_evidence():
    random, sessions = np.random.default_rng(0), np.arange(40).repeat(20)
    equals = random.integers(2, size=(300, 2, 40))[..., sessions].astype(float)
    by_session = np.mean([paired_test(*pair, sessions) < 0.05 for pair in equals])
    by_example = np.mean([paired_test(*pair, np.arange(800)) < 0.05 for pair in equals])
    assert by_session < 0.08 < 0.5 < by_example


@pytest.mark.parametrize(
    ("first", "sessions", "p"), [([0, 0], [0, 1], 1), ([1, 1], [0, 0], 1), ([1] * 9, range(9), 0)]
)
def test_no_difference_one_session_and_no_spread_give_numbers(first, sessions, p):
    assert paired_test(np.array(first), np.zeros(len(first)), np.array(sessions)) == p


@pytest.mark.parametrize("seed", range(5))
def test_holm_rejects_what_the_step_down_procedure_does(seed):
    p = np.random.default_rng(seed).random(12) ** 6
    rejected = []
    for step, index in enumerate(np.argsort(p)):
        if p[index] > 0.05 / (len(p) - step):
            break
        rejected.append(index)
    assert np.flatnonzero(holm(p) <= 0.05).tolist() == sorted(rejected)
