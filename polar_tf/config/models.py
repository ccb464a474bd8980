"""The options that models read. A model's config is its cache key and its axes in a sweep."""

from dataclasses import dataclass

from polar_tf.config.options import Options, option
from polar_tf.errors import InputError

DEFAULT_LSTM_BATCH_SIZE = 128
# Backpropagation stores several float32 values per activation, so this is tens of GiB.
_MAX_LSTM_ACTIVATIONS = 2**31


@dataclass(frozen=True, kw_only=True)
class StoppingConfig(Options):
    epochs: int | None = option(
        None,
        "The maximum number of passes over the training data. Default: set by the model.",
        minimum=1,
        maximum=10_000,
    )
    early_stopping: bool = option(
        True, "Keeps the epoch that does best on held-out training accounts."
    )


@dataclass(frozen=True, kw_only=True)
class NetworkConfig(StoppingConfig):
    batch_size: int | None = option(
        None,
        "Examples in a step of the LSTM or VGG16, over all devices. Default: set by the model.",
        minimum=1,
        maximum=65_536,
    )
    learning_rate: float | None = option(
        None,
        "The step size of the LSTM's or VGG16's optimizer. Default: set by the model.",
        minimum=1e-9,
        maximum=100,
    )


@dataclass(frozen=True, kw_only=True)
class FineTuningConfig(NetworkConfig):
    mixed_precision: bool = option(
        False, "Trains vgg_finetune in bfloat16. Other models ignore it."
    )

    @property
    def dtype(self) -> str:
        # bfloat16 has float32's range, so the loss needs no scaling.
        return "mixed_bfloat16" if self.mixed_precision else "float32"


@dataclass(frozen=True, kw_only=True)
class WordVectorConfig(Options):
    word_vectors: str | None = option(
        None, "A GloVe or word2vec file. Default: vectors learned from the posts.", path=True
    )
    embedding_dim: int | None = option(
        None,
        "Length of a word vector. Default: that of --word_vectors, or 25.",
        minimum=1,
        maximum=4096,
    )
    timesteps: int = option(
        150, "Tokens that the LSTM reads of a super-tweet.", minimum=1, maximum=10_000
    )


@dataclass(frozen=True, kw_only=True)
class LstmConfig(NetworkConfig, WordVectorConfig):
    tune_learned_vectors: bool = option(
        True, "Trains learned word vectors further with the LSTM. Those from a file stay fixed."
    )
    hidden_units: int = option(100, "The LSTM's units.", minimum=1, maximum=4096)
    pooling: str = option("mean", "Which of the LSTM's outputs count.", choices=("mean", "last"))

    def validate_size(self) -> None:
        """Raises InputError if one batch's activations cannot fit in memory."""
        width = self.hidden_units + (self.embedding_dim or 0)
        activation_count = (self.batch_size or DEFAULT_LSTM_BATCH_SIZE) * self.timesteps * width
        if activation_count > _MAX_LSTM_ACTIVATIONS:
            raise InputError(
                "--batch_size * --timesteps * (--hidden_units + --embedding_dim) must be at most "
                f"{_MAX_LSTM_ACTIVATIONS:,}, but is {activation_count:,}. Lower one of them."
            )
