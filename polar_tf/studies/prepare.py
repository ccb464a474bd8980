"""From the input files to the TFDS data set."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from polar_tf import files
from polar_tf.config.data import DataOptions
from polar_tf.corpus.corpus import Corpus
from polar_tf.corpus.duplicates import merge_duplicate_accounts
from polar_tf.corpus.harmonization import harmonize_text
from polar_tf.corpus.image_repairs import repair_images
from polar_tf.corpus.ledger import FollowerCounts
from polar_tf.corpus.load import load_corpus
from polar_tf.corpus.term_filters import (
    remove_ignored_terms,
    remove_unaccented_terms,
    select_keyword_posts,
)
from polar_tf.corpus.text_repairs import repair_text
from polar_tf.data.example_size import count_active_accounts, match_most_accounts
from polar_tf.data.examples import ExampleTables
from polar_tf.data.prepared import PreparedDataset, ensure_records, prepare_tables
from polar_tf.data.validation import validate_group_sizes
from polar_tf.errors import InputError
from polar_tf.progress import log_if_slow, logger
from polar_tf.studies.ingest import write_follower_sample

# Applied in this order, before matching. Each counts its changes with `Corpus.add_repairs`.
_REPAIR_STEPS: tuple[Callable[[Corpus, DataOptions], Corpus], ...] = (
    # Text first, so that copies of a post are equal when accounts are compared.
    repair_text,
    remove_ignored_terms,
    harmonize_text,
    remove_unaccented_terms,
    merge_duplicate_accounts,
    # After harmonization, so that no group is selected by text that another has lost.
    select_keyword_posts,
    repair_images,
)


@dataclass(frozen=True)
class CorpusSummary:
    """What a study needs of a corpus besides its data set, so that the corpus can be freed.

    Attributes:
        fingerprint: Covers the inputs of a report that the data set's fingerprint does not.
        unmatched_sizes: The accounts with a post in each group before matching, if there was any.
    """

    groups: tuple[str, ...]
    followers: FollowerCounts | None
    parse_errors: tuple[str, ...]
    repairs: Mapping[str, int]
    fingerprint: str
    unmatched_sizes: Mapping[str, int] | None = None
    merged_groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @classmethod
    def from_corpus(cls, corpus: Corpus) -> Self:
        identifiers = corpus.identifiers.sort().to_list()
        merged = corpus.merged_groups
        fingerprint = files.compute_fingerprint(
            repr(corpus.followers), identifiers, corpus.repairs, merged
        )
        fields = corpus.groups, corpus.followers, corpus.parse_errors, corpus.repairs
        return cls(*fields, fingerprint, merged_groups=merged)


def read_corpus(options: DataOptions) -> Corpus:
    """Reads, repairs and matches the corpus."""
    return repair_corpus(load_corpus(options), options)


def repair_corpus(corpus: Corpus, options: DataOptions) -> Corpus:
    """Repairs and matches a corpus that was loaded."""
    logger.info(f"Read {corpus.ledger.read:,} posts; {corpus.accounts.height:,} accounts.")
    with log_if_slow("Repairing the corpus and finding duplicates"):
        for repair in _REPAIR_STEPS:
            corpus = repair(corpus, options)
        return match_most_accounts(corpus, options)


def read_corpus_and_summary(options: DataOptions) -> tuple[Corpus, CorpusSummary]:
    """Like `read_corpus`, with a summary that also counts the accounts before matching."""
    unmatched = read_corpus(replace(options, match_on=()))
    corpus = match_most_accounts(unmatched, options)
    summary = CorpusSummary.from_corpus(corpus)
    if not options.match_on:
        return corpus, summary
    return corpus, replace(summary, unmatched_sizes=count_active_accounts(unmatched))


def prepare_dataset(
    corpus: Corpus,
    options: DataOptions,
    validate: Callable[[ExampleTables], None] = lambda x: validate_group_sizes(x, "super-tweet"),
) -> PreparedDataset:
    """Builds or reuses the data set unless `validate` raises. `corpus` loses its text."""
    dataset = prepare_tables(corpus, options, validate, free_text=True)
    ensure_records(dataset, "super_tweets", options.beam_pipeline_options)
    return dataset


def write_sample_if_no_posts(options: DataOptions) -> bool:
    """With follower lists but no posts, writes the accounts to collect and returns True."""
    if options.posts or not options.followers:
        return False
    path = Path(options.workdir or ".") / "accounts.csv"
    if path.exists():
        raise InputError(
            f"{path} exists, and the sample would replace it. Add --posts, or move it away."
        )
    print(json.dumps(write_follower_sample(options, path), indent=2))
    return True


def prepare_and_print(options: DataOptions) -> None:
    if not write_sample_if_no_posts(options):
        print(prepare_dataset(read_corpus(options), options).name)
