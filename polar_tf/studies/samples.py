"""The equal-sample study: one model on samples of one size, for any partition of the posts.

A study reads the corpus, partitions it, plans the samples and measures its comparisons:

    corpus = read_sample_corpus(options)
    plan = plan_samples(corpus, partition, options, validate)

    def analyze(outputs):
        measurements = plan.measure([Comparison(stratum) for stratum in ...], outputs)
        return SubclassOfSampleResult(**plan.describe_design(), ...)

    return plan.to_study("name", analyze)
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from polar_tf import files
from polar_tf.config.data import DataOptions
from polar_tf.corpus.corpus import Corpus
from polar_tf.corpus.load import load_corpus
from polar_tf.data.example_size import choose_posts_per_example, count_active_accounts
from polar_tf.data.examples import ExampleTables
from polar_tf.data.prepared import prepare_tables
from polar_tf.diagnostics.context import DiagnosticContext
from polar_tf.diagnostics.term_counts import count_speaker_terms, find_publishable_terms
from polar_tf.encoders.word_vectors import resolve_embedding_dim
from polar_tf.models.registry import DEFAULT_MODEL, MODELS
from polar_tf.progress import logger, track_progress
from polar_tf.report.sample_text import describe_missing_sample, describe_stratum_loss
from polar_tf.results.base import Result
from polar_tf.results.samples import SampleEstimate
from polar_tf.statistics.accuracy import OutOfFoldPredictions, estimate_balanced_accuracy
from polar_tf.statistics.equal_samples import DesignChooser, SizeRule, choose_design
from polar_tf.statistics.partisanship import estimate_partisanship
from polar_tf.statistics.splits import subsample_per_account
from polar_tf.studies.experiment import Experiment, validate_model_inputs
from polar_tf.studies.partitions import Partition, PartitionedCorpus
from polar_tf.studies.prepare import CorpusSummary, repair_corpus
from polar_tf.studies.runner import RunOutputs, Study
from polar_tf.studies.strata import Strata
from polar_tf.study_options.measure import MeasureOptions
from polar_tf.study_options.samples import SampleOptions
from polar_tf.training.features import Features

_MAX_CHECKED_POSTS = 12_000  # per comparison; every account keeps at least one example


class Comparison(NamedTuple):
    """Two groups within one stratum.

    Attributes:
        stratum: An index into the partition's names.
        labels: Indices into the corpus's groups. They become the labels 0 and 1.
        name: Ends the names of the private files. If it is empty, none is written.
    """

    stratum: int = 0
    labels: tuple[int, int] = (0, 1)
    name: str = ""


@dataclass(frozen=True, eq=False)
class SampleMeasurement:
    """The outcome of one comparison.

    Attributes:
        predictions: Of all draws, or None if `estimate.missing`. Their account, person and example
            indices are the same in every comparison of the plan.
    """

    comparison: Comparison
    estimate: SampleEstimate
    predictions: OutOfFoldPredictions | None = None

    def to_struct[T: SampleEstimate](self, struct_class: type[T], **fields: Any) -> T:
        """Returns the estimate as a subclass of `SampleEstimate`, with its further `fields`."""
        return struct_class(**(structs.asdict(self.estimate) | fields))


@dataclass(frozen=True, eq=False)
class SamplePlan:
    """The validated data set and sampling design of a study.

    Attributes:
        active_counts: By group, the accounts with a post, summed over the strata.
    """

    strata: Strata
    experiment: Experiment
    summary: CorpusSummary
    active_counts: Mapping[str, int]

    def measure(
        self,
        comparisons: Sequence[Comparison],
        outputs: RunOutputs,
        with_terms: bool = True,
        with_partisanship: bool = True,
    ) -> list[SampleMeasurement]:
        """Fits the model to every draw of each comparison. Finished draws are checkpointed.

        Terms and π are estimated only with `options.checks`.
        """
        options = self.strata.options
        extras = with_terms and options.checks, with_partisanship and options.checks
        fit_count = options.draws * sum(map(self.is_measured, comparisons))
        with track_progress(None, "Measuring", unit="samples", total=fit_count) as progress:
            return [
                self._measure_comparison(comparison, outputs, *extras, progress.update)
                for comparison in comparisons
            ]

    def check_confounds(
        self, measurements: Sequence[SampleMeasurement], post_counts: np.ndarray | None = None
    ) -> list[SampleMeasurement]:
        """Adds `confound_checks` to the estimates, if `options.checks`. It refits no model.

        The tests are corrected for the number of `measurements`. `report/sample_checks.py` words
        their outcomes. `post_counts` is as in `DiagnosticContext`.
        """
        if not self.strata.options.checks:
            return list(measurements)
        # Imported late, because scikit-learn takes a second to import.
        from polar_tf.diagnostics.form import check_form
        from polar_tf.diagnostics.metadata import check_metadata

        comparison_count = sum(x.predictions is not None for x in measurements)
        checked = []
        for measurement in track_progress(measurements, "Checking", unit="estimates"):
            estimate = measurement.estimate
            if measurement.predictions:
                context = self._build_context(measurement, comparison_count, post_counts)
                outcomes = {"metadata": check_metadata(context), "form": check_form(context)}
                estimate = structs.replace(estimate, confound_checks=outcomes)
            checked.append(replace(measurement, estimate=estimate))
        return checked

    def is_measured(self, comparison: Comparison) -> bool:
        """Returns whether both groups have enough accounts in the stratum."""
        return set(comparison.labels) <= set(self.strata.get_measured_labels(comparison.stratum))

    def describe_design(self, warnings: Sequence[str] = ()) -> dict[str, Any]:
        """Returns the fields of `SampleResult`. `warnings` follow the one on lost accounts."""
        strata, size = self.strata, self.strata.tables.posts_per_example
        counts = strata.count_accounts_with_examples(), self.active_counts
        return self.experiment.describe_model() | {
            "groups": strata.tables.groups,
            "provenance": self.experiment.build_provenance(),
            "chosen_options": strata.options.list_chosen_options(),
            "accounts_per_group": strata.design.accounts_per_group,
            "examples_per_account": strata.design.examples_per_account,
            "draws": strata.options.draws,
            "folds": len(np.unique(strata.examples.fold_indices)),
            "has_test_split": strata.tables.has_test_split,
            "ledger": strata.build_ledger(),
            "followers": self.summary.followers,
            "warnings": (*describe_stratum_loss(*counts, size, strata.partition.kind), *warnings),
        }

    def to_study(
        self, name: str, analyze: Callable[[RunOutputs], Result], report_key: object = None
    ) -> Study:
        """Returns the study for `run_study`. See `Study` for the arguments."""
        strata = self.strata
        membership = files.compute_fingerprint(strata.example_strata.tolist())
        return Study(
            name=name,
            key=[self.experiment.key, strata.options.to_public_dict()],
            report_key=[report_key, strata.partition.names, membership],
            summary=self.summary,
            analyze=analyze,
        )

    @cached_property
    def _features(self) -> Features:
        return self.experiment.load_features()

    def _measure_comparison(
        self,
        comparison: Comparison,
        outputs: RunOutputs,
        with_terms: bool,
        with_partisanship: bool,
        on_draw: Callable[[], object],
    ) -> SampleMeasurement:
        strata, design = self.strata, self.strata.design
        pair = [strata.tables.groups[label] for label in comparison.labels]
        counts = strata.count_available(comparison.stratum)
        available = {group: counts[group] for group in pair}
        if not self.is_measured(comparison):
            missing = describe_missing_sample(available, design, strata.partition.kind)
            return SampleMeasurement(
                comparison, SampleEstimate(available=available, missing=missing)
            )

        parts, token_counts, speaker_counts = [], [], []
        for sample, sample_predictions in self._evaluate_samples(comparison, outputs):
            parts.append(sample_predictions)
            token_counts.append(np.diff(sample.get_example_token_ids()[1]).mean())
            if with_partisanship:
                speaker_counts.append(count_speaker_terms(sample))
            on_draw()
        predictions = OutOfFoldPredictions.concatenate(parts)
        if comparison.name:
            outputs = replace(outputs, subdirectory=re.sub(r"[^\w-]+", "_", comparison.name))
            outputs.save_predictions(predictions)
        accuracy = estimate_balanced_accuracy(predictions)
        # π depends on the amount of text, so it comes from the samples.
        partisanship = estimate_partisanship(speaker_counts, strata.options.seed)
        estimate = SampleEstimate(
            available=available,
            accuracy=accuracy.accuracy,
            interval=accuracy.interval,
            p_value=accuracy.p_value,
            predicted_share=dict(zip(pair, accuracy.predicted_share, strict=True)),
            accounts=sum(accuracy.account_counts),
            tokens_per_example=fmean(token_counts),
            partisanship=partisanship.value if partisanship else None,
            partisanship_estimate=partisanship,
        )
        if with_terms:
            pool = strata.tables.select_rows(strata.get_pool(comparison.stratum)).select_pair(*pair)
            terms, withheld_count = find_publishable_terms(pool, *count_speaker_terms(pool))
            estimate = structs.replace(estimate, terms=terms, withheld_term_count=withheld_count)
            if comparison.name:
                outputs.save_term_contexts(pool, terms, strata.options.seed)
        return SampleMeasurement(comparison, estimate, predictions)

    def _build_context(
        self, measurement: SampleMeasurement, comparison_count: int, post_counts: np.ndarray | None
    ) -> DiagnosticContext:
        """Returns the context of a bounded sample of the examples that were drawn."""
        strata, (stratum, labels, _) = self.strata, measurement.comparison
        rows = np.unique(np.concatenate(strata.draw_samples(stratum)))
        rows = rows[np.isin(strata.examples.labels[rows], labels)]
        max_count = _MAX_CHECKED_POSTS // strata.tables.posts_per_example
        accounts = strata.examples.account_indices[rows]
        features = self._select_pair(
            rows[subsample_per_account(accounts, max_count, strata.options.seed)], labels
        )
        # The main job lacks `linear`, which reads the same tokens as its default model.
        model = strata.options.model_spec if strata.options.model_spec in MODELS else DEFAULT_MODEL
        assert measurement.predictions
        return DiagnosticContext(
            features.tables,
            measurement.predictions,
            MeasureOptions.select_from(strata.options, model=model.name),
            features.image_features,
            comparison_count=comparison_count,
            post_counts=post_counts,
        )

    def _select_pair(self, rows: np.ndarray, labels: tuple[int, int]) -> Features:
        """Returns a view of the examples `rows`, which must all belong to the groups `labels`."""
        features, groups = self._features.select_rows(rows), self.strata.tables.groups
        pair = groups[labels[0]], groups[labels[1]]
        if pair == groups:
            return features
        return replace(features, tables=features.tables.select_pair(*pair))

    def _evaluate_samples(
        self, comparison: Comparison, outputs: RunOutputs
    ) -> Iterator[tuple[ExampleTables, OutOfFoldPredictions]]:
        """Yields a view of each sample, and its predictions with the plan's example indices."""
        strata, labels = self.strata, comparison.labels
        examples = replace(
            strata.examples, labels=(strata.examples.labels == labels[1]).astype(int)
        )
        store = outputs.checkpoints.with_key(self.experiment.key, labels)
        for repetition, rows in enumerate(strata.draw_samples(comparison.stratum)):
            rows = rows[np.isin(strata.examples.labels[rows], labels)]
            sample = self._select_pair(rows, labels)
            # A vocabulary from all posts would cover the larger strata better.
            sample = replace(sample, tables=sample.tables.refit_ngrams())
            name = files.compute_fingerprint(rows.tolist(), repetition)
            if (arrays := store.load(name)) is None:
                predictions = self.experiment.evaluate(sample, repetition=repetition)
                arrays = {"rows": rows[predictions.example_indices], "scores": predictions.scores}
                store.save(name, arrays)
            yield sample.tables, examples.to_predictions(arrays["rows"], arrays["scores"])


