from dataclasses import replace
from unittest import mock

import numpy as np
import pytest

from polar_tf.corpus.matching import match_accounts
from polar_tf.data.examples import build_example_tables
from polar_tf.data.prepared import PreparedDataset
from polar_tf.errors import InputError
from polar_tf.report.placebo import describe_placebo
from polar_tf.statistics.permutation import compute_permutation_p_value
from polar_tf.studies import experiment as experiment_module
from polar_tf.studies.experiment import Experiment
from polar_tf.studies.placebo import run_placebo
from polar_tf.study_options.measure import MeasureOptions
from polar_tf.study_options.sweep import SweepOptions
from polar_tf.training.checkpoints import CheckpointStore
from polar_tf.training.features import Features
from tests.measurements import add_partisan_word, make_corpus


def measure_placebo(directory=None, columns=None, **keywords):
    """Returns the placebo test, and the task of the measurement and of each refit."""
    options = MeasureOptions(model="tfidf_svm", posts_per_example=10, folds=2, **keywords)
    corpus = make_corpus(add_partisan_word, account_count=40, post_count=10, **(columns or {}))
    tables = build_example_tables(match_accounts(corpus, options), {}, options)
    dataset = PreparedDataset(tables, options.data_directory, "0123", {}, {})
    experiment, features = Experiment(dataset, options), Features(tables)
    evaluate_model = mock.Mock(wraps=experiment_module.evaluate_model)
    with mock.patch.object(experiment_module, "evaluate_model", evaluate_model):
        predictions = experiment.evaluate(features)
        store = CheckpointStore(directory)
        placebo = run_placebo(experiment, features, predictions, options, store)
    return placebo, [call.args[2] for call in evaluate_model.call_args_list]


def test_placebo_is_at_chance_and_resumes(tmp_path):
    first, _ = measure_placebo(tmp_path, placebo=6)
    placebo, tasks = measure_placebo(tmp_path, placebo=9)
    assert len(tasks) == 1 + 3
    assert placebo.accuracies[:6] == first.accuracies
    assert placebo.mean == pytest.approx(0.5, abs=0.08)
    assert placebo.p_value == 0.1
    assert "none of them (permutation p = 0.100, the smallest" in describe_placebo(placebo)
    assert len(measure_placebo(tmp_path, placebo=1, seed=1)[1]) == 1 + 1


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"person_id": [f"{index // 4} {index % 2}" for index in range(40)]}, {}),
        ({"fold": ["test"] * 15 + ["train"] * 25}, {}),
        ({"age": [str(index // 8) for index in range(40)]}, {"match_on": ("age",)}),
    ],
)
def test_permutations_keep_people_pairs_and_splits(columns, options):
    _, (real, *tasks) = measure_placebo(columns=columns, placebo=2, **options)
    for task in tasks:
        examples = replace(task.examples, labels=task.examples.labels ^ real.examples.labels)
        assert examples.has_both_groups
        people = examples.person_indices
        assert all(len(set(examples.labels[people == person])) == 1 for person in people)
        for split, real_split in zip(task.splits, real.splits, strict=True):
            assert np.array_equal(split.test, real_split.test)
            assert task.examples.labels[split.test].sum() == real.examples.labels[split.test].sum()


def test_p_value_counts_ties_and_the_measurement():
    assert compute_permutation_p_value(0.1 + 0.2, [0.3, 0.2, 0.4]) == 0.75


def test_sweep_refuses_placebo():
    with pytest.raises(InputError, match="--placebo=5"):
        SweepOptions(placebo=5)
