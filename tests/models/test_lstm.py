import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework.kernels import get_registered_kernels_for_op

from polar_tf.models.fast_lstm import FastLSTM
from polar_tf.models.lstm import build_lstm_model
from polar_tf.models.lstm_layers import LstmShape, build_embedding_table, embed_tokens
from polar_tf.training import hyperparameters


@pytest.mark.parametrize("return_sequences", [True, False])
def test_fast_lstm_matches_keras_outputs_and_gradients(return_sequences):
    sequences = tf.random.stateless_normal((3, 9, 4), (0, 0))
    rng = np.random.default_rng(0)
    weights = [rng.normal(0, 0.5, shape) for shape in ((4, 20), (5, 20), (20,))]

    def compute_results(layer_class):
        layer = layer_class(5, return_sequences=return_sequences)
        layer.build(sequences.shape)
        layer.set_weights(weights)
        with tf.GradientTape() as tape:
            tape.watch(sequences)
            outputs = layer(sequences)
            loss = tf.reduce_sum(tf.sin(3 * outputs))
        return [outputs, *tape.gradient(loss, [sequences, *layer.weights])]

    expected_results = compute_results(keras.layers.LSTM)
    for actual, expected in zip(compute_results(FastLSTM), expected_results, strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.parametrize("pooling", ["mean", "last"])
def test_lstm_traces_to_cudnn_when_a_gpu_is_listed(monkeypatch, pooling):
    model = build_lstm_model(LstmShape(50, 25, 150, 100, pooling, True))
    monkeypatch.setattr(tf.config, "list_logical_devices", lambda device_type: [device_type])

    @tf.function(autograph=False)
    def compute_gradients(token_ids):
        with tf.GradientTape() as tape:
            loss = model({"token_ids": token_ids}, training=True)[:, 0]
        return tape.gradient(loss, model.trainable_variables)

    graph = compute_gradients.get_concrete_function(tf.TensorSpec((8, 150), tf.int32)).graph
    cudnn_ops = [op for op in graph.get_operations() if op.type.startswith("Cudnn")]
    assert [op.type for op in cudnn_ops] == ["CudnnRNNV3", "CudnnRNNBackpropV3"]
    if tf.test.is_built_with_cuda():
        for op in cudnn_ops:
            kernels = get_registered_kernels_for_op(op.type).kernel
            types = {t for k in kernels for t in k.constraint[0].allowed_values.list.type}
            assert op.get_attr("T").as_datatype_enum in types


def test_learning_rate_multipliers_name_trainable_variables():
    model = build_lstm_model(LstmShape(5, 2, 3, 2, "mean", True), FastLSTM)
    paths = {variable.path for variable in model.trainable_variables}
    assert hyperparameters.LSTM.learning_rate_multipliers.keys() <= paths


def test_padding_has_the_specified_variance_and_is_deterministic_per_example():
    ids = keras.Input((150,), dtype="int32")
    model = keras.Model(ids, embed_tokens(ids, vocabulary_size=50, embedding_dim=25))
    model.get_layer("words").set_weights([build_embedding_table(np.full((50, 25), 7.0), seed=0)])
    batch = np.zeros((2, 150), np.int32)
    batch[:, :2] = [[1, 99], [40, 49]]
    vectors = model(batch).numpy()
    assert vectors[:, :2, 0].tolist() == [[7, 0], [7, 7]]
    assert vectors[:, 2:].mean() == pytest.approx(0, abs=0.02)
    assert vectors[:, 2:].var() == pytest.approx(0.1, abs=0.01)
    assert not np.array_equal(vectors[0, 2:], vectors[1, 2:])
    np.testing.assert_array_equal(model(batch[1:])[0], vectors[1])
