import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from polar_tf.statistics.counts import SpeakerCounts
from polar_tf.statistics.partisanship import estimate_partisanship
from polar_tf.statistics.permutation import permute_labels


def generate_counts(rng, speaker_count, term_count):
    """Returns counts with unequal totals, speaker effects and no group effect."""
    rates = rng.gamma(0.5, size=(speaker_count, term_count)) / np.arange(1, term_count + 1)
    return rng.poisson(rates * rng.lognormal(3, 1, size=(speaker_count, 1)))


def make_sample(counts, labels, first_person=0):
    return SpeakerCounts(sparse.csr_array(counts), labels, first_person + np.arange(len(labels)))


def compute_reference_partisanship(counts, labels):
    counts = counts[:, (counts > 0).sum(axis=0) >= 2]
    posteriors = ([], [])
    for i in np.flatnonzero(counts.sum(axis=1)):
        others = np.arange(len(labels)) != i
        pooled = [counts[others & (labels == group)].sum(axis=0) for group in (0, 1)]
        a, b = (row / row.sum() for row in pooled)
        rho = a / (a + b)
        posteriors[labels[i]].append(counts[i] / counts[i].sum() @ (1 - rho if labels[i] else rho))
    return (np.mean(posteriors[0]) + np.mean(posteriors[1])) / 2


@given(st.integers(0, 10**6))
def test_agrees_with_the_definition(seed):
    counts, labels = (
        generate_counts(np.random.default_rng(seed), 24, 60),
        (np.arange(24) % 3 == 0) * 1,
    )
    counts[1] = 0
    estimate = estimate_partisanship([make_sample(counts, labels)])
    assert estimate.value == pytest.approx(compute_reference_partisanship(counts, labels))


def test_interval_is_the_leave_one_out_jackknife_for_few_people():
    rng, labels = np.random.default_rng(0), np.arange(20) % 2
    counts = 1 + generate_counts(rng, 20, 30)
    counts[labels == 1, :10] *= np.arange(1, 11)[:, None]
    values = [
        compute_reference_partisanship(np.delete(counts, i, 0), np.delete(labels, i))
        for i in range(20)
    ]
    low, high = estimate_partisanship([make_sample(counts, labels)]).interval
    assert (high - low) / 2 == pytest.approx(2.262 * np.sqrt(19 * np.var(values)), rel=1e-3)


@pytest.mark.parametrize("stride", [2, 5])
def test_random_groups_give_a_half_whatever_the_real_difference(stride):
    labels = (np.arange(100) % stride == 0) * 1
    counts = generate_counts(np.random.default_rng(0), 100, 500)
    counts[labels == 1, ::2] *= 5
    estimate = estimate_partisanship([make_sample(counts, labels)])
    assert estimate.random_value == pytest.approx(0.5, abs=0.01)
    assert estimate.interval[0] > 0.52


def test_pooling_narrows_the_interval_only_if_the_draws_have_other_people():
    rng, labels = np.random.default_rng(0), np.arange(60) % 2
    draws = [generate_counts(rng, 60, 200) for _ in range(9)]
    one = estimate_partisanship([make_sample(draws[0], labels)])
    repeated = estimate_partisanship([make_sample(draws[0], labels)] * 9)
    distinct = estimate_partisanship([make_sample(x, labels, 60 * i) for i, x in enumerate(draws)])
    assert repeated.interval == pytest.approx(one.interval)
    assert np.ptp(distinct.interval) < 0.6 * np.ptp(one.interval)
    assert distinct.person_count > 500
    assert distinct.value == pytest.approx(
        np.mean([compute_reference_partisanship(x, labels) for x in draws])
    )


def test_is_one_for_separate_languages_and_undefined_without_shared_terms():
    labels = np.array([0, 0, 1, 1])
    assert estimate_partisanship([make_sample(np.eye(2)[labels], labels)]).value == 1
    assert estimate_partisanship([make_sample(np.eye(4), labels)]) is None


def test_permute_labels_keeps_people_pairs_and_strata():
    # People 0 to 9 have two accounts in one group, and 10 to 19 have one in each.
    person_indices = np.repeat(np.arange(20), 2)
    labels = np.array([*np.repeat([1, 0, 0, 0, 0, 1, 1, 1, 0, 0], 2), *[0, 1] * 10])
    rng, strata = np.random.default_rng(0), person_indices // 5
    draws = np.array([permute_labels(labels, person_indices, rng, strata) for _ in range(200)])
    first, second = draws[:, ::2], draws[:, 1::2]
    assert ((first == second) == (np.arange(20) < 10)).all()
    assert (first[:, :5].sum(axis=1) == 1).all()
    assert (first[:, 5:10].sum(axis=1) == 3).all()
    assert first.mean(axis=0) == pytest.approx([0.2] * 5 + [0.6] * 5 + [0.5] * 10, abs=0.12)
