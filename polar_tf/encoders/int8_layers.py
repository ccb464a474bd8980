"""Convolutional and dense layers with ReLU, in 8-bit integers on ONNX Runtime.

Activations are quantized to the range that they have in each image. So nothing is calibrated,
nothing saturates, and an image's outputs depend on no other image.
"""

import functools
import math
import os
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from onnx import NodeProto, helper, numpy_helper

from polar_tf.threads import get_cpu_count, map_in_threads

# Otherwise ONNX Runtime stores a device id and sends usage events to Microsoft, from its import on.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

# AVX2 adds two products of a uint8 and an int8 in 16 bits, which 2 * 255 * 64 just fits.
_MAX_CONVOLUTION_WEIGHT = 64
_MAX_DENSE_WEIGHT, _DENSE_ZERO_POINT = 127, 128
_MAX_ACTIVATION = 255
# A convolution whose greatest output is below this is repeated with a finer scale.
_MIN_PEAK = 48
_EXPONENTS_PER_OCTAVE = 2
# The assumed correlation of a channel's values in adjacent pixels.
_PIXEL_CORRELATION = 0.7
_CONTRIB_DOMAIN = "com.microsoft"  # its QLinearConv takes channels last, as the kernels do


class FeatureMap(NamedTuple):
    """One image's activations.

    Attributes:
        values: uint8, shape [1, height, width, channels].
        exponent: The logarithm of `scale`. It is an integer, so that few scales occur.
    """

    values: np.ndarray
    exponent: int

    @property
    def scale(self) -> np.float32:
        """The real value of 1 in `values`."""
        return _compute_scale(self.exponent)


class Int8Convolution:
    """A 3 × 3 convolution. Threads may call it concurrently, and each call uses one core."""

    def __init__(
        self, kernel: np.ndarray, bias: np.ndarray, input_means: np.ndarray | None = None
    ) -> None:
        """Quantizes `kernel`, [3, 3, input channels, filters].

        Args:
            input_means: A value to subtract from each input channel. The caller then pads the
                input with it. By default the input is padded here, with zeros.
        """
        kernel = kernel.astype(np.float32, copy=False)
        maxima = np.abs(kernel).max(axis=(0, 1, 2))
        # The floor keeps the quantized bias of a filter with almost no weights within 32 bits.
        self._scales = np.maximum(maxima, 1e-3 * maxima.max()) / _MAX_CONVOLUTION_WEIGHT
        self._kernel = _round_kernel(kernel / self._scales)
        self._bias, self._padding = bias, int(input_means is None)
        if input_means is not None:
            self._bias = bias - self._kernel.sum(axis=(2, 3)) @ input_means * self._scales
        # The fast kernels need a constant bias, which is in units of the input's scale.
        self._get_session = functools.cache(self._create_session)

    def __call__(self, inputs: FeatureMap, expected_gain: float) -> FeatureMap:
        """Applies the layer, again with another output scale if the first does not fit.

        Args:
            expected_gain: A likely upper bound on the greatest output over the greatest input.
        """
        session = self._get_session(inputs.exponent)

        def convolve(exponent: int) -> FeatureMap:
            feeds = {"x": inputs.values, "y_scale": np.array(_compute_scale(exponent))}
            return FeatureMap(session.run(None, feeds)[0], exponent)

        outputs = convolve(_fit_exponent(inputs, expected_gain * max(int(inputs.values.max()), 1)))
        while (peak := int(outputs.values.max())) == _MAX_ACTIVATION:
            outputs = convolve(outputs.exponent + _EXPONENTS_PER_OCTAVE)
        return convolve(_fit_exponent(outputs, peak + 1)) if peak < _MIN_PEAK else outputs

    def _create_session(self, input_exponent: int) -> onnxruntime.InferenceSession:
        input_scale = _compute_scale(input_exponent)
        bias = np.rint(self._bias / (self._scales * input_scale)).clip(-(2**30), 2**30)
        constants = {
            "x_scale": input_scale,
            "w": self._kernel,
            "w_scale": self._scales,
            "w_zero": np.int8(0),
            "zero": np.uint8(0),  # as the output's zero point, it makes the ReLU
            "bias": bias.astype(np.int32),
        }
        node = helper.make_node(
            "QLinearConv",
            ["x", "x_scale", "zero", "w", "w_scale", "w_zero", "y_scale", "zero", "bias"],
            ["y"],
            domain=_CONTRIB_DOMAIN,
            channels_last=1,
            pads=[self._padding] * 4,
        )
        dtypes = {"x": np.uint8, "y_scale": np.float32, "y": np.uint8}
        return _create_session(node, dtypes, constants, thread_count=1)


