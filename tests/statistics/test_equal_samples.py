import numpy as np

from polar_tf.statistics.equal_samples import (
    ExampleCounts,
    SamplingDesign,
    SizeRule,
    choose_design,
    choose_event_design,
    choose_panel_design,
    draw_sample,
)
from polar_tf.statistics.splits import ExampleMetadata

RULE = SizeRule(sufficient_accounts=200, sufficient_examples=10, is_relative_to_largest=True)
INDICES = np.arange(200)
ACCOUNTS = ExampleMetadata(INDICES, INDICES % 2, INDICES, INDICES % 5)


def make_counts(*strata, accounts=ACCOUNTS, is_paired=False):
    """Each stratum is the number of active accounts per group, and of examples per account."""
    counts = [np.where(2 * size > INDICES, example_count, 0) for size, example_count in strata]
    return ExampleCounts(accounts, np.array(counts), is_paired)


def get_design(counts, account_count=None, example_count=None, choose=choose_design):
    design = choose(counts, account_count, example_count, RULE)
    return design.accounts_per_group, design.examples_per_account, design.measured_strata.tolist()


def test_smallest_stratum_determines_sizes():
    assert get_design(make_counts((40, 8), (60, 3), (100, 30))) == (40, 3, [0, 1, 2])


def test_sparse_stratum_is_excluded_and_determines_no_size():
    for sparse in (9, 8), (12, 8), (100, 1), (0, 0):
        assert get_design(make_counts((100, 8), sparse, (100, 8))) == (100, 8, [0, 2])


def test_sparse_strata_determine_no_size_even_if_they_are_nearly_half():
    counts = make_counts(*((size, 3) for size in (12, 15, 20, 30, 90, 100, 100)))
    assert get_design(counts) == (30, 3, [3, 4, 5, 6])
    assert get_design(make_counts((12, 3), (100, 3))) == (12, 3, [0, 1])


def test_event_pool_has_only_accounts_with_examples_on_both_sides():
    counts = make_counts((40, 2), (100, 6))
    counts.counts[1, :10] = 1
    design = choose_event_design(counts, None, None, RULE)
    assert (design.accounts_per_group, design.examples_per_account) == (35, 2)
    assert [np.flatnonzero(row).tolist() for row in design.is_in_pool] == [list(range(10, 80))] * 2


def test_placebo_date_with_under_half_of_event_accounts_determines_no_size():
    counts = make_counts((80, 2), (80, 2), (50, 2), (90, 2), (30, 2), (90, 2), (90, 1), (90, 1))
    design = choose_event_design(counts, None, None, SizeRule(sparse_share=0.5))
    assert (design.accounts_per_group, design.examples_per_account) == (50, 2)
    assert design.measured_strata.tolist() == [0, 1, 2, 3]


def test_requested_sizes_determine_measured_strata():
    counts = make_counts((100, 8), (12, 2), (50, 4), (100, 8))
    assert get_design(counts, account_count=12) == (12, 2, [0, 1, 2, 3])
    assert get_design(counts, account_count=60) == (60, 8, [0, 3])
    assert get_design(counts, example_count=5) == (100, 5, [0, 3])


def test_small_group_is_excluded_and_does_not_shrink_other_groups():
    labels = np.repeat(np.arange(5), [300, 12, 150, 30, 250])
    indices = np.arange(len(labels))
    accounts = ExampleMetadata(indices, labels, indices, indices % 5)
    counts = ExampleCounts(accounts, np.ones((1, len(labels)), int))
    design = choose_design(counts, None, None, SizeRule())
    sample = draw_sample(accounts[design.is_in_pool[0]], design, [0])
    assert np.bincount(labels[design.is_in_pool[0]][sample]).tolist() == [30, 0, 30, 30, 30]


def test_panel_drops_stratum_with_disjoint_accounts():
    counts = make_counts((60, 2), (80, 2), (0, 0))
    counts.counts[2, 120:] = 2
    assert get_design(counts) == (40, 2, [0, 1, 2])
    assert get_design(counts, choose=choose_panel_design) == (60, 2, [0, 1])
    assert choose_panel_design(counts, None, None, RULE).is_in_pool.sum(axis=1).tolist() == [
        120,
        120,
        0,
    ]


def test_person_counts_once_and_incomplete_pair_does_not_count():
    two_each = ExampleMetadata(INDICES, INDICES % 2, INDICES // 4 * 2 + INDICES % 2, INDICES % 5)
    assert get_design(make_counts((40, 1), (40, 1), accounts=two_each))[0] == 20

    pairs = ExampleMetadata(INDICES, INDICES % 2, INDICES // 2, INDICES % 5)
    counts = make_counts((40, 1), (40, 1), accounts=pairs, is_paired=True)
    counts.counts[0, [0, 3]] = 0
    assert get_design(counts)[0] == 38


def test_draw_sample_has_design_size_and_complete_pairs():
    accounts = np.repeat(INDICES, 3 + INDICES % 7)
    examples = ExampleMetadata(accounts, accounts % 2, accounts // 4, accounts % 5)
    samples = [
        examples[draw_sample(examples, SamplingDesign(15, 3, None), [seed])] for seed in (0, 1)
    ]
    for sample in samples:
        assert np.unique(sample.account_indices, return_counts=True)[1].tolist() == [3] * 30
        first, second = (set(sample.person_indices[sample.labels == label]) for label in (0, 1))
        assert first == second
        assert len(first) == 15
    assert set(samples[0].person_indices) != set(samples[1].person_indices)
