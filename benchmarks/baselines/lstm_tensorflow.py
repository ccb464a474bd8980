"""The paper's LSTM, fed from the same records: by our steps, and by Keras's own layer and fit."""

import json
import sys

import keras
import numpy as np
import tensorflow as tf
from throughput import measure_throughput

from polar_tf.cli.flags import parse_flags
from polar_tf.config.data import DataOptions
from polar_tf.data.inputs import make_token_inputs
from polar_tf.models.fast_lstm import FastLSTM
from polar_tf.models.lstm import build_lstm_model
from polar_tf.models.lstm_layers import LstmShape
from polar_tf.studies.prepare import prepare_dataset, read_corpus
from polar_tf.training import hyperparameters
from polar_tf.training.features import Features
from polar_tf.training.networks import build_log_odds_model
from polar_tf.training.steps import DistributedSteps
from polar_tf.training.strategies import get_strategy

SHAPE = LstmShape(
    vocabulary_size=30_000, embedding_dim=25, timesteps=150, hidden_units=100, pooling="mean"
)
ROWS = np.arange(128 * 30)
LABELS = ROWS % 2

options = parse_flags(DataOptions, sys.argv[1:], set())
dataset = prepare_dataset(read_corpus(options), options)
inputs = make_token_inputs(Features(dataset.tables, dataset).load_token_ids(), 150)
strategy = get_strategy("one_device")
with strategy.scope():
    fast = build_lstm_model(SHAPE, FastLSTM)
stock = build_lstm_model(SHAPE, keras.layers.LSTM)
for model in fast, stock:
    table = model.get_layer("words").embeddings
    table.assign(keras.random.normal(table.shape, seed=0))

steps = DistributedSteps(build_log_odds_model(fast), inputs, hyperparameters.LSTM, strategy)
stock.compile("adam", "sparse_categorical_crossentropy")
batches = tf.data.Dataset.from_tensor_slices((ROWS, LABELS)).batch(128, drop_remainder=True)
batches = batches.map(lambda rows, labels: (inputs(rows), labels)).prefetch(2)
workloads = {
    "polar_tf": (lambda: list(steps.train(ROWS, 2.0 * LABELS - 1)), len(ROWS)),
    "Keras": (lambda: stock.fit(batches, verbose=0, shuffle=False), len(ROWS)),
}
print(json.dumps(measure_throughput(workloads, rounds=6)))
