"""Polarization by topic: equal samples within each topic, and the topics' shares of the posts."""

import zlib
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from msgspec import structs
from scipy import sparse

from polar_tf import files
from polar_tf.config.data import DataOptions
from polar_tf.corpus.corpus import Corpus
from polar_tf.data.example_size import choose_posts_per_example
from polar_tf.data.examples import ExampleTables
from polar_tf.data.folds import TEST_FOLD
from polar_tf.errors import InputError
from polar_tf.readers.term_lists import read_dictionary
from polar_tf.report.publishing import TopicsResult
from polar_tf.report.sample_text import describe_missing_sample
from polar_tf.report.topics_text import describe_warnings
from polar_tf.results.base import AccuracyRow
from polar_tf.results.topics import Topic, Topics, TopicShares
from polar_tf.statistics import topics as topic_statistics
from polar_tf.statistics.accuracy import AccountValues
from polar_tf.statistics.counts import count_people_per_term
from polar_tf.statistics.equal_samples import SizeRule
from polar_tf.statistics.splits import MIN_PEOPLE_PER_GROUP, ExampleMetadata, rank_within_accounts
from polar_tf.studies import topic_sources
from polar_tf.studies.partitions import PartitionedCorpus
from polar_tf.studies.runner import RunOutputs, Study, run_study
from polar_tf.studies.samples import Comparison, SamplePlan, plan_samples, read_sample_corpus
from polar_tf.studies.signatures import expose_options
from polar_tf.studies.strata import Strata
from polar_tf.studies.topic_sources import TopicAssignment
from polar_tf.study_options.topics import TopicsOptions

_SIZE_RULE = SizeRule(max_accounts=100)
_REFERENCE_NAME = "All posts"


@expose_options(TopicsOptions)
def measure_topics(posts: Any = (), accounts: Any = None, **options: Any) -> TopicsResult:
    """Measures each topic. Like `polar_tf.measure`, with the flags of `topics`.

    `dictionary` may also be a data frame, or a mapping from each topic to its terms.
    """
    return run_study(
        plan_topics, TopicsOptions.from_keywords(posts=posts, accounts=accounts, **options)
    )


@dataclass(frozen=True, eq=False)
class TopicPartition:
    """A stratum for each topic, and a last one for all posts.

    Attributes:
        max_posts_per_account: If set, a stratum has a random subset of each account's posts. The
            samples need few of them, and every later step costs time for each.
    """

    assignment: TopicAssignment
    max_posts_per_account: int | None = None
    seed: int = 0
    kind = "topic"
    unassigned_reason = "not_in_random_subset"

    @property
    def names(self) -> list[str]:
        name = _REFERENCE_NAME
        while name in self.assignment.names:
            name = f"({name})"
        return [*self.assignment.names, name]

    def assign_strata(self, posts: pl.DataFrame) -> list[np.ndarray]:
        strata = [*self.assignment.post_indices, np.arange(posts.height)]
        if self.max_posts_per_account is None:
            return strata
        accounts, rng = posts["account_id"].rle_id().to_numpy(), np.random.default_rng(self.seed)
        return [
            np.sort(rows[rank_within_accounts(accounts[rows]) < self.max_posts_per_account])
            for rows in map(rng.permutation, strata)
        ]


@dataclass(frozen=True, eq=False)
class _PostTopics:
    """The topics of all the posts that remain after matching.

    Attributes:
        membership: 1 where a post is in a topic, [posts, topics].
        account_indices: The row of `ExampleTables.accounts` of each post.
        posts_per_share: A number of posts that most accounts have.
    """

    membership: sparse.csr_array
    account_indices: np.ndarray
    posts_per_share: int

    @classmethod
    def from_corpus(cls, corpus: Corpus, assignment: TopicAssignment, options: DataOptions) -> Self:
        partitioned = PartitionedCorpus.from_partition(corpus, TopicPartition(assignment))
        partitioned = partitioned.match_accounts(options)
        corpus, topic_count = partitioned.corpus, len(assignment.names)
        members = partitioned.members.filter(pl.col("stratum") < topic_count)
        coordinates = members["post"].to_numpy(), members["stratum"].to_numpy()
        membership = sparse.csr_array(
            (np.ones(members.height, np.float32), coordinates), (corpus.posts.height, topic_count)
        )
        accounts = corpus.posts["account_id"].cast(pl.Enum(corpus.accounts["account_id"]))
        size = choose_posts_per_example(corpus, DataOptions())
        return cls(membership, accounts.to_physical().to_numpy().astype(np.int64), size)


def plan_topics(options: TopicsOptions) -> Study:
    corpus, assignment = _read_topics(options)
    post_topics = _PostTopics.from_corpus(corpus, assignment, options)
    example_count = options.examples_per_account or _SIZE_RULE.max_examples
    # At least twice what a draw takes, because some examples are too short.
    max_posts = max(options.draws, 2) * example_count * options.posts_per_example
    partition = TopicPartition(assignment, max_posts, options.seed)
    plan = plan_samples(corpus, partition, options, _validate_topics, _SIZE_RULE)

    def analyze(outputs: RunOutputs) -> Topics:
        *topics, reference = _measure_within_topics(plan, post_topics, outputs)
        posts = _get_authors(plan.strata.tables, post_topics)
        prevalences = _measure_shares(post_topics.membership, posts, plan.strata.tables.groups)
        defining_terms = assignment.defining_terms or [()] * len(topics)
        design = plan.describe_design()
        fingerprints = {**design["provenance"].fingerprints, **(assignment.fingerprints or {})}
        design["provenance"] = structs.replace(design["provenance"], fingerprints=fingerprints)
        result = Topics(
            **design,
            topics=tuple(
                structs.replace(topic, prevalence=prevalence, defining_terms=terms)
                for topic, prevalence, terms in zip(
                    topics, prevalences, defining_terms, strict=True
                )
            ),
            topic_source=assignment.source,
            reference=reference,
            assigned_post_count=int(np.count_nonzero(post_topics.membership.sum(axis=1))),
            share_accuracy=_measure_share_accuracy(post_topics, posts, plan.strata),
            posts_per_share=post_topics.posts_per_share,
            share_accounts={
                group: len(np.unique(posts.account_indices[posts.labels == label]))
                for label, group in enumerate(plan.strata.tables.groups)
            },
            max_posts_per_account=max_posts,
            dictionary_term_count=assignment.dictionary_term_count,
        )
        return structs.replace(result, warnings=(*result.warnings, *describe_warnings(result)))

    membership = post_topics.membership
    arrays = membership.indices, membership.indptr, post_topics.account_indices
    membership_key = files.compute_fingerprint([zlib.crc32(x) for x in arrays])
    report_key = [membership_key, assignment.fingerprints, assignment.defining_terms]
    return plan.to_study("topics", analyze, report_key)


