"""Compares the exact RBF SVM with its approximation, on the first fold of your data.

    python benchmarks/svm_agreement.py --posts=... --accounts=... --model=text_svm

It takes the flags of polar_tf.train, for text_svm, picture_svm or profile_svm. The exact SVM
needs 12 bytes for each pair of training examples, so both are trained on at most 12,000.
"""

import dataclasses
import functools
import sys
from unittest import mock

import numpy as np

from polar_tf.cli import flags
from polar_tf.models import rbf_svm
from polar_tf.models.evaluation import evaluate_model
from polar_tf.statistics.accuracy import estimate_balanced_accuracy
from polar_tf.statistics.splits import ExampleMetadata
from polar_tf.studies.experiment import Experiment
from polar_tf.studies.prepare import prepare_dataset, read_corpus
from polar_tf.study_options.measure import MeasureOptions
from polar_tf.training.classifier import Task

MAX_TRAINING_EXAMPLES = 12_000


def main(options: MeasureOptions) -> None:
    features = Experiment(prepare_dataset(read_corpus(options), options), options).load_features()
    examples = ExampleMetadata.from_table(features.tables.get_units(options.model_spec.unit))
    task = Task.from_features(features, examples, seed=options.seed)
    train = np.random.default_rng(options.seed).permutation(task.splits[0].train)
    split = dataclasses.replace(task.splits[0], train=np.sort(train[:MAX_TRAINING_EXAMPLES]))
    task = dataclasses.replace(task, splits=[split])
    print(f"{len(split.train):,} training and {len(split.test):,} test examples")
    for name, limit in ("exact", MAX_TRAINING_EXAMPLES), ("approximate", 0):
        predict = functools.partial(rbf_svm.predict_with_rbf_svm, max_exact_examples=limit)
        with mock.patch.object(rbf_svm, "predict_with_rbf_svm", predict):
            predictions = evaluate_model(options.model_spec, options.model_config, task)
        print(f"{name}: {estimate_balanced_accuracy(predictions).accuracy:.2%}")


if __name__ == "__main__":
    main(flags.parse_flags(MeasureOptions, sys.argv[1:], set()))
