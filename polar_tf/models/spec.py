"""The description of a model. It imports neither TensorFlow nor NumPy, so that flags parse fast."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from polar_tf.config.models import WordVectorConfig
from polar_tf.config.options import Options

if TYPE_CHECKING:
    from polar_tf.training.classifier import Classifier


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    """Everything that the rest of the package knows about a model.

    Attributes:
        build: Maps an instance of `config_class` to the classifier. It does the heavy imports.
        description: The noun phrase for the methods paragraph. Fields in braces are options, and
            `{images}` is `image_description` if the model read images.
        unit: What it classifies: "super-tweet", "picture" or "profile image".
        config_class: The options that it reads, which are its cache key and its axes in a sweep.
        image_input: Whether it reads VGG16's "features", the "pixels", or no images.
        requires_images: Whether it refuses super-tweets without any image.
        text_model: The model that a sweep pairs it with, to show what the images add.
        requires_tensorflow: Whether TensorFlow must be imported before `build` is called.
    """

    name: str
    build: Callable[[Any], Classifier]
    description: str
    image_description: str = ""
    unit: str = "super-tweet"
    config_class: type[Options] = Options
    image_input: Literal["features", "pixels"] | None = None
    requires_images: bool = False
    text_model: str = ""
    requires_tensorflow: bool = True

    @property
    def reads_word_vectors(self) -> bool:
        """Whether it reads word vectors, and so only the first `timesteps` tokens."""
        return issubclass(self.config_class, WordVectorConfig)

    def describe(self, options: Mapping[str, Any], uses_images: bool) -> str:
        return self.description.format_map(
            {**options, "images": self.image_description if uses_images else ""}
        )
