"""The accuracy that one feature of form gives: the sign of an artifact of collection or export."""

from collections.abc import Iterator
from itertools import compress

import numpy as np
from msgspec import structs
from scipy import sparse, stats

from polar_tf.data.examples import ExampleTables
from polar_tf.data.publishable import classify_ngrams
from polar_tf.diagnostics.context import DiagnosticContext
from polar_tf.diagnostics.form_features import extract_form_features
from polar_tf.diagnostics.text_sample import TextSample
from polar_tf.results.base import SIGNIFICANCE_LEVEL, AccuracyRow
from polar_tf.results.checks import FormFeature, Outcome, Status
from polar_tf.statistics.counts import count_people_per_term, sum_by_speaker, sum_rows
from polar_tf.statistics.splits import make_splits
from polar_tf.statistics.stumps import cross_validate_stumps
from polar_tf.statistics.terms import MIN_SPEAKERS_PER_TERM

_MAX_POSTS = 40_000
_MAX_TOKENS = 1_500_000
_MAX_FEATURES = 400
_MAX_REPORTED_FEATURES = 5
_MIN_CONSTANT_WORD_SHARE = 0.6  # of a group's posts; a rarer word is content
# Style makes a feature more frequent in one group. A tool makes it almost exclusive to one.
_EXCLUSIVE_ODDS_RATIO = 20
_SHARE_SMOOTHING = 0.001
_MIN_ACCURACY = 0.6
_MIN_LENGTH_ACCURACY = 0.8  # any shift in length makes the longest posts exclusive
_SEPARATING_ACCURACY = 0.9


def check_form(context: DiagnosticContext) -> Outcome:
    """Warns of each feature that separates the groups, or is almost exclusive to one of them."""
    if not context.reads_text:
        return Outcome(Status.SKIPPED, "model_reads_no_text")
    mean_length = max(context.visible_tables.tokens.lengths.mean(), 1)
    sample = TextSample.from_context(context, min(_MAX_POSTS, int(_MAX_TOKENS / mean_length)))
    examples = sample.examples
    features, shares = _compute_example_shares(sample)
    splits = make_splits(examples, context.test_folds)
    if not features or not splits:
        return Outcome(Status.SKIPPED, "no_common_form")
    scores, best_scores = cross_validate_stumps(shares, examples, splits)
    tested = np.sort(np.concatenate([split.test for split in splits]))

    def build_row(name: str, scores: np.ndarray) -> AccuracyRow:
        return AccuracyRow.from_predictions(name, examples.to_predictions(tested, scores[tested]))

    model = context.model_row
    group_shares = sample.examples_by_group @ shares
    odds = (group_shares + _SHARE_SMOOTHING) / (1 - group_shares + _SHARE_SMOOTHING)
    is_exclusive = odds.max(axis=0) >= _EXCLUSIVE_ODDS_RATIO * odds.min(axis=0)
    matches = []
    test_count = len(features) * context.comparison_count
    for column in np.flatnonzero(
        _compute_p_values(sample, shares) < SIGNIFICANCE_LEVEL / test_count
    ):
        row = build_row("form_feature", scores[:, column])
        min_accuracy = _MIN_LENGTH_ACCURACY if features[column].kind == "length" else _MIN_ACCURACY
        is_substantial = row.accuracy >= min_accuracy and row.reaches_half_margin(model)
        if row.accuracy >= _SEPARATING_ACCURACY or (is_exclusive[column] and is_substantial):
            first, second = group_shares[:, column].clip(0, 1).tolist()
            matches.append((structs.replace(features[column], shares=(first, second)), row))
    values = {"feature_count": len(features), "post_count": len(sample.post_indices)}
    if not matches:
        return Outcome(
            Status.PASSED, "no_feature", (model, build_row("best_form", best_scores)), values
        )
    matches = list(_select_distinct(matches))
    reported, rows = zip(*matches[:_MAX_REPORTED_FEATURES], strict=True)
    return Outcome(
        Status.WARNING,
        "separates",
        (model, *rows),
        values | {"unlisted_feature_count": len(matches) - len(rows)},
        features=_withhold_words(reported, context.tables),
    )


def _compute_example_shares(sample: TextSample) -> tuple[list[FormFeature], np.ndarray]:
    """Returns the common features, and their shares of an example's posts, [examples, features]."""
    features, values = extract_form_features(sample.tokens)
    examples = sample.examples
    counts = sum_rows(values, sample.post_examples, len(examples))
    shares = sparse.csr_array(sparse.diags_array(1 / np.bincount(sample.post_examples)) @ counts)
    max_shares = (sample.examples_by_group @ shares).max(axis=0)
    is_word = np.array([feature.kind == "word" for feature in features])
    is_common = count_people_per_term(counts, examples.person_indices) >= MIN_SPEAKERS_PER_TERM
    is_common &= ~is_word | (max_shares >= _MIN_CONSTANT_WORD_SHARE)
    is_common[np.argsort(-max_shares * is_common, kind="stable")[_MAX_FEATURES:]] = False
    return list(compress(features, is_common)), shares[:, np.flatnonzero(is_common)].toarray()


def _compute_p_values(sample: TextSample, shares: np.ndarray) -> np.ndarray:
    """Compares the groups' people on each feature by rank. A constant feature gives 1 or NaN."""
    examples = sample.examples
    columns = sparse.csr_array(np.column_stack([shares, np.ones(len(shares))]))
    sums, labels, _ = sum_by_speaker(columns, examples.person_indices, examples.labels)
    means = (sums[:, :-1].toarray() / sums[:, -1:].toarray()).round(6)
    return stats.mannwhitneyu(means[labels == 0], means[labels == 1], method="asymptotic").pvalue


def _select_distinct(
    matches: list[tuple[FormFeature, AccuracyRow]],
) -> Iterator[tuple[FormFeature, AccuracyRow]]:
    """Yields the best position of each feature and the best length limit, the best first."""

    def get_rank(match: tuple[FormFeature, AccuracyRow]) -> tuple[float, float, bool, bool]:
        feature, row = match
        gap = round(abs(feature.shares[0] - feature.shares[1]), 2)
        return -round(row.accuracy, 2), -gap, feature.position == "anywhere", feature.kind != "word"

    seen = set()
    for feature, row in sorted(matches, key=get_rank):
        key = feature.kind, "" if feature.kind == "length" else feature.text
        if key not in seen:
            seen.add(key)
            yield feature, row


def _withhold_words(
    features: tuple[FormFeature, ...], tables: ExampleTables
) -> tuple[FormFeature, ...]:
    """Removes the text of each word that could not be published as a term."""
    if all(feature.kind != "word" for feature in features):
        return features
    terms = tables.ngrams.get_names(tables.tokens.vocabulary).filter(classify_ngrams(tables)[0])
    return tuple(
        structs.replace(feature, text="")
        if feature.kind == "word" and feature.text not in terms
        else feature
        for feature in features
    )