def read_sample_corpus(options: SampleOptions, loaded: Corpus | None = None) -> Corpus:
    """Reads and repairs the corpus. `plan_samples` matches it, once the example size is known.

    Args:
        loaded: From `load_corpus`, with any number of groups. By default two are read.
    """
    resolve_embedding_dim(options.word_vectors, options.embedding_dim)
    return repair_corpus(loaded or load_corpus(options), replace(options, match_on=()))


def plan_samples(
    corpus: Corpus,
    partition: Partition,
    options: SampleOptions,
    validate: Callable[[Strata], None],
    size_rule: SizeRule = SizeRule(),  # noqa: B008 (frozen)
    choose_design: DesignChooser = choose_design,
    free_text: bool = True,
) -> SamplePlan:
    """Chooses the example size, matches, builds the tables and chooses the sampling design.

    Args:
        corpus: From `read_sample_corpus`.
        partition: Its `assign_strata` is called once, with `corpus.posts`.
        validate: Raises InputError if too little can be measured. Nothing is written before it.
        size_rule: Chooses the sizes that `options` leaves unset.
        choose_design: Chooses the sizes, and the accounts that each stratum is sampled from.
        free_text: Whether to drop the text from `corpus` once it is no longer needed.
    """
    partitioned = PartitionedCorpus.from_partition(corpus, partition)
    active_counts = count_active_accounts(*partitioned.get_post_index())
    size = choose_example_size(partitioned, options, size_rule)
    logger.info(f"Sampling with --posts_per_example={size}.")
    sized_options = replace(options, posts_per_example=size)
    partitioned = partitioned.match_accounts(sized_options)
    summary = CorpusSummary.from_corpus(partitioned.corpus)
    stratified, layout = partitioned.lay_out_posts(size)
    del partitioned
    if free_text:
        corpus.free_text()
    if not options.model_spec.image_input:
        stratified = replace(stratified, pictures=stratified.pictures.clear())

    def build_strata(tables: ExampleTables) -> Strata:
        return Strata(tables, partition, layout, options, size_rule, choose_design)

    def validate_tables(tables: ExampleTables) -> None:
        validate(strata := build_strata(tables))
        strata.validate_folds(has_fold_column="fold" in corpus.accounts.columns)
        validate_model_inputs(tables, options)

    dataset = prepare_tables(
        stratified, sized_options, validate_tables, free_text=True, post_strata=layout.post_strata
    )
    experiment = Experiment(dataset, options)
    return SamplePlan(build_strata(dataset.tables), experiment, summary, active_counts)


def choose_example_size(
    partitioned: PartitionedCorpus, options: SampleOptions, rule: SizeRule
) -> int:
    """Returns `options.posts_per_example`, or a size that most accounts reach in a stratum."""
    if options.posts_per_example:
        return options.posts_per_example
    # Matching by period removes posts, so count those that any matching would leave.
    matched = partitioned.match_accounts(replace(options, posts_per_example=1))
    corpus, post_strata = matched.get_post_index()
    size = choose_posts_per_example(corpus, DataOptions(), post_strata)
    return min(size, rule.max_posts_per_example or size)
