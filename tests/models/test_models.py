"""What holds for the default model and for the paper's."""

import dataclasses
from pathlib import Path

import keras
import numpy as np
import polars as pl
import pytest
import tensorflow_datasets as tfds
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer

from polar_tf.models import term_branch
from polar_tf.models.evaluation import evaluate_model
from polar_tf.statistics.accuracy import estimate_balanced_accuracy
from polar_tf.statistics.splits import ExampleMetadata
from polar_tf.studies.runner import RunOutputs
from polar_tf.training import schedule, trainer
from polar_tf.training.checkpoints import CheckpointStore
from polar_tf.training.classifier import Task
from polar_tf.training.features import Features


def evaluate(experiment, **task_attributes):
    return experiment.evaluate(experiment.load_features(), **task_attributes)


@pytest.mark.parametrize(("model", "branch"), [("fusion", "ngrams"), ("lstm_vgg", "lstm")])
def test_saved_model_reproduces_scores(model, branch, study, fake_vgg, make_experiment):
    options = study(accounts=48, image_signal=0.8, text_signal=0.7)
    posts = pl.read_parquet(options["posts"])  # one example is longer than the model's input
    long_text = pl.when(pl.int_range(pl.len()) == 0).then(pl.col("text").head(300).str.join(" "))
    link = pl.format(" https://example.org/{}", pl.col("text").str.split(" ").list.first())
    link = pl.when(pl.int_range(pl.len()) % 30 < 2).then(link).otherwise(pl.lit(""))
    posts.with_columns(text=long_text.otherwise("text") + link).write_parquet(options["posts"])
    experiment, directory = (
        make_experiment(options, model=model, epochs=2),
        Path(options["workdir"]),
    )
    features = experiment.load_features()
    predictions = experiment.train(features, RunOutputs(directory), is_single_split=False)
    assert predictions.example_indices.tolist() == list(range(48 * 3))

    saved = keras.models.load_model(directory / "models" / "fold1.keras")
    assert all(type(layer).__module__.startswith("keras.") for layer in saved.operations)
    loaded = tfds.load(experiment.dataset.name, data_dir=options["data_dir"], split="fold1")
    examples = list(tfds.as_numpy(loaded))
    rows = [example["row"] for example in examples]
    inputs = {
        "picture_features": features.image_features[rows],
        "has_pictures": np.ones((len(rows), 1)),
    }
    for name in saved.input.keys() - inputs.keys():
        sequences, width = [example[name] for example in examples], saved.input[name].shape[1]
        inputs[name] = keras.utils.pad_sequences(
            sequences, width, padding="post", truncating="post"
        )
    probabilities = saved(inputs).numpy()
    log_odds = np.log(probabilities[:, 1] / probabilities[:, 0])
    np.testing.assert_allclose(log_odds, predictions.scores[rows], atol=2e-3)

    events = EventMultiplexer().AddRunsFromDirectory(str(directory / "tensorboard")).Reload()
    assert events.Runs().keys() == {"fold0", "fold1", "result"}
    for name in (branch, "images"):
        assert [event.step for event in events.Tensors("fold1", f"{name}/loss/training")] == [1, 2]
    assert events.Graph("result").node
    assert "harbour" in (directory / "tensorboard" / "words.tsv").read_text().split("\n")

    if model == "fusion":  # checks and trends skip the Keras model
        assert {"token_ids", "link_ids"} < saved.input.keys()
        without_keras = experiment.evaluate(features.select_rows(predictions.example_indices))
        np.testing.assert_allclose(without_keras.scores, predictions.scores, atol=2e-3)


@pytest.mark.parametrize(
    ("model", "folds"), [("fusion", 2), ("fusion", 5), ("fusion", 8), ("lstm", 2)]
)
def test_scores_do_not_depend_on_test_labels(model, folds, study, fake_vgg, make_experiment):
    options = study(accounts=48, image_signal=0.7) | {"folds": folds}
    experiment = make_experiment(options, model=model, epochs=2 if model == "lstm" else None)
    features = experiment.load_features()
    examples = ExampleMetadata.from_table(features.tables.get_units())
    is_tested = examples.fold_indices == 1
    is_flipped = is_tested & (examples.account_indices % 3 > 0)
    flipped = dataclasses.replace(examples, labels=examples.labels ^ is_flipped)
    spec, config = experiment.options.model_spec, experiment.options.model_config
    expected, actual = (
        evaluate_model(spec, config, Task.from_features(features, x)).scores
        for x in (examples, flipped)
    )
    np.testing.assert_allclose(actual[is_tested], expected[is_tested], atol=1e-3)
    assert not np.allclose(actual[~is_tested], expected[~is_tested], atol=1e-3)


