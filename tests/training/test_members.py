import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polar_tf import InputError
from polar_tf.data.folds import assign_stratified_folds
from polar_tf.statistics.splits import ExampleMetadata, Split, make_splits
from polar_tf.training.members import assign_members


def make_examples(person_count, fold_count, seed=0):
    """Returns three examples for each of two accounts of each person."""
    accounts = np.repeat(np.arange(2 * person_count), 3)
    people = accounts // 2
    labels = (people % 3 == 0).astype(int)
    return ExampleMetadata(
        accounts, labels, people, assign_stratified_folds(people, labels, fold_count, seed)
    )


@given(st.integers(30, 90), st.integers(2, 30), st.integers(0, 9))
def test_assign_members_separates_training_validation_and_test_people(
    person_count, fold_count, seed
):
    examples = make_examples(person_count, fold_count, seed)
    splits = make_splits(examples)
    members = assign_members(examples, splits, seed)
    assert len(splits) == fold_count
    for split, columns, held_out_by in zip(
        splits, members.columns, members.held_out_by, strict=True
    ):
        assert np.flatnonzero(held_out_by >= 0).tolist() == split.train.tolist()
        for member, column in enumerate(columns):
            sides = members.is_training[:, column], held_out_by == member, split.test
            people = [set(examples.person_indices[side]) for side in sides]
            assert all(people)
            assert sum(map(len, people)) == len(set.union(*people)) == person_count


def test_five_folds_share_ten_columns():
    examples = make_examples(60, 5)
    members = assign_members(examples, make_splits(examples), seed=0)
    assert members.is_training.shape[1] == 10
    assert [len(columns) for columns in members.columns] == [4] * 5


def test_uneven_folds_are_not_used_as_validation_parts():
    examples = make_examples(100, 5)
    folds = np.where(examples.person_indices < 80, 4, examples.fold_indices)
    examples = ExampleMetadata(
        examples.account_indices, examples.labels, examples.person_indices, folds
    )
    members = assign_members(examples, make_splits(examples, [0]), seed=0)
    assert members.is_training.mean(axis=0).min() > 0.65


def test_every_training_row_is_held_out_when_minority_aligns_with_inner_parts():
    accounts = np.arange(40)
    examples = ExampleMetadata(accounts, (accounts % 4 == 0).astype(int), accounts, accounts)
    members = assign_members(examples, make_splits(examples, [0, 1]), seed=0)
    assert (members.held_out_by >= 0).sum(axis=1).tolist() == [39, 39]
    assert members.compute_sample_weights().sum(axis=0) == pytest.approx(1)


def test_combine_scores_uses_only_members_that_did_not_train_on_a_row():
    examples = make_examples(60, 5)
    splits = make_splits(examples)
    members = assign_members(examples, splits, seed=0)
    member_scores = np.where(members.is_training[:, members.columns[2]], 1e6, np.arange(4))
    scores = members.combine_scores(2, member_scores)
    assert set(scores[splits[2].train]) == {0, 1, 2, 3}
    assert set(scores[splits[2].test]) == {1.5}


def test_assign_members_refuses_one_training_person():
    examples = ExampleMetadata(
        np.arange(4), np.array([0, 1, 0, 1]), np.array([0, 0, 1, 1]), np.array([0, 0, 1, 1])
    )
    with pytest.raises(InputError, match="Fold 0 leaves 1 training account"):
        assign_members(examples, [Split(0, np.array([2, 3]), np.array([0, 1]))], seed=0)
