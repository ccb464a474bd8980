"""What a diagnostic receives: the measurement, samples of its data, and a way to refit."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from polar_tf.data.examples import ExampleTables
from polar_tf.data.ragged import compute_offsets
from polar_tf.diagnostics.term_counts import TermComparison, compare_terms, count_speaker_terms
from polar_tf.models.evaluation import evaluate_model
from polar_tf.models.registry import DEFAULT_MODEL
from polar_tf.models.spec import ModelSpec
from polar_tf.results.base import AccuracyRow
from polar_tf.statistics.accuracy import OutOfFoldPredictions
from polar_tf.statistics.counts import SpeakerCounts
from polar_tf.statistics.partisanship import Partisanship, estimate_partisanship
from polar_tf.statistics.splits import MIN_PEOPLE_PER_GROUP, ExampleMetadata, subsample_per_account
from polar_tf.study_options.measure import MeasureOptions
from polar_tf.training.classifier import Task
from polar_tf.training.features import Features

# These bound the time and memory of the diagnostics, whatever the size of the corpus.
MAX_REFIT_POSTS = 100_000
_MAX_REFIT_TOKENS = 3_000_000
MAX_COUNTED_POSTS = 1_200_000


@dataclass(frozen=True)
class Sample:
    """A view of some examples, their indices in the full tables, and whether any were cut."""

    tables: ExampleTables
    example_indices: np.ndarray
    is_subsampled: bool

    @property
    def values(self) -> dict[str, int | float]:
        """The entries of `Outcome.values` that disclose the subsampling."""
        post_count = len(self.example_indices) * self.tables.posts_per_example
        return {"sampled_post_count": post_count} if self.is_subsampled else {}


@dataclass(frozen=True)
class DiagnosticContext:
    """The measurement under diagnosis.

    Attributes:
        predictions: Those of the measured model.
        image_features: The mean fc2 of each example's images, [examples, 4096], if it read them.
        comparison_count: The number of measurements in the study that get the same checks for
            confounds, whose tests are corrected for it.
    """

    tables: ExampleTables
    predictions: OutOfFoldPredictions
    options: MeasureOptions
    image_features: np.ndarray | None = None
    comparison_count: int = 1
    # By account, where `tables` has only some of the posts, or several copies of them.
    post_counts: np.ndarray | None = None

    @property
    def unit(self) -> str:
        return self.options.model_spec.unit

    @property
    def reads_text(self) -> bool:
        return self.unit == "super-tweet"

    @cached_property
    def visible_tables(self) -> ExampleTables:
        """A view of `tables` with only the tokens that the model read."""
        if not self.options.model_spec.reads_word_vectors:
            return self.tables
        return _truncate_examples(self.tables, self.options.timesteps)

    @cached_property
    def test_folds(self) -> list[int]:
        folds = self.tables.accounts["fold"].to_numpy()
        return np.unique(folds[self.predictions.account_indices]).tolist()

    @cached_property
    def model_row(self) -> AccuracyRow:
        return AccuracyRow.from_predictions("model", self.predictions)

    @cached_property
    def max_refit_posts(self) -> int:
        mean_length = max(self.tables.tokens.lengths.mean(), 1)
        return min(MAX_REFIT_POSTS, int(_MAX_REFIT_TOKENS / mean_length))

    @cached_property
    def refit_sample(self) -> Sample:
        """The examples on which the default model is refitted."""
        return self.sample_examples(self.max_refit_posts)

    @cached_property
    def count_sample(self) -> Sample:
        """The examples for the baseline and for the term statistics."""
        return self.sample_examples(MAX_COUNTED_POSTS)

    @cached_property
    def reference_predictions(self) -> OutOfFoldPredictions:
        """The predictions of the default model's text branches on `refit_sample`."""
        is_default = (
            self.options.model_spec.build is DEFAULT_MODEL.build and self.image_features is None
        )
        if is_default and not self.refit_sample.is_subsampled:
            return self.predictions
        return self.refit(self.refit_sample.tables)

    @cached_property
    def reference_row(self) -> AccuracyRow:
        if self.reference_predictions is self.predictions:
            return self.model_row
        name = "reference_sample" if self.refit_sample.is_subsampled else "reference"
        return AccuracyRow.from_predictions(name, self.reference_predictions)

    @cached_property
    def speaker_counts(self) -> SpeakerCounts:
        """The n-gram counts of the speakers of `count_sample`."""
        return count_speaker_terms(self.count_sample.tables)

    @cached_property
    def term_comparison(self) -> TermComparison:
        return compare_terms(self.tables, *self.speaker_counts)

    @cached_property
    def partisanship(self) -> Partisanship | None:
        return estimate_partisanship([self.speaker_counts], self.options.seed)

    def sample_examples(self, max_posts: int, mask: np.ndarray | None = None) -> Sample:
        """Samples the examples of `mask`, or all. Every account keeps at least one."""
        accounts = self.tables.examples["account"].to_numpy()
        indices = np.arange(len(accounts)) if mask is None else np.flatnonzero(mask)
        max_examples = max_posts // self.tables.posts_per_example
        is_kept = subsample_per_account(accounts[indices], max_examples, self.options.seed)
        indices = indices[is_kept]
        view = self.tables if len(indices) == len(accounts) else self.tables.select_rows(indices)
        return Sample(view, indices, not is_kept.all())

    def refit(
        self,
        tables: ExampleTables,
        *,
        spec: ModelSpec = DEFAULT_MODEL,
        fold_indices: np.ndarray | None = None,
        image_features: np.ndarray | None = None,
    ) -> OutOfFoldPredictions:
        """Cross-validates a model on a view, over the folds that the measurement tested.

        Args:
            fold_indices: Overrides the fold of each example, [examples].
            image_features: Shape [examples, 4096]. If None, the model reads only text.
        """
        examples = ExampleMetadata.from_table(tables.get_units())
        if fold_indices is not None:
            examples = replace(examples, fold_indices=fold_indices)
        task = Task.from_features(
            Features(tables, image_features=image_features),
            examples,
            self.test_folds,
            seed=self.options.seed,
            strategy_name=self.options.strategy,
        )
        # --epochs and the like apply only if they were given for the default model.
        is_measured = self.options.model_spec.build is spec.build
        return evaluate_model(
            spec, self.options.model_config if is_measured else spec.config_class(), task
        )

    def has_enough_accounts(self, tables: ExampleTables) -> bool:
        """Returns whether each group of a view can be trained on, and tested beside the model."""
        units = tables.get_units().unique("account")
        is_tested = np.isin(units["account"], self.predictions.account_indices)
        return all(
            is_member.sum() >= MIN_PEOPLE_PER_GROUP
            and units["fold"].filter(is_member).n_unique() >= 2
            and units["person"].filter(is_member & is_tested).n_unique() >= 2
            for is_member in (units["label"].to_numpy() == label for label in (0, 1))
        )


def _truncate_examples(tables: ExampleTables, token_count: int) -> ExampleTables:
    """Returns a view in which posts keep only what is in their example's first `token_count`."""
    tokens = tables.tokens
    post_indices, offsets = tables.get_example_posts()
    starts = compute_offsets(tokens.get_lengths(post_indices))
    positions = starts[:-1] - np.repeat(starts[offsets[:-1]], np.diff(offsets))
    is_present = post_indices >= 0
    lengths = np.zeros(tables.posts.height, np.int64)
    lengths[post_indices[is_present]] = np.clip(token_count - positions, 0, np.diff(starts))[
        is_present
    ]
    new_offsets = compute_offsets(lengths)
    sources = np.repeat(tokens.offsets[:-1] - new_offsets[:-1], lengths) + np.arange(
        new_offsets[-1]
    )
    tokens = replace(tokens, ids=tokens.ids[sources], offsets=new_offsets)
    return replace(tables, tokens=tokens, links=None)
