"""The placebo test: the measurement again, with the groups permuted among people."""

from functools import partial

import numpy as np

from polar_tf.progress import track_progress
from polar_tf.results.measurement import Placebo
from polar_tf.statistics.accuracy import AccountValues, OutOfFoldPredictions
from polar_tf.statistics.permutation import compute_permutation_p_value, permute_labels
from polar_tf.statistics.splits import ExampleMetadata
from polar_tf.studies.experiment import Experiment
from polar_tf.study_options.measure import MeasureOptions
from polar_tf.training.checkpoints import CheckpointStore
from polar_tf.training.features import Features


def run_placebo(
    experiment: Experiment,
    features: Features,
    predictions: OutOfFoldPredictions,
    options: MeasureOptions,
    checkpoints: CheckpointStore,
) -> Placebo | None:
    """Refits the model on `options.placebo` permutations, and compares `predictions` with them.

    Groups are permuted within folds, so that every fold, and a given split into train and test,
    keeps its people and its number from each group. Each accuracy is checkpointed, and does not
    depend on the number of permutations.
    """
    if not options.placebo:
        return None
    examples = ExampleMetadata.from_table(features.tables.get_units(options.model_spec.unit))

    def measure_permutation(index: int) -> np.ndarray:
        rng = np.random.default_rng([options.seed, index])
        labels = permute_labels(
            examples.labels, examples.person_indices, rng, examples.fold_indices
        )
        permuted = experiment.evaluate(features, options.split == "single", labels=labels)
        return np.array(_compute_accuracy(permuted))

    checkpoints = checkpoints.with_key("placebo", experiment.key, options.split)
    accuracies = [
        float(checkpoints.load_or_compute(f"placebo{index}", partial(measure_permutation, index)))
        for index in track_progress(range(options.placebo), "Placebo", unit="permutations")
    ]
    low, high = np.quantile(accuracies, [0.025, 0.975]).tolist()
    return Placebo(
        accuracies=tuple(accuracies),
        mean=float(np.mean(accuracies)),
        central_range=(low, high),
        p_value=compute_permutation_p_value(_compute_accuracy(predictions), accuracies),
    )


def _compute_accuracy(predictions: OutOfFoldPredictions) -> float:
    return AccountValues.from_predictions(predictions).balanced_mean