class Int8Dense:
    """A dense layer. Each call reads all the weights and uses all cores, so pass large batches."""

    def __init__(self, kernel_blocks: Iterable[np.ndarray], bias: np.ndarray) -> None:
        """Quantizes consecutive blocks of rows of the kernel, [units, inputs]."""
        blocks = map_in_threads(
            lambda block: _quantize_rows(block, _MAX_DENSE_WEIGHT, _DENSE_ZERO_POINT), kernel_blocks
        )
        self._kernel, self._scales = map(np.concatenate, zip(*blocks, strict=True))
        self._bias = bias
        # Products of two uint8 never saturate. As an input, the kernel is not copied.
        node = helper.make_node("MatMulInteger", ["w", "x", "w_zero"], ["y"])
        dtypes = {"w": np.uint8, "x": np.uint8, "y": np.int32}
        constants = {"w_zero": np.uint8(_DENSE_ZERO_POINT)}
        self._session = _create_session(node, dtypes, constants, get_cpu_count())

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """Maps non-negative float32 [batch, inputs] to float32 [batch, units]."""
        values, scales = _quantize_rows(inputs, _MAX_ACTIVATION)
        [products] = self._session.run(None, {"w": self._kernel, "x": values.T.copy()})
        return np.maximum(products.T.astype(np.float32) * scales * self._scales.T + self._bias, 0)


def apply_max_pooling(inputs: FeatureMap) -> FeatureMap:
    rows = np.maximum(inputs.values[:, ::2], inputs.values[:, 1::2])
    return FeatureMap(np.maximum(rows[:, :, ::2], rows[:, :, 1::2]), inputs.exponent)


def _compute_scale(exponent: int) -> np.float32:
    return np.float32(2 ** (exponent / _EXPONENTS_PER_OCTAVE))


def _fit_exponent(feature_map: FeatureMap, maximum: float) -> int:
    """Returns the least exponent whose range holds `maximum`, in units of `feature_map.scale`."""
    octaves = math.log2(maximum / _MAX_ACTIVATION)
    return feature_map.exponent + math.ceil(_EXPONENTS_PER_OCTAVE * octaves)


def _round_kernel(kernel: np.ndarray) -> np.ndarray:
    """Rounds [3, 3, input channels, filters] to int8 [filters, input channels, 3, 3].

    Adjacent pixels are correlated, so each tap's rounding error is offset in the taps that are not
    yet rounded (the update of GPTQ).
    """
    positions = np.indices((3, 3)).reshape(2, 9)
    covariance = _PIXEL_CORRELATION ** np.hypot(*(positions[:, None] - positions[..., None]))
    factor = np.linalg.cholesky(np.linalg.inv(covariance), upper=True)
    shares = (factor / factor.diagonal()[:, None]).astype(np.float32)
    taps = kernel.transpose(0, 1, 3, 2).reshape(9, -1).copy()
    for index, tap in enumerate(taps):
        rounded = np.rint(tap).clip(-_MAX_CONVOLUTION_WEIGHT, _MAX_CONVOLUTION_WEIGHT)
        taps[index + 1 :] -= np.outer(shares[index, index + 1 :], tap - rounded)
        tap[:] = rounded
    return taps.astype(np.int8).T.reshape(kernel.shape[3], -1, 3, 3)


def _quantize_rows(
    matrix: np.ndarray, max_value: int, zero_point: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Returns uint8 values within `max_value` of `zero_point`, and the scales, [rows, 1]."""
    scales = np.maximum(np.abs(matrix).max(axis=1, keepdims=True), 1e-20) / max_value
    values = matrix / scales
    values += zero_point + 0.5  # the cast truncates
    return values.astype(np.uint8), scales


def _create_session(
    node: NodeProto,
    dtypes: Mapping[str, type],
    constants: Mapping[str, np.ndarray | np.generic],
    thread_count: int,
) -> onnxruntime.InferenceSession:
    """Returns a session of one node. `dtypes` lists its variable inputs, and last its output."""
    *inputs, output = (
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), None)
        for name, dtype in dtypes.items()
    )
    initializers = [numpy_helper.from_array(np.asarray(x), name) for name, x in constants.items()]
    model = helper.make_model(
        helper.make_graph([node], node.op_type, inputs, [output], initializers),
        ir_version=10,
        opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid(_CONTRIB_DOMAIN, 1)],
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    options.enable_cpu_mem_arena = False  # every session would keep its own buffers
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )
