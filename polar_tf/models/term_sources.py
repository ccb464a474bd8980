"""The interface through which a text branch reads its terms, and the data set's n-grams."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import keras
import numpy as np
from keras import ops
from scipy import sparse

from polar_tf.data.inputs import Inputs, make_padded_inputs
from polar_tf.data.ngrams import TermCounts
from polar_tf.training.features import Features

_WIDTH_QUANTILE = 0.99

# Looks up ids in a table, by an Embedding layer whose name ends in the string.
Embed = Callable[[keras.KerasTensor, np.ndarray, str], keras.KerasTensor]


class TermSource(Protocol):
    """The ids that each example holds. An id is a term, or a word that expands to its terms."""

    @property
    def lengths(self) -> np.ndarray:
        """An upper bound on the number of ids of each example."""

    @property
    def part_count(self) -> int:
        """The number of parts of an example that are fitted as separate rows."""

    @property
    def expansion(self) -> sparse.csr_array | None:
        """Shape [ids, terms], or None if the ids are the terms."""

    @property
    def inputs(self) -> Inputs:
        """The inputs of the saved model."""

    def count(self, rows: np.ndarray) -> TermCounts:
        """Counts the ids of the examples `rows`."""

    def count_visible(self, rows: np.ndarray) -> sparse.csr_array:
        """Returns float32 counts of the ids that fit in `inputs`."""

    def sum_present(
        self, inputs: dict[str, keras.KerasTensor], table: np.ndarray, embed: Embed
    ) -> keras.KerasTensor:
        """Sums the rows of `table`, [ids, columns], over each example's distinct ids."""


@dataclass(frozen=True, eq=False)
class NgramSource:
    """The data set's 1- and 2-grams. An example that is too wide loses its rarest ones."""

    features: Features
    expansion = None

    @property
    def lengths(self) -> np.ndarray:
        return self.features.ngrams["ngram_ids"].lengths

    @property
    def part_count(self) -> int:
        return self.features.part_count

    @cached_property
    def inputs(self) -> Inputs:
        columns = {name: self.features.ngrams[name] for name in ("ngram_ids", "ngram_counts")}
        return make_padded_inputs(columns, self._width)

    def count(self, rows: np.ndarray) -> TermCounts:
        masks, _ = self.features.ngrams["ngram_parts"].gather_rows(rows)
        return TermCounts(self.features.get_ngram_counts(rows), masks)

    def count_visible(self, rows: np.ndarray) -> sparse.csr_array:
        counts = self.features.get_ngram_counts(rows)
        for row in np.flatnonzero(self.lengths[rows] > self._width):
            counts.data[counts.indptr[row] + self._width : counts.indptr[row + 1]] = 0
        return counts

    def sum_present(
        self, inputs: dict[str, keras.KerasTensor], table: np.ndarray, embed: Embed
    ) -> keras.KerasTensor:
        is_present = ops.minimum(ops.cast(inputs["ngram_counts"], "float32"), 1.0)
        return ops.einsum("bn,bnm->bm", is_present, embed(inputs["ngram_ids"], table, "weights"))

    @cached_property
    def _width(self) -> int:
        return compute_input_width(self.lengths)


def compute_input_width(lengths: np.ndarray) -> int:
    """Returns the width of the saved model's input, which all but the longest examples fit."""
    return int(np.quantile(lengths, _WIDTH_QUANTILE)) + 1 if len(lengths) else 1
