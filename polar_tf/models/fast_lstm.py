"""Keras's LSTM with a custom gradient, which XLA compiles efficiently for CPUs.

Automatic differentiation accumulates the kernel's gradient at every time step. Here the loop
carries only the state's gradient, and the kernel's is one matrix product after the loop.
"""

from collections.abc import Callable

import keras
import tensorflow as tf


class FastLSTM(keras.layers.LSTM):
    """A drop-in `keras.layers.LSTM` for its default arguments, float32 and unmasked inputs."""

    def call(self, sequences: tf.Tensor, initial_state: None = None) -> tf.Tensor:
        cell = self.cell
        kernel = tf.concat([cell.recurrent_kernel, cell.kernel, cell.bias[None]], axis=0)
        inputs = tf.transpose(sequences, [1, 0, 2])
        outputs = _run_lstm(tf.concat([inputs, tf.ones_like(inputs[..., :1])], axis=-1), kernel)
        return tf.transpose(outputs, [1, 0, 2]) if self.return_sequences else outputs[-1]


@tf.custom_gradient
def _run_lstm(inputs: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, Callable]:
    """Returns the outputs, [time, batch, units], and their gradient function.

    The prefix `d_` marks the gradient of the loss with respect to a value.

    Args:
        inputs: Shape [time, batch, features]. The last feature is 1, for the bias.
        kernel: The recurrent kernel, kernel and bias, stacked: [units + features, 4 * units].
    """
    units = kernel.shape[1] // 4
    zero_state = tf.zeros([tf.shape(inputs)[1], units])
    zero_logits = tf.tile(zero_state, [1, 4])

    def step_forward(carry: tuple, step_inputs: tf.Tensor) -> tuple:
        output, previous_cell = carry[:2]
        kernel_inputs = tf.concat([output, step_inputs], axis=1)
        logits = kernel_inputs @ kernel
        input_gate, forget_gate, candidate, output_gate = _compute_gates(logits)
        cell = forget_gate * previous_cell + input_gate * candidate
        return output_gate * tf.tanh(cell), cell, previous_cell, kernel_inputs, logits

    first_kernel_inputs = tf.concat([zero_state, inputs[0]], axis=1)
    outputs, _, previous_cells, all_kernel_inputs, all_logits = tf.scan(
        step_forward, inputs, (zero_state, zero_state, zero_state, first_kernel_inputs, zero_logits)
    )

    def compute_gradients(d_outputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        transposed_recurrent_kernel = tf.transpose(kernel[:units])

        def step_backward(carry: tuple, step_values: tuple) -> tuple:
            d_output, d_cell, _ = carry
            d_step_output, previous_cell, logits = step_values
            input_gate, forget_gate, candidate, output_gate = _compute_gates(logits)
            tanh_cell = tf.tanh(forget_gate * previous_cell + input_gate * candidate)
            d_output += d_step_output
            d_cell += d_output * output_gate * (1 - tanh_cell**2)
            d_gate_logits = [
                d_cell * candidate * input_gate * (1 - input_gate),
                d_cell * previous_cell * forget_gate * (1 - forget_gate),
                d_cell * input_gate * (1 - candidate**2),
                d_output * tanh_cell * output_gate * (1 - output_gate),
            ]
            d_logits = tf.concat(d_gate_logits, axis=1)
            return d_logits @ transposed_recurrent_kernel, d_cell * forget_gate, d_logits

        *_, d_all_logits = tf.scan(
            step_backward,
            (d_outputs, previous_cells, all_logits),
            (zero_state, zero_state, zero_logits),
            reverse=True,
        )
        d_kernel = tf.matmul(
            tf.reshape(all_kernel_inputs, [-1, kernel.shape[0]]),
            tf.reshape(d_all_logits, [-1, 4 * units]),
            transpose_a=True,
        )
        return d_all_logits @ tf.transpose(kernel[units:]), d_kernel

    return outputs, compute_gradients


def _compute_gates(logits: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """Returns the input gate, forget gate, candidate and output gate, each [batch, units]."""
    input_logits, forget_logits, candidate_logits, output_logits = tf.split(logits, 4, axis=1)
    return (
        _compute_sigmoid(input_logits),
        _compute_sigmoid(forget_logits),
        tf.tanh(candidate_logits),
        _compute_sigmoid(output_logits),
    )


def _compute_sigmoid(logits: tf.Tensor) -> tf.Tensor:
    return 0.5 + 0.5 * tf.tanh(0.5 * logits)
