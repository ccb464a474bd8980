import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from polar_tf.statistics.splits import ExampleMetadata, make_splits, subsample_per_account


def test_make_splits_tests_requested_folds_and_trains_on_all_others():
    accounts = np.repeat(np.arange(30), 3)
    splits = make_splits(ExampleMetadata(accounts, accounts % 2, accounts, accounts % 5), [1, 3, 9])
    assert [split.name for split in splits] == ["fold1", "fold3"]
    for split in splits:
        assert set(accounts[split.test] % 5) == {split.fold}
        assert sorted([*split.train, *split.test]) == list(range(90))
        assert not set(accounts[split.train]) & set(accounts[split.test])


def test_make_splits_skips_fold_that_holds_a_whole_group():
    accounts = np.arange(6)
    examples = ExampleMetadata(accounts, np.array([1, 1, 0, 0, 0, 0]), accounts, accounts // 2)
    assert [split.fold for split in make_splits(examples)] == [1, 2]


@given(st.lists(st.integers(0, 9), min_size=1, max_size=200), st.integers(10, 60))
def test_subsample_reduces_only_the_most_active_accounts(values, max_count):
    accounts = np.array(values)
    is_kept = subsample_per_account(accounts, max_count, seed=0)
    before, after = np.bincount(accounts), np.bincount(accounts[is_kept])
    assert min(len(accounts), max_count - 9) <= is_kept.sum() <= max_count
    np.testing.assert_array_equal(after, np.minimum(before, after.max()))
