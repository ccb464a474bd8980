"""The distance between every pair of groups, on equal samples."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from msgspec import structs

from polar_tf.corpus.corpus import Corpus
from polar_tf.corpus.load import load_corpus
from polar_tf.data.folds import get_person_indices
from polar_tf.diagnostics.group_terms import find_terms_against_rest
from polar_tf.errors import InputError
from polar_tf.progress import logger
from polar_tf.report.publishing import PairsResult
from polar_tf.report.sample_text import describe_small_group
from polar_tf.results.base import SIGNIFICANCE_LEVEL
from polar_tf.results.pairs import GroupDistance, MissingGroup, Pair, Pairs
from polar_tf.statistics.distances import DistanceEstimates, estimate_distances, list_pairs
from polar_tf.statistics.equal_samples import (
    ExampleCounts,
    SizeRule,
    choose_design,
)
from polar_tf.statistics.layout import compute_map, order_by_similarity
from polar_tf.statistics.splits import MIN_PEOPLE_PER_GROUP, ExampleMetadata
from polar_tf.studies.partitions import WholeCorpus
from polar_tf.studies.runner import RunOutputs, Study, run_study
from polar_tf.studies.samples import Comparison, SamplePlan, plan_samples, read_sample_corpus
from polar_tf.studies.signatures import expose_options
from polar_tf.studies.strata import Strata
from polar_tf.study_options.pairs import PairsOptions

# A group is too small if it has less than half of the median group's accounts, or posts per
# account, and also less than these numbers.
_SUFFICIENT_ACCOUNTS, _SUFFICIENT_POSTS = 20, 5
_SIZE_RULE = SizeRule(sparse_share=0.5, sufficient_accounts=MIN_PEOPLE_PER_GROUP, max_accounts=100)
# Longer examples saturate the accuracy. More text of each account costs time, and narrows no
# interval, because the variance between accounts then dominates.
_EXAMPLE_SIZES, _MAX_EXAMPLE_BYTES, _MAX_ACCOUNT_BYTES = (5, 2, 1), 6_000, 24_000


@expose_options(PairsOptions)
def measure_pairs(posts: Any = (), accounts: Any = None, **options: Any) -> PairsResult:
    """Measures every pair of groups. Like `polar_tf.measure`, with the flags of `pairs`."""
    return run_study(
        plan_pairs, PairsOptions.from_keywords(posts=posts, accounts=accounts, **options)
    )


def plan_pairs(options: PairsOptions) -> Study:
    corpus = load_corpus(options, pair_only=False)
    groups, missing = corpus.groups, list[MissingGroup]()

    def drop_small_groups(corpus: Corpus) -> Corpus:
        missing.extend(_find_small_groups(corpus, options))
        _validate_group_count(groups, missing)
        kept = [group for group in groups if group not in {x.group for x in missing}]
        return corpus.select_groups(kept, "in_group_not_measured")

    # Before, so that a small group causes no repair of the others. After, because --keywords and
    # duplicates can leave a group small, and it must not set the example size.
    corpus = drop_small_groups(read_sample_corpus(options, drop_small_groups(corpus)))
    rule = _adapt_size_rule(corpus, options)

    def list_missing(strata: Strata) -> list[MissingGroup]:
        return missing + _find_unsampled_groups(strata)

    plan = plan_samples(
        corpus,
        WholeCorpus(),
        options,
        lambda strata: _validate_group_count(groups, list_missing(strata)),
        rule,
    )
    plan = replace(plan, summary=replace(plan.summary, groups=groups))
    missing_groups = tuple(list_missing(plan.strata))
    for group in missing_groups:
        logger.info(f"Left out: {group.reason}")
    return plan.to_study(
        "pairs",
        lambda outputs: _measure_pairs(plan, missing_groups, outputs),
        report_key=[x.reason for x in missing_groups],
    )


def _find_small_groups(corpus: Corpus, options: PairsOptions) -> list[MissingGroup]:
    """Returns the groups that the sampling design leaves out, judged by their post counts."""
    size = options.posts_per_example or 1
    table = corpus.accounts.select("account_id", "group").join(
        corpus.posts["account_id"].value_counts(), "account_id", "left", maintain_order="left"
    )
    labels = table["group"].cast(pl.Enum(corpus.groups)).to_physical().cast(pl.Int64).to_numpy()
    people = get_person_indices(corpus.accounts)
    accounts = ExampleMetadata(np.arange(len(labels)), labels, people, np.zeros_like(labels))
    counts = ExampleCounts(accounts, table["count"].fill_null(0).to_numpy()[None] // size)
    rule = replace(
        _SIZE_RULE,
        sufficient_accounts=_SUFFICIENT_ACCOUNTS,
        sufficient_examples=math.ceil(_SUFFICIENT_POSTS / size),
    )
    sizes = options.accounts_per_group, options.examples_per_account
    design = choose_design(counts, *sizes, rule)
    is_eligible = counts.find_eligible(design.examples_per_account)[0]
    required = size * design.examples_per_account, "post", design.accounts_per_group
    return [
        MissingGroup(group, describe_small_group(group, count, *required))
        for label, group in enumerate(corpus.groups)
        if (count := len(set(people[is_eligible & (labels == label)]))) < design.accounts_per_group
    ]


def _find_unsampled_groups(strata: Strata) -> list[MissingGroup]:
    """Returns the groups that are too small once their posts are repaired and made examples."""
    design = strata.design
    required = design.examples_per_account, "super-tweet", design.accounts_per_group
    return [
        MissingGroup(group, describe_small_group(group, count, *required))
        for group, count in strata.count_available(0).items()
        if count < design.accounts_per_group
    ]


def _validate_group_count(groups: Sequence[str], missing: Sequence[MissingGroup]) -> None:
    if (count := len(groups) - len(missing)) < 2:
        raise InputError(
            f"Only {count} of the {len(groups):,} groups {'has' if count else 'have'} enough data, "
            f"and a pair needs two. {' '.join(x.reason for x in missing[:3])} Merge groups with "
            "--groups=A+B,C, or lower --accounts_per_group, --examples_per_account or "
            "--posts_per_example."
        )


def _adapt_size_rule(corpus: Corpus, options: PairsOptions) -> SizeRule:
    """Returns the rule whose upper bounds suit the median length of a post."""
    length = np.median(corpus.posts["text"].str.len_bytes().to_numpy())
    size = next((size for size in _EXAMPLE_SIZES if size * length <= _MAX_EXAMPLE_BYTES), 1)
    example_count = _MAX_ACCOUNT_BYTES // (length * (options.posts_per_example or size))
    max_examples = int(np.clip(example_count, 2, _SIZE_RULE.max_examples))
    return replace(_SIZE_RULE, max_posts_per_example=size, max_examples=max_examples)


def _measure_pairs(
    plan: SamplePlan, missing_groups: tuple[MissingGroup, ...], outputs: RunOutputs
) -> Pairs:
    strata, design = plan.strata, plan.strata.design
    labels = strata.get_measured_labels(0)
    groups = [strata.tables.groups[label] for label in labels]
    index_pairs = list_pairs(len(labels))
    comparisons = [Comparison(0, (labels[i], labels[j]), f"{i}-{j}") for i, j in index_pairs]
    measurements = plan.check_confounds(plan.measure(comparisons, outputs, with_terms=False))
    estimates = estimate_distances(
        [x.predictions for x in measurements if x.predictions],
        len(groups),
        2 * design.accounts_per_group * design.examples_per_account,
    )
    pairs = tuple(
        measurement.to_struct(
            Pair,
            groups=(groups[i], groups[j]),
            interval=accuracy.interval,
            distance=distance.value,
            distance_interval=distance.interval,
        )
        for (i, j), measurement, accuracy, distance in zip(
            index_pairs, measurements, estimates.accuracies, estimates.distances, strict=True
        )
    )
    distances = np.array([pair.distance for pair in pairs])
    positions, stress = compute_map(distances)
    result = Pairs(
        **plan.describe_design(),
        pairs=pairs,
        group_distances=_build_group_distances(strata, estimates, positions),
        missing_groups=missing_groups,
        order=tuple(groups[index] for index in order_by_similarity(distances)),
        stress=stress,
        max_distance=estimates.max_distance,
    )
    result = structs.replace(result, groups=plan.summary.groups)
    return _add_terms(result, strata, outputs) if strata.options.checks else result


def _build_group_distances(
    strata: Strata, estimates: DistanceEstimates, positions: np.ndarray
) -> tuple[GroupDistance, ...]:
    rows = np.concatenate(strata.draw_samples(0))
    drawn, tables = strata.examples[rows], strata.tables
    post_indices, offsets = tables.get_example_posts(rows)
    token_counts = np.add.reduceat(tables.tokens.get_lengths(post_indices), offsets[:-1])
    available = strata.count_available(0)
    return tuple(
        GroupDistance(
            group=tables.groups[label],
            distance=distance.value,
            interval=distance.interval,
            is_capped=distance.is_capped,
            is_outlier=p_value is not None and p_value < SIGNIFICANCE_LEVEL,
            p_value=p_value,
            position=tuple(position),
            available=available[tables.groups[label]],
            accounts=len(np.unique(drawn.account_indices[drawn.labels == label])),
            tokens_per_example=float(token_counts[drawn.labels == label].mean()),
        )
        for label, distance, p_value, position in zip(
            strata.get_measured_labels(0),
            estimates.mean_distances,
            estimates.outlier_p_values,
            positions.tolist(),
            strict=True,
        )
    )


def _add_terms(result: Pairs, strata: Strata, outputs: RunOutputs) -> Pairs:
    pool = strata.tables.select_rows(strata.get_pool(0))
    terms, withheld_count = find_terms_against_rest(pool)
    outputs.save_term_contexts(pool, terms, strata.options.seed)
    groups = tuple(
        structs.replace(x, terms=tuple(term for term in terms if term.group == x.group))
        for x in result.group_distances
    )
    return structs.replace(result, group_distances=groups, withheld_term_count=withheld_count)
