"""Branches that are fitted separately and fused in one softmax."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from polar_tf.statistics.stacking import fit_stacking_weights
from polar_tf.training.classifier import Classifier, FittedSplit, Task
from polar_tf.training.members import batch_splits
from polar_tf.training.networks import FusedModel, save_model


@dataclass(frozen=True)
class StackedClassifier:
    """Fits the softmax on the training rows that every branch held out.

    An uninformative branch gets almost no weight, and the threshold is fair to the smaller group.

    Attributes:
        build_branches: Returns the branches for a task, which may share statistics of it.
    """

    name: str
    build_branches: Callable[[Task], Sequence[Classifier]]

    def fit_splits(self, task: Task) -> Iterator[FittedSplit]:
        for splits in batch_splits(task.splits):
            branch_task = dataclasses.replace(
                task, splits=splits, first_fold=task.splits[0].fold, model_directory=None
            )
            outputs = [
                branch.fit_splits(branch_task) for branch in self.build_branches(branch_task)
            ]
            for split, *branches in zip(splits, *outputs, strict=True):
                if not branches:
                    yield FittedSplit(np.zeros(len(task.examples)))
                    continue
                branch_scores = np.column_stack([branch.scores for branch in branches])
                held_out = split.train[np.isfinite(branch_scores[split.train]).all(axis=1)]
                slopes, intercept = fit_stacking_weights(
                    branch_scores[held_out], task.examples[held_out]
                )
                scores = np.full(len(task.examples), np.nan)
                if task.model_directory is None:
                    scores[split.test] = branch_scores[split.test] @ slopes + intercept
                else:
                    subnetworks = [branch.subnetwork for branch in branches]
                    fused = FusedModel(self.name, subnetworks, slopes, intercept)
                    scores[split.test] = fused.predict_log_odds(split.test)
                    save_model(task, split, fused.model)
                yield FittedSplit(scores)
