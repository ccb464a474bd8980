"""The decision threshold of an SVM whose groups have unequal amounts of training data.

With more features than examples an SVM separates its training set whatever the sample weights, and
its scores of new accounts are shifted towards the larger group.
"""

from collections.abc import Callable

import numpy as np

from polar_tf.data.folds import assign_stratified_folds
from polar_tf.statistics.splits import ExampleMetadata

# Up to this ratio between the groups, of people and of examples, the threshold is 0. The shift
# shrinks with more examples, and the cost of estimating it grows.
_MAX_SIZE_RATIO, _MAX_SIZE_RATIO_IF_LARGE = 1.15, 1.5
_LARGE_EXAMPLE_COUNT = 5000  # in the smaller group
_FOLD_COUNT = 4
# No further fold is fitted once this many people of the smaller group have been held out.
_SUFFICIENT_PERSON_COUNT = 40


def estimate_threshold(
    predict: Callable[[np.ndarray, np.ndarray], np.ndarray],
    examples: ExampleMetadata,
    train: np.ndarray,
    seed: int,
) -> float:
    """Returns the midpoint of the groups' mean scores on held-out training accounts.

    Args:
        predict: Fits on the rows of its first argument, and returns the scores of its second.
        train: The rows of `examples` that may be used.
    """
    training = examples[train]
    masks = [training.labels == label for label in (0, 1)]
    few_people, many_people = sorted(len(np.unique(training.person_indices[x])) for x in masks)
    few_examples, many_examples = sorted(map(np.count_nonzero, masks))
    max_ratio = _MAX_SIZE_RATIO if few_examples < _LARGE_EXAMPLE_COUNT else _MAX_SIZE_RATIO_IF_LARGE
    if many_people <= max_ratio * few_people and many_examples <= max_ratio * few_examples:
        return 0.0
    folds = assign_stratified_folds(training.person_indices, training.labels, _FOLD_COUNT, seed)
    thresholds = []
    for fold in range(min(_FOLD_COUNT, -(-_FOLD_COUNT * _SUFFICIENT_PERSON_COUNT // few_people))):
        fit_rows, validation_rows = train[folds != fold], train[folds == fold]
        validation = examples[validation_rows]
        if validation.has_both_groups and examples[fit_rows].has_both_groups:
            scores = predict(fit_rows, validation_rows)
            thresholds.append(np.average(scores, weights=validation.sample_weights))
    return float(np.mean(thresholds)) if thresholds else 0.0
