"""The examples of each stratum, and the equal samples that are drawn from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polar_tf.corpus.ledger import Ledger
from polar_tf.data.examples import ExampleTables
from polar_tf.data.folds import TEST_FOLD
from polar_tf.data.validation import get_min_training_count
from polar_tf.errors import InputError
from polar_tf.statistics import equal_samples
from polar_tf.statistics.splits import MIN_PEOPLE_PER_GROUP, ExampleMetadata
from polar_tf.studies.partitions import Partition, PostLayout
from polar_tf.study_options.samples import SampleOptions


@dataclass(frozen=True, eq=False)
class Strata:
    """The examples of each stratum, and the design of the samples.

    Attributes:
        tables: Of any number of groups. A post has a row for each of its strata.
    """

    tables: ExampleTables
    partition: Partition
    layout: PostLayout
    options: SampleOptions
    size_rule: equal_samples.SizeRule
    choose_design: equal_samples.DesignChooser

    @cached_property
    def examples(self) -> ExampleMetadata:
        return ExampleMetadata.from_table(self.tables.get_units())

    @cached_property
    def example_strata(self) -> np.ndarray:
        return self.layout.post_strata[self.tables.examples["first_post"].to_numpy()]

    @cached_property
    def example_counts(self) -> equal_samples.ExampleCounts:
        accounts = ExampleMetadata.from_table(self.tables.accounts.with_row_index("account"))
        counts = np.zeros((len(self.partition.names), len(accounts)), np.int32)
        np.add.at(counts, (self.example_strata, self.examples.account_indices), 1)
        return equal_samples.ExampleCounts(accounts, counts, is_paired=bool(self.options.match_on))

    @cached_property
    def design(self) -> equal_samples.SamplingDesign:
        sizes = self.options.accounts_per_group, self.options.examples_per_account
        return self.choose_design(self.example_counts, *sizes, self.size_rule)

    @cached_property
    def _is_eligible(self) -> np.ndarray:
        return self.example_counts.find_eligible(self.design.examples_per_account)

    def count_available(self, stratum: int) -> dict[str, int]:
        """Returns the number of people with enough examples, by group."""
        counts = self.example_counts.count_people(self._is_eligible[stratum])
        return dict(zip(self.tables.groups, counts, strict=True))

    def count_accounts_with_examples(self) -> dict[str, int]:
        """Counts each group's accounts, once for each stratum in which they have an example."""
        counts, labels = self.example_counts.counts, self.example_counts.accounts.labels
        groups = enumerate(self.tables.groups)
        return {group: int(np.count_nonzero(counts[:, labels == label])) for label, group in groups}

    def get_pool(self, stratum: int) -> np.ndarray:
        """Returns the indices of the examples that the stratum's samples are drawn from."""
        is_in_pool = self.design.is_in_pool[stratum, self.examples.account_indices]
        return np.flatnonzero(is_in_pool & (self.example_strata == stratum))

    def get_measured_labels(self, stratum: int) -> list[int]:
        """Returns the labels of the groups that are sampled in the stratum: none, or several."""
        labels = self.example_counts.accounts.labels[self.design.is_in_pool[stratum]]
        return np.unique(labels).tolist()

    def draw_samples(self, stratum: int) -> list[np.ndarray]:
        """Returns the example indices of each draw. A draw holds all the measured groups."""
        if stratum not in self._samples:
            pool = self.get_pool(stratum)
            seeds = ([self.options.seed, repetition] for repetition in range(self.options.draws))
            self._samples[stratum] = [
                pool[equal_samples.draw_sample(self.examples[pool], self.design, seed)]
                for seed in seeds
            ]
        return self._samples[stratum]

    @cached_property
    def _samples(self) -> dict[int, list[np.ndarray]]:
        return {}

    def validate_folds(self, has_fold_column: bool) -> None:
        """Raises InputError if a fold leaves too few of a group's pool to train on or to test."""
        for stratum in self.design.measured_strata:
            pool = self.example_counts.accounts[self.design.is_in_pool[stratum]]
            for label in self.get_measured_labels(stratum):
                group, members = self.tables.groups[label], pool[pool.labels == label]
                people = members[np.unique(members.person_indices, return_index=True)[1]]
                # Generated folds are balanced over all strata, and only roughly within one.
                min_train_count = get_min_training_count(len(people)) if has_fold_column else 1
                prefix = f"In {self.partition.names[stratum]}, the group {group!r} has"
                self._validate_fold_sizes(np.bincount(people.fold_indices), min_train_count, prefix)

    def _validate_fold_sizes(self, sizes: np.ndarray, min_train_count: int, prefix: str) -> None:
        test_count = sizes[TEST_FOLD] if self.tables.has_test_split else sizes.max()
        if (train_count := sizes.sum() - test_count) < min_train_count:
            raise InputError(
                f"{prefix} {test_count} accounts in one fold, which leaves {train_count} to train "
                f"on; at least {min_train_count} are required. Spread them over the folds."
            )
        sampled_share = self.options.draws * self.design.accounts_per_group / sizes.sum()
        if self.tables.has_test_split and test_count * min(sampled_share, 1) < MIN_PEOPLE_PER_GROUP:
            raise InputError(
                f"{prefix} {test_count} test accounts, and the samples must include at least "
                f"{MIN_PEOPLE_PER_GROUP}. Mark more accounts as test, raise --draws, or remove "
                "the column fold."
            )

    def build_ledger(self) -> Ledger:
        """Returns the ledger whose kept posts are those in the pool of at least one stratum."""
        tables, design, kind = self.tables, self.design, self.partition.kind
        strata, accounts = self.layout.post_strata, tables.posts["account"].to_numpy()
        size, cells = tables.posts_per_example, (strata, accounts)
        token_counts = np.repeat(np.diff(tables.tokens.offsets[::size]), size)
        labels = self.example_counts.accounts.labels
        is_group_measured = np.array([np.isin(labels, labels[row]) for row in design.is_in_pool])
        masks = {
            "in_short_super_tweet": token_counts < (tables.min_tokens or 0),
            "match_was_too_short": tables.posts["example"].to_numpy() < 0,
            f"in_{kind}_not_measured": ~is_group_measured[cells],
            f"account_has_too_few_super_tweets_in_{kind}": self.example_counts.counts[cells]
            < design.examples_per_account,
            "matched_account_has_too_few": ~self._is_eligible[cells],
            "account_not_in_panel": ~design.is_in_pool[cells],
        }
        ledger, is_kept = self.layout.ledger, np.ones(len(strata), dtype=bool)
        for reason, mask in masks.items():
            is_kept &= ~mask
            kept_count = int(np.count_nonzero(np.bincount(self.layout.source_indices[is_kept])))
            ledger = ledger.drop(reason, ledger.kept - kept_count)
        return ledger
