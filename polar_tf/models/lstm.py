"""The paper's models, `lstm` and `lstm_vgg`.

In `lstm_vgg` the branches are fitted separately, then scaled by their validation scores. If they
were trained jointly, the branch that overfits first would stop the other.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import keras
import numpy as np

from polar_tf.config.models import LstmConfig, StoppingConfig
from polar_tf.data.inputs import make_token_inputs
from polar_tf.models.fast_lstm import FastLSTM
from polar_tf.models.images import ImageBranch
from polar_tf.models.lstm_layers import (
    LstmShape,
    build_embedding_table,
    build_lstm_branch,
    initialize_lstm_weights,
)
from polar_tf.models.stacking import StackedClassifier
from polar_tf.training import hyperparameters, networks
from polar_tf.training.classifier import Classifier, FittedSplit, Task
from polar_tf.training.members import assign_members
from polar_tf.training.strategies import has_gpu
from polar_tf.training.trainer import Trainer


@dataclass(frozen=True)
class LstmClassifier:
    """With `is_branch`, validation accounts are held out even without early stopping."""

    config: LstmConfig
    is_branch: bool = False

    def fit_splits(self, task: Task) -> Iterator[FittedSplit]:
        config, features = self.config, task.features
        all_vectors = features.get_word_vectors(config, task.splits, task.seed)
        is_trainable = config.tune_learned_vectors and not config.word_vectors
        vocabulary_size, embedding_dim = all_vectors[0].shape
        shape = LstmShape(
            vocabulary_size,
            embedding_dim,
            config.timesteps,
            config.hidden_units,
            config.pooling,
            is_trainable,
        )
        with task.strategy.scope():
            model = build_lstm_model(
                shape, keras.layers.LSTM if has_gpu(task.strategy) else FastLSTM
            )
        inputs = make_token_inputs(features.load_token_ids(), config.timesteps)
        trainer = Trainer(
            "lstm", task, networks.build_log_odds_model(model), inputs, hyperparameters.LSTM, config
        )
        for split, vectors in zip(task.splits, all_vectors, strict=True):
            embedding = model.get_layer("words")
            embedding.set_weights([build_embedding_table(vectors, task.seed)])
            model.get_layer("lstm").set_weights(initialize_lstm_weights(shape, task.seed))
            networks.reset_to_zeros(model.get_layer("lstm_logits"))
            scores = trainer.fit(split, requires_validation=self.is_branch)
            if task.is_first(split):
                trained = embedding.get_weights()[0][: len(vectors)]
                task.summaries.write_embeddings(
                    features.tables.tokens.vocabulary, trained, "word vectors"
                )
            build_layers = functools.partial(_build_stock_layers, shape, model.get_weights())
            subnetwork = networks.Subnetwork(inputs, build_layers)
            if task.model_directory:
                fused = networks.FusedModel("lstm", [subnetwork], np.ones(1), 0.0)
                networks.save_model(task, split, fused.model)
            yield FittedSplit(scores, subnetwork)


def build_lstm_model(shape: LstmShape, layer_class: type = keras.layers.LSTM) -> keras.Model:
    token_ids = keras.Input((shape.timesteps,), dtype="int32", name="token_ids")
    logits = networks.build_logits_layer("lstm_logits")(
        build_lstm_branch(token_ids, shape, layer_class)
    )
    return networks.build_softmax_model({"token_ids": token_ids}, logits, "lstm")


def build_lstm_vgg(config: LstmConfig) -> Classifier:
    """Returns softmax(W_text x_text + W_visual x_visual + b)."""

    def build_branches(task: Task) -> list[Classifier]:
        members = assign_members(task.examples, task.splits, task.seed)
        images = ImageBranch(members, StoppingConfig.select_from(config))
        return [LstmClassifier(config, is_branch=True), images]

    return StackedClassifier("lstm_vgg", build_branches)


def _build_stock_layers(
    shape: LstmShape, weights: list[np.ndarray], inputs: dict[str, keras.KerasTensor]
) -> keras.KerasTensor:
    """Returns the log-odds from Keras's own LSTM layer, with the trained `weights`."""
    token_ids = inputs["token_ids"]
    outputs = build_lstm_branch(token_ids, shape, keras.layers.LSTM)
    logits = networks.build_logits_layer("lstm_logits")(outputs)
    keras.Model(token_ids, logits).set_weights(weights)
    return logits[:, 1:] - logits[:, :1]
