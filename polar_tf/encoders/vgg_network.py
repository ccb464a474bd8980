"""VGG16 up to its last hidden layer, in Keras."""

import keras

from polar_tf.encoders.vgg_weights import BACKBONE, BLOCKS, PIXEL_MEAN, PIXEL_STD, VggWeights

IMAGE_SHAPE = (224, 224, 3)


def build_vgg16(dtype: str = "float32") -> keras.Model:
    """Builds an all-zero model from RGB in [0, 255], [batch, 224, 224, 3], to [batch, 4096].

    The layers are those of keras.applications.VGG16, which takes no dtype and spends seconds on
    random weights.
    """
    layer_kwargs = {"activation": "relu", "kernel_initializer": "zeros", "dtype": dtype}
    image = keras.Input(IMAGE_SHAPE, name="image")
    x = keras.layers.Rescaling((1 / PIXEL_STD).tolist(), (-PIXEL_MEAN / PIXEL_STD).tolist())(image)
    for block, (filters, depth) in enumerate(BLOCKS, 1):
        for layer in range(1, depth + 1):
            name = f"block{block}_conv{layer}"
            x = keras.layers.Conv2D(filters, 3, padding="same", name=name, **layer_kwargs)(x)
        x = keras.layers.MaxPooling2D(dtype=dtype)(x)
    x = keras.layers.Flatten(dtype=dtype)(x)
    for name in ("fc1", "fc2"):
        x = keras.layers.Dense(4096, name=name, **layer_kwargs)(x)
    return keras.Model(image, x, name="vgg16")


def load_imagenet_weights(network: keras.Model, weights: VggWeights) -> keras.Model:
    layers = [layer for layer in network.layers if layer.weights]
    for layer, name in zip(layers, BACKBONE, strict=True):
        layer.set_weights(weights.read_layer(name))
    return network
