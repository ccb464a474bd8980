"""The features that a classifier reads, by example index."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from polar_tf import runtime
from polar_tf.config.models import WordVectorConfig
from polar_tf.data.examples import ExampleTables
from polar_tf.data.ngrams import MAX_PARTS
from polar_tf.data.prepared import PreparedDataset
from polar_tf.data.ragged import RaggedArray
from polar_tf.data.tokens import Tokens
from polar_tf.encoders import word_vectors
from polar_tf.encoders.image_features import ImageFeatureCache
from polar_tf.statistics.splits import Split

_NGRAM_DTYPES = {"ngram_ids": np.int32, "ngram_counts": np.uint8, "ngram_parts": np.uint8}


@dataclass(frozen=True, eq=False)
class Features:
    """Each feature is loaded on first use.

    Attributes:
        dataset: The data set of `tables`, whose TFRecords are then read. A view has none, and its
            features are computed from its tokens.
        image_features: VGG16's fc2, shape [examples, 4096], if the model reads it. A super-tweet
            has the mean over its images, or zeros.
        image_cache: The weights and precision of VGG16, if the model reads images.
    """

    tables: ExampleTables
    dataset: PreparedDataset | None = None
    image_features: np.ndarray | None = None
    image_cache: ImageFeatureCache | None = None

    def select_rows(self, example_indices: np.ndarray) -> Self:
        """Returns the features of a view of these super-tweets."""
        images = None if self.image_features is None else self.image_features[example_indices]
        return type(self)(self.tables.select_rows(example_indices), None, images, self.image_cache)

    @property
    def part_count(self) -> int:
        """The number of bits that `ngram_parts` uses."""
        return min(self.tables.posts_per_example, MAX_PARTS)

    @cached_property
    def ngrams(self) -> dict[str, RaggedArray]:
        """The columns `ngram_ids`, `ngram_counts` and `ngram_parts`."""
        if self.dataset:
            return self.read_records("super_tweets", _NGRAM_DTYPES)
        counted = self.tables.count_ngrams()
        arrays = counted.counts.indices, counted.counts.data, counted.part_masks
        columns = (RaggedArray(values, counted.counts.indptr) for values in arrays)
        return dict(zip(_NGRAM_DTYPES, columns, strict=True))

    def get_ngram_counts(self, example_indices: np.ndarray) -> sparse.csr_array:
        """Returns float32 counts, shape [len(example_indices), n-grams]."""
        ids, offsets = self.ngrams["ngram_ids"].gather_rows(example_indices)
        counts, _ = self.ngrams["ngram_counts"].gather_rows(example_indices)
        shape = len(example_indices), len(self.tables.ngrams)
        return sparse.csr_array((counts.astype(np.float32), ids, offsets.astype(np.int32)), shape)

    def load_token_ids(self, name: str = "token_ids", tokens: Tokens | None = None) -> RaggedArray:
        """Returns the column `name`, which holds the ids of `tokens` (default: the posts')."""
        if self.dataset:
            return self.read_records("super_tweets", {name: np.int32})[name]
        return RaggedArray(*self.tables.get_example_token_ids(tokens))

    def read_records(self, name: str, dtypes: Mapping[str, type]) -> dict[str, RaggedArray]:
        """Reads features of the TFDS data set `name`, which must have been built."""
        runtime.import_tensorflow()
        from polar_tf.data.records import read_columns

        assert self.dataset
        return read_columns(self.dataset.get_records_directory(name), dtypes)

    def get_word_vectors(
        self, config: WordVectorConfig, splits: Sequence[Split], seed: int
    ) -> list[np.ndarray]:
        """Returns, for each split, the file's vectors or those learned from its training rows."""
        if config.word_vectors:
            if config.word_vectors not in self._loaded_vectors:
                vectors = word_vectors.load_word_vectors(
                    self.tables.tokens.vocabulary, config.word_vectors
                )
                self._loaded_vectors[config.word_vectors] = vectors
            return [self._loaded_vectors[config.word_vectors]] * len(splits)
        size = word_vectors.resolve_embedding_dim(None, config.embedding_dim)
        directory = self.dataset.directory if self.dataset else None
        training_sets = [split.train for split in splits]
        return word_vectors.learn_word_vectors(self.tables, training_sets, size, seed, directory)

    @cached_property
    def _loaded_vectors(self) -> dict[str, np.ndarray]:
        return {}


def select_images(tables: ExampleTables, unit: str) -> pl.DataFrame:
    """Returns the images that the examples of this `unit` read, with the column `digest`."""
    if unit != "super-tweet":
        return tables.get_units(unit)
    return tables.images.filter(pl.col("example") >= 0).sort("example", "digest")


def encode_images(dataset: PreparedDataset, unit: str, cache: ImageFeatureCache) -> np.ndarray:
    """Returns `Features.image_features` for the examples of this `unit`."""
    tables = dataset.tables
    images = select_images(tables, unit)
    fc2 = cache.get_fc2(images["digest"].to_list(), dataset.image_sources)
    if unit != "super-tweet":
        return fc2
    means = np.zeros((tables.examples.height, fc2.shape[1]), fc2.dtype)
    examples, starts = np.unique(images["example"].to_numpy(), return_index=True)
    for example, rows in zip(examples, np.split(fc2, starts[1:]), strict=True):
        means[example] = rows.mean(axis=0, dtype=np.float32)
    return means