def _read_topics(options: TopicsOptions) -> tuple[Corpus, TopicAssignment]:
    if options.dictionary is not None:
        dictionary = read_dictionary(options.dictionary, options.encoding)
        corpus = read_sample_corpus(options)
        return corpus, topic_sources.match_dictionary(corpus, dictionary)
    if column := options.topic_column:
        columns = tuple(dict.fromkeys([*options.post_columns, column]))
        try:
            corpus = read_sample_corpus(replace(options, post_columns=columns))
        except InputError as error:
            message = str(error).replace(f"--post_columns={column} ", f"--topic_column={column} ")
            raise InputError(message) from None
        return corpus, topic_sources.read_topic_column(corpus, column)
    corpus = topic_sources.subsample_for_discovery(read_sample_corpus(options), options.seed)
    return corpus, topic_sources.discover_topics(corpus, options.topic_count, options.seed)


def _validate_topics(strata: Strata) -> None:
    """Raises InputError unless all posts and at least one topic can be measured."""
    design, names = strata.design, strata.partition.names
    available = strata.example_counts.count_comparable(design.examples_per_account).min(axis=1)
    for stratum in (len(names) - 1, int(available[:-1].argmax())):
        if stratum not in design.measured_strata:
            reason = describe_missing_sample(strata.count_available(stratum), design, "topic")
            raise InputError(
                f"No topic can be measured, because even {names[stratum]!r} has too little data: "
                f"{reason} Use broader topics, or lower --posts_per_example, --min_tokens, "
                "--examples_per_account or --accounts_per_group."
            )


def _measure_within_topics(
    plan: SamplePlan, post_topics: _PostTopics, outputs: RunOutputs
) -> list[Topic]:
    """Returns each topic, and then all posts."""
    names, membership = plan.strata.partition.names, post_topics.membership
    stems = [*(f"topic{number}" for number in range(1, len(names))), "all_posts"]
    comparisons = [Comparison(index, name=stem) for index, stem in enumerate(stems)]
    measurements = plan.check_confounds(
        plan.measure(comparisons, outputs), np.bincount(post_topics.account_indices)
    )
    post_counts = [*np.bincount(membership.indices, minlength=len(names) - 1), membership.shape[0]]
    topics = [
        measurement.to_struct(Topic, topic=name, post_count=int(count))
        for measurement, name, count in zip(measurements, names, post_counts, strict=True)
    ]
    predictions = {i: x.predictions for i, x in enumerate(measurements) if x.predictions}
    reference = predictions.pop(len(names) - 1)
    differences = topic_statistics.compare_with_reference([*predictions.values()], reference)
    p_values = topic_statistics.adjust_p_values([x.p_value for x in differences])
    for index, difference, p_value in zip(predictions, differences, p_values, strict=True):
        topics[index] = structs.replace(
            topics[index], difference=difference, adjusted_p_value=p_value
        )
    return topics


def _get_authors(tables: ExampleTables, post_topics: _PostTopics) -> ExampleMetadata:
    accounts = ExampleMetadata.from_table(tables.accounts.with_row_index("account"))
    return accounts[post_topics.account_indices]


def _measure_shares(
    membership: sparse.csr_array, posts: ExampleMetadata, groups: tuple[str, ...]
) -> list[TopicShares | None]:
    """Returns each topic's shares, or None if it has too few people to publish them."""
    people = count_people_per_term(membership, posts.person_indices)
    (columns,) = np.nonzero(people >= MIN_PEOPLE_PER_GROUP)
    tests = topic_statistics.compare_topic_shares(membership[:, columns], posts)
    p_values = topic_statistics.adjust_p_values([test.p_value for test in tests])
    shares = {
        column: TopicShares(
            dict(zip(groups, test.shares, strict=True)),
            dict(zip(groups, test.intervals, strict=True)),
            test.p_value,
            p_value,
        )
        for column, test, p_value in zip(columns.tolist(), tests, p_values, strict=True)
    }
    return [shares.get(column) for column in range(membership.shape[1])]


def _measure_share_accuracy(
    post_topics: _PostTopics, posts: ExampleMetadata, strata: Strata
) -> AccuracyRow | None:
    predictions = topic_statistics.predict_from_topic_shares(
        post_topics.membership,
        posts,
        post_topics.posts_per_share,
        [TEST_FOLD] if strata.tables.has_test_split else None,
        strata.options.seed,
    )
    if not predictions:
        return None
    if min(AccountValues.from_predictions(predictions).person_counts) < MIN_PEOPLE_PER_GROUP:
        return None
    return AccuracyRow.from_predictions("Topic shares", predictions)
