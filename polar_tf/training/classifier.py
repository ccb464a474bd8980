"""The interface of models, branches and baselines, and the one cross-validation."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

from polar_tf.errors import InputError
from polar_tf.progress import logger
from polar_tf.statistics.accuracy import OutOfFoldPredictions
from polar_tf.statistics.splits import ExampleMetadata, Split, make_splits
from polar_tf.training.checkpoints import CheckpointStore
from polar_tf.training.features import Features
from polar_tf.training.summaries import Summaries

if TYPE_CHECKING:
    import tensorflow as tf

    from polar_tf.training.networks import Subnetwork


@dataclass(frozen=True, eq=False)
class Task:
    """The examples that a classifier is fitted on, and where its outputs go.

    Attributes:
        first_fold: The first fold of the whole run, if `splits` are only a batch of its splits.
        repetition: Distinguishes the random draws of a study that share a `seed`.
        checkpoints: Its key covers the data, the seed and the model's config.
        model_directory: Receives each split's Keras model, unless it is None.
    """

    features: Features
    examples: ExampleMetadata
    splits: Sequence[Split]
    first_fold: int | None = None
    seed: int = 0
    repetition: int = 0
    strategy_name: str = "auto"
    checkpoints: CheckpointStore = field(default_factory=CheckpointStore)
    summaries: Summaries = field(default_factory=Summaries)
    model_directory: Path | None = None

    @classmethod
    def from_features(
        cls,
        features: Features,
        examples: ExampleMetadata | None = None,
        test_folds: Iterable[int] | None = None,
        **attributes: Any,
    ) -> Self:
        """Splits `examples` (default: the super-tweets) by fold, for `test_folds` or for all."""
        if examples is None:
            examples = ExampleMetadata.from_table(features.tables.get_units())
        return cls(features, examples, make_splits(examples, test_folds), **attributes)

    def is_first(self, split: Split) -> bool:
        """Returns whether `split` is the one whose graph and embeddings TensorBoard shows."""
        return split.fold == (
            self.first_fold if self.first_fold is not None else self.splits[0].fold
        )

    @property
    def strategy(self) -> tf.distribute.Strategy:
        from polar_tf.training.strategies import get_strategy

        return get_strategy(self.strategy_name)


@dataclass(frozen=True, eq=False)
class FittedSplit:
    """A classifier's output for one split.

    Attributes:
        scores: Shape [examples]; a positive score predicts label 1. Test rows have scores, and so
            do training rows that were held out. The others are NaN.
        subnetwork: The Keras layers that compute the test scores. A branch must have them.
    """

    scores: np.ndarray
    subnetwork: Subnetwork | None = None


class Classifier(Protocol):
    def fit_splits(self, task: Task) -> Iterable[FittedSplit]:
        """Fits all of `task.splits`, together or in turn, and yields their outputs in order."""


@dataclass(frozen=True)
class PerSplitClassifier:
    """Adapts a function that fits one split and returns its test scores, which are checkpointed.

    Attributes:
        cache_key: Distinguishes its checkpoints from those of other models with the same config.
    """

    fit_predict: Callable[[Task, Split], np.ndarray]
    cache_key: object

    def fit_splits(self, task: Task) -> Iterator[FittedSplit]:
        checkpoints = task.checkpoints.with_key(self.cache_key)
        for split in task.splits:
            scores = np.full(len(task.examples), np.nan)
            scores[split.test] = checkpoints.load_or_compute(
                f"{split.name}-scores",
                lambda split=split: self.fit_predict(task, split),  # type: ignore[misc]
            )
            yield FittedSplit(scores)


def cross_validate(classifier: Classifier, task: Task) -> OutOfFoldPredictions:
    """Returns the scores of the test rows of all of `task.splits`, in the order of the examples."""
    scores, is_tested = np.zeros(len(task.examples)), np.zeros(len(task.examples), bool)
    for split, fitted in zip(task.splits, classifier.fit_splits(task), strict=True):
        scores[split.test], is_tested[split.test] = fitted.scores[split.test], True
        if task.model_directory:
            logger.info(f"Tested {split.name}.")
    return task.examples.to_predictions(np.flatnonzero(is_tested), scores[is_tested])


def make_training_size_error(examples: ExampleMetadata, split: Split) -> InputError:
    training = examples[split.train]
    count = min(len(np.unique(training.person_indices[training.labels == x])) for x in (0, 1))
    return InputError(
        f"Fold {split.fold} leaves {count} training account(s) in one group, too few to hold some "
        "out for validation. Add accounts or raise --folds."
    )
