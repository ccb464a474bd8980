"""VGG16 up to its last hidden layer, in 8-bit integers. It needs no TensorFlow."""

import itertools

import numpy as np

from polar_tf.encoders.int8_layers import FeatureMap, Int8Convolution, Int8Dense, apply_max_pooling
from polar_tf.encoders.vgg_weights import (
    BLOCKS,
    CONVOLUTIONS,
    DENSE_LAYERS,
    PIXEL_MEAN,
    PIXEL_STD,
    VggWeights,
)
from polar_tf.threads import map_in_threads

# Each convolution's greatest output over its greatest input, at the 98th percentile of
# ImageNet photos with the default weights. A poor value costs only time: the layer is repeated.
_EXPECTED_GAINS = (0.077, 2.7, 1.7, 2.0, 1.8, 1.45, 1.95, 1.5, 1.05, 1.1, 1.3, 1.05, 1.25)
_POOLED_LAYER_NUMBERS = set(itertools.accumulate(depth for _, depth in BLOCKS))


class Int8Vgg:
    """Quantizes the weights as it is constructed, which takes about a second."""

    def __init__(self, weights: VggWeights) -> None:
        kernel, bias = weights.read_layer(CONVOLUTIONS[0])
        # ONNX Runtime's fast kernels take multiples of 4 channels.
        kernel = np.pad(kernel / PIXEL_STD[:, None], [(0, 0), (0, 0), (0, 1), (0, 0)])
        self._mean_pixel = np.append(PIXEL_MEAN, 0)
        self._convolutions = [
            Int8Convolution(kernel, bias, self._mean_pixel),
            *map_in_threads(lambda x: Int8Convolution(*weights.read_layer(x)), CONVOLUTIONS[1:]),
        ]
        self._dense_layers = [Int8Dense(*weights.stream_dense_layer(x)) for x in DENSE_LAYERS]

    def apply_convolutions(self, image: np.ndarray) -> np.ndarray:
        """Maps uint8 RGB, [224, 224, 3], to float32 [25088], with the channels first."""
        height, width, _ = image.shape
        padded = np.tile(np.rint(self._mean_pixel).astype(np.uint8), (1, height + 2, width + 2, 1))
        padded[0, 1:-1, 1:-1, :3] = image
        x = FeatureMap(padded, exponent=0)
        layers = zip(self._convolutions, _EXPECTED_GAINS, strict=True)
        for number, (convolution, gain) in enumerate(layers, 1):
            x = convolution(x, gain)
            if number in _POOLED_LAYER_NUMBERS:
                x = apply_max_pooling(x)
        return x.values[0].transpose(2, 0, 1).ravel() * x.scale

    def apply_dense_layers(self, x: np.ndarray) -> np.ndarray:
        """Maps the outputs of `apply_convolutions`, [batch, 25088], to fc2, [batch, 4096]."""
        for layer in self._dense_layers:
            x = layer(x)
        return x
