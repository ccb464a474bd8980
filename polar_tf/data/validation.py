"""Refuses a corpus that is too small to measure."""

import polars as pl

from polar_tf.corpus.load import MISSING_POSTS_MESSAGE
from polar_tf.data.examples import ExampleTables
from polar_tf.data.folds import TEST_FOLD
from polar_tf.errors import InputError
from polar_tf.statistics.splits import MIN_PEOPLE_PER_GROUP

# A fold must leave a third of each group to train on, within these bounds.
_TRAINING_ACCOUNT_BOUNDS = (5, MIN_PEOPLE_PER_GROUP)


def get_test_folds(tables: ExampleTables, unit: str, is_single_split: bool = False) -> list[int]:
    """Returns the folds that are tested in turn."""
    if tables.has_test_split:
        return [TEST_FOLD]
    return (
        tables.get_units(unit)["fold"].unique().sort().to_list()[: 1 if is_single_split else None]
    )


def get_min_training_count(group_size: int) -> int:
    """Returns how many of a group's people every fold must leave to train on."""
    low, high = _TRAINING_ACCOUNT_BOUNDS
    return min(max(group_size // 3, low), high)


def validate_group_sizes(tables: ExampleTables, unit: str, is_single_split: bool = False) -> None:
    """Raises InputError unless each group has enough accounts to test and to train on."""
    people = tables.get_units(unit).unique(["label", "person"])
    folds = get_test_folds(tables, unit, is_single_split)
    for label, group in enumerate(tables.groups):
        members = people.filter(pl.col("label") == label)
        if members.height < MIN_PEOPLE_PER_GROUP:
            raise InputError(_describe_shortage(tables, unit, label, members.height))
        for fold in folds:
            test_count = (members["fold"] == fold).sum()
            train_count = members.height - test_count
            if train_count < (required_count := get_min_training_count(members.height)):
                name = "The split into train and test" if tables.has_test_split else f"Fold {fold}"
                raise InputError(
                    f"{name} has {train_count} training account{'s' * (train_count != 1)} in group "
                    f"{group!r}, of {members.height}; at least {required_count} are required. "
                    "Spread the group more evenly over the fold column, or remove the column, or "
                    "raise --folds."
                )
            if tables.has_test_split and test_count < MIN_PEOPLE_PER_GROUP:
                raise InputError(
                    f"The fold column has {test_count} test accounts with a {unit} in group "
                    f"{group!r}; at least {MIN_PEOPLE_PER_GROUP} are required. Mark more "
                    "accounts as test, or remove the column to cross-validate."
                )
            if is_single_split and test_count < MIN_PEOPLE_PER_GROUP:
                raise InputError(
                    f"--split=single would test {test_count} accounts of the group {group!r}; at "
                    f"least {MIN_PEOPLE_PER_GROUP} are needed. Use --split=folds, or fewer --folds."
                )


def _describe_shortage(tables: ExampleTables, unit: str, label: int, person_count: int) -> str:
    if unit == "super-tweet" and not tables.ledger.read:
        return f"{MISSING_POSTS_MESSAGE} Only a model of single images needs none."
    accounts = tables.accounts.filter(pl.col("label") == label)
    message = (
        f"The group {tables.groups[label]!r} has {person_count} accounts with a {unit}, of "
        f"{accounts.height} in all; at least {MIN_PEOPLE_PER_GROUP} are needed."
    )
    if accounts["person"].is_duplicated().any():
        message += " Accounts with the same person_id count once."
    if accounts["person"].n_unique() < MIN_PEOPLE_PER_GROUP:
        return f"{message} Add accounts."
    remedies = {
        "super-tweet": f"A super-tweet takes {tables.posts_per_example} posts: add posts, or "
        "lower --posts_per_example or --min_tokens.",
        "picture": "Give pictures with --images or an images column.",
        "profile image": "Give them in a profile_image column of the accounts table.",
    }
    return f"{message} {remedies[unit]}"
