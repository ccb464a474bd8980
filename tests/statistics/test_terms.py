import numpy as np
import pytest
from scipy import sparse

from polar_tf.statistics.terms import contrast_terms, rank_significant_terms

TERM_COUNT = 800
LABELS = np.arange(120) % 2


def generate_counts(seed, volume=1):
    rng = np.random.default_rng(seed)
    rates = rng.gamma(0.5, size=(len(LABELS), TERM_COUNT)) / np.arange(10, TERM_COUNT + 10)
    return rng.poisson(rates * (volume * rng.lognormal(5, 1, len(LABELS)))[:, None])


def find_columns(counts, labels=LABELS, is_allowed=None):
    is_allowed = np.ones(TERM_COUNT, dtype=bool) if is_allowed is None else is_allowed
    contrasts = contrast_terms(sparse.csr_array(counts), labels, is_allowed)
    ranks = [rank_significant_terms(contrasts.z, contrasts.q_values, label) for label in (0, 1)]
    return contrasts.column_indices[np.concatenate(ranks)].tolist()


def test_interval_contains_the_log_odds_and_agrees_with_the_z_test():
    counts, labels = generate_counts(3), (np.arange(120) % 3 == 0) * 1
    counts[labels == 1, :5] *= 4
    counts[labels == 0, 5] = counts[labels == 1, 6] = 0
    contrasts = contrast_terms(sparse.csr_array(counts), labels, np.ones(TERM_COUNT, bool))
    low, high = contrasts.intervals
    assert np.isfinite(contrasts.intervals).all()
    assert ((low - 1e-9 <= contrasts.log_odds) & (contrasts.log_odds <= high + 1e-9)).all()
    assert ((low > 0) | (high < 0)).tolist() == (np.abs(contrasts.z) > 1.959964).tolist()
    assert low[:5].mean() < np.log(4) < high[:5].mean()


def test_finds_each_groups_planted_term_unless_it_is_not_allowed():
    counts = generate_counts(0)
    counts[LABELS == 0, 700] += counts[LABELS == 0].sum(axis=1) // 50
    counts[LABELS == 1, 600] += counts[LABELS == 1].sum(axis=1) // 50
    assert find_columns(counts) == [700, 600]
    assert find_columns(counts, is_allowed=np.arange(TERM_COUNT) != 700) == [600]


@pytest.mark.parametrize("stride", [2, 5])
def test_random_groups_rarely_list_a_term(stride):
    rng, counts, labels = (
        np.random.default_rng(0),
        generate_counts(1),
        (np.arange(120) % stride == 0) * 1,
    )
    assert sum(bool(find_columns(counts, rng.permutation(labels))) for _ in range(40)) <= 4


def test_single_outlier_speaker_is_not_significant():
    counts = generate_counts(2)
    counts[0, 50] = 10**6
    assert find_columns(counts) == []


def test_unequal_text_volume_gives_no_terms():
    draws = [
        find_columns(generate_counts(seed, volume=np.where(LABELS, 10, 1))) for seed in range(20)
    ]
    assert sum(map(bool, draws)) <= 2


def test_term_of_nine_speakers_is_never_listed():
    counts, labels = generate_counts(4), (np.arange(120) < 10) * 1
    counts[:, 799] = 0
    counts[:9, 799] = counts[:9].sum(axis=1) // 10
    assert 799 not in find_columns(counts, labels)
    counts[9, 799] = counts[9].sum() // 10
    assert 799 in find_columns(counts, labels)
