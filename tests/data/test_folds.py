import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polar_tf.config.data import DataOptions
from polar_tf.data.examples import build_example_tables
from polar_tf.data.folds import assign_folds, assign_stratified_folds
from polar_tf.data.validation import get_test_folds, validate_group_sizes
from polar_tf.errors import InputError
from tests.measurements import make_corpus


def get_folds(**columns):
    accounts = pl.DataFrame({"account_id": list("abcd"), **columns})
    return assign_folds(accounts, np.zeros(4), DataOptions(folds=4)).tolist()


@given(st.lists(st.integers(0, 30), min_size=1), st.integers(2, 6), st.integers(0, 99))
def test_assign_stratified_folds_keeps_people_together_and_balances_strata(
    people, fold_count, seed
):
    person_indices = np.array(people)
    folds = assign_stratified_folds(person_indices, person_indices % 3, fold_count, seed)
    assignments = set(zip(person_indices, folds, strict=True))
    assert len(assignments) == len(set(people))
    for stratum in range(3):
        stratum_folds = [fold for person, fold in assignments if person % 3 == stratum]
        assert np.ptp(np.bincount(stratum_folds, minlength=fold_count)) <= 1


def test_assign_folds_uses_fold_column():
    assert get_folds(fold=["3", "10", "3", "1"]) == [3, 10, 3, 1]
    assert get_folds(fold=["y", "x", "y", "z"]) == [1, 0, 1, 2]


def test_assign_folds_keeps_accounts_of_one_person_together():
    a, b, c, d = get_folds(person_id=["p", None, "p", None])
    assert a == c
    assert len({a, b, d}) == 3


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"fold": ["0", "1", None, "1"]}, "empty for 1 accounts, such as c"),
        ({"fold": ["0"] * 4}, "one fold"),
        ({"fold": list("0101"), "person_id": ["p", "p", None, None]}, "person_id p"),
    ],
)
def test_assign_folds_rejects_invalid_fold_column(columns, message):
    with pytest.raises(InputError, match=message):
        get_folds(**columns)


def test_assign_folds_makes_one_split_of_train_and_test():
    assert get_folds(fold=["Train", "TEST", "dev", "validation"]) == [1, 0, 1, 1]


def build_tables(folds):
    """Accounts alternate between the groups, and each item of `folds` is that of one pair."""
    corpus = make_corpus(account_count=2 * len(folds), post_count=1, fold=np.repeat(folds, 2))
    return build_example_tables(corpus, {}, DataOptions())


@pytest.mark.parametrize(
    ("folds", "message"),
    [
        (["0"] * 27 + ["1"] * 3, "Fold 0 has 3 training accounts in group 'left', of 30; .* 10"),
        (["test"] * 27 + ["train"] * 3, "train and test has 3 training accounts"),
        (["test"] * 3 + ["train"] * 27, "has 3 test accounts"),
    ],
)
def test_validate_group_sizes_rejects_unbalanced_fold_column(folds, message):
    with pytest.raises(InputError, match=message):
        validate_group_sizes(build_tables(folds), "super-tweet")


def test_only_the_test_fold_is_tested():
    assert get_test_folds(build_tables(["train", "train", "test"] * 10), "super-tweet") == [0]
    assert get_test_folds(build_tables(["a", "a", "b"] * 10), "super-tweet") == [0, 1]
