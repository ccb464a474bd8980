"""Options for VGG16's weights and numeric precision."""

from dataclasses import dataclass

from polar_tf.config.beam import BeamOptions
from polar_tf.config.options import option


@dataclass(frozen=True, kw_only=True)
class ImageOptions(BeamOptions):
    vgg_weights: str | None = option(
        None,
        "A directory with model.safetensors of timm/vgg16.tv_in1k. Default: from Hugging Face.",
        path=True,
    )
    picture_precision: str = option(
        "auto",
        "The arithmetic of VGG16 features; auto takes the fastest for the machine and the job.",
        choices=("auto", "float32", "float16", "int8"),
    )