@pytest.mark.parametrize(("model", "text_model"), [("fusion", "ngram"), ("lstm_vgg", "lstm")])
def test_fusing_text_and_images_beats_either(
    model, text_model, study, fake_vgg, make_experiment, tmp_path
):
    options = study(accounts=160, posts_per_account=200, text_signal=0.66, image_signal=0.85)
    both, text = (
        estimate_balanced_accuracy(
            evaluate(
                make_experiment(options, model=name, timesteps=140, epochs=15),
                is_single_split=True,
                checkpoints=CheckpointStore(tmp_path),
            )
        ).accuracy
        for name in (model, text_model)
    )
    best_from_images = 0.85
    assert text > 0.6
    assert both > max(text, best_from_images) + 0.02


def test_threshold_is_fair_to_small_group(study, make_experiment):
    options = study(accounts=200, text_signal=0.65)
    accounts = pl.read_csv(options["accounts"])
    accounts.filter((pl.col("group") == "Coast") | (pl.int_range(200) < 50)).write_csv(
        options["accounts"]
    )
    estimate = estimate_balanced_accuracy(evaluate(make_experiment(options, model="ngram")))
    assert min(estimate.group_accuracy) > 0.65


def test_repeated_posts_do_not_destabilize_solver(study, make_experiment):
    options = study(accounts=60, posts_per_account=400)
    slogans = pl.Series(["all for the coast", "all for the inland", "nice weather today"])
    posts = pl.read_parquet(options["posts"]).join(
        pl.read_csv(options["accounts"]).with_row_index("index"), on="account_id"
    )
    choice = pl.when(pl.col("index") % 3 == 0).then(2).otherwise(pl.col("group") == "Coast")
    posts = posts.with_columns(text=pl.lit(slogans).gather(choice) + " from all of us")
    posts.drop("group", "index").write_parquet(options["posts"])
    predictions = evaluate(make_experiment(options, model="ngram", early_stopping=False))
    assert predictions.correctness[predictions.account_indices % 3 != 0].mean() == 1


def test_solver_sample_keeps_every_account_and_scores_every_example(
    study, make_experiment, monkeypatch
):
    monkeypatch.setattr(term_branch, "MAX_FITTED_ENTRIES", 1)
    fit, problems = term_branch.fit_linear_models, []
    monkeypatch.setattr(
        term_branch, "fit_linear_models", lambda x, *rest: problems.append(x) or fit(x, *rest)
    )
    predictions = evaluate(make_experiment(study(accounts=60, text_signal=0.8), model="ngram"))
    assert problems[0].members.examples.account_indices.tolist() == list(range(60))
    assert len(predictions.scores) == 180
    assert estimate_balanced_accuracy(predictions).accuracy > 0.9


def test_network_validation_holds_out_whole_people():
    accounts = np.repeat(np.arange(48), 3)
    task = Task.from_features(
        None, ExampleMetadata(accounts, accounts % 2, accounts % 32, accounts % 32 // 16)
    )
    sides = (*trainer._hold_out_accounts(task, task.splits[0]), task.splits[0].test)
    people = [set(task.examples.person_indices[rows]) for rows in sides]
    assert list(map(len, people)) == [13, 3, 16]
    assert len(set.union(*people)) == 32


def test_lstm_interrupted_within_an_epoch_resumes_exactly(
    study, make_experiment, tmp_path, monkeypatch
):
    monkeypatch.setattr(schedule, "_MIN_INTERVAL_STEPS", 2)
    monkeypatch.setattr(trainer, "_MIN_VALIDATION_SAMPLE", 1)
    options = study(accounts=40, text_signal=0.9)
    experiment = make_experiment(options, model="lstm", epochs=1, batch_size=8)
    attributes = {"is_single_split": True, "checkpoints": CheckpointStore(tmp_path / "checkpoints")}
    save, saved = CheckpointStore.save, []

    def save_and_interrupt_once(store, name, arrays):
        save(store, name, arrays)
        saved.append(arrays["best/1"])
        if len(saved) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(CheckpointStore, "save", save_and_interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        evaluate(experiment, **attributes)
    resumed = evaluate(experiment, **attributes)
    assert len(saved) == 3
    assert (saved[0] != saved[1]).any()

    [checkpoint] = tmp_path.glob("checkpoints/*/*.npz")
    checkpoint.write_bytes(checkpoint.read_bytes()[:-99])
    recomputed = evaluate(experiment, **attributes)
    assert len(saved) == 6
    np.testing.assert_array_equal(resumed.scores, recomputed.scores)


def test_view_without_tokens_scores_ties(study, make_experiment):
    experiment = make_experiment(study())
    tables = experiment.dataset.tables
    view = tables.hide_tokens(np.ones(len(tables.tokens.vocabulary), bool))
    assert experiment.evaluate(Features(view)).correctness.mean() == 0.5
