"""The main job: one model for each fold, the estimate, and its diagnostics."""

from collections.abc import Sequence
from typing import Any

import msgspec

from polar_tf.corpus.covariates import get_covariate_levels
from polar_tf.diagnostics.context import DiagnosticContext
from polar_tf.encoders.word_vectors import resolve_embedding_dim
from polar_tf.report.all_terms import MAX_LABELED_TERMS
from polar_tf.report.publishing import MeasurementResult
from polar_tf.results.measurement import Measurement, PostLengths
from polar_tf.statistics.accuracy import OutOfFoldPredictions
from polar_tf.studies.experiment import Experiment, validate_tables
from polar_tf.studies.measurement import build_measurement
from polar_tf.studies.placebo import run_placebo
from polar_tf.studies.prepare import CorpusSummary, prepare_dataset, read_corpus_and_summary
from polar_tf.studies.references import read_references
from polar_tf.studies.runner import RunOutputs, Study, run_study
from polar_tf.studies.signatures import expose_options
from polar_tf.study_options.measure import MeasureOptions


@expose_options(MeasureOptions)
def measure(posts: Any = (), accounts: Any = None, **options: Any) -> MeasurementResult | None:
    """Measures how well two groups can be told apart, and writes the report.

    The keywords are the flags of `python -m polar_tf.train`.

    Args:
        posts, accounts: Paths, or Polars or pandas data frames.

    Returns:
        The result, or None on a worker other than the chief.

    Raises:
        InputError: An input or an option is invalid.
    """
    return run_study(
        plan_measurement, MeasureOptions.from_keywords(posts=posts, accounts=accounts, **options)
    )


def plan_measurement(options: MeasureOptions) -> Study:
    # Invalid options are refused before any training.
    resolve_embedding_dim(options.word_vectors, options.embedding_dim)
    references = read_references(options)
    corpus, summary = read_corpus_and_summary(options)
    for covariate in options.by:
        get_covariate_levels(corpus.accounts, covariate, flag="by")
    experiment = Experiment(
        prepare_dataset(corpus, options, lambda x: validate_tables(x, options)), options
    )
    return Study(
        name=options.model,
        key=[
            experiment.key,
            options.split,
            options.checks,
            options.by,
            msgspec.to_builtins(references),
        ],
        summary=summary,
        analyze=lambda outputs: run_measurement(experiment, options, outputs, summary, references)[
            0
        ],
    )


def run_measurement(
    experiment: Experiment,
    options: MeasureOptions,
    outputs: RunOutputs,
    summary: CorpusSummary,
    references: Sequence[PostLengths] = (),
) -> tuple[Measurement, OutOfFoldPredictions]:
    """Trains and tests the model, and runs the diagnostics that `options` asks for."""
    features = experiment.load_features()
    predictions = experiment.train(features, outputs, options.split == "single")
    placebo = run_placebo(experiment, features, predictions, options, outputs.checkpoints)
    image_features = features.image_features if options.model_spec.unit == "super-tweet" else None
    del features  # frees the n-grams
    context = DiagnosticContext(experiment.dataset.tables, predictions, options, image_features)
    result = build_measurement(
        experiment, context, references, summary.followers, summary.unmatched_sizes, placebo
    )
    if result.checks and result.checks.all_terms:
        terms = context.term_comparison.list_terms(MAX_LABELED_TERMS)
        outputs.save_term_contexts(context.count_sample.tables, terms, options.seed)
    metrics = {
        "accuracy": result.accuracy,
        "interval/low": result.interval[0],
        "interval/high": result.interval[1],
    }
    outputs.summaries.write_hparams(options.to_public_dict(), metrics)
    return result, predictions
