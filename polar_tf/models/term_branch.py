"""A text branch: a linear model of which terms an example holds, or 0 if it holds none.

Its features are the present terms' weights, scaled to unit length. It is fitted on each part of a
super-tweet separately: a whole one is so easily classified by a few strong terms that the weaker
ones would not be learned.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import keras
import numpy as np
import tensorflow as tf
from keras import ops
from scipy import sparse

from polar_tf.config.models import StoppingConfig
from polar_tf.data.ngrams import NGrams, TermCounts
from polar_tf.data.ragged import compute_offsets, split_into_batches
from polar_tf.models.term_sources import TermSource
from polar_tf.models.term_statistics import GroupStatistics, TermStatistics
from polar_tf.statistics.splits import subsample_per_account
from polar_tf.training.classifier import FittedSplit, Task
from polar_tf.training.matrices import Block, DistributedMatrix, build_sparse_block
from polar_tf.training.members import Members
from polar_tf.training.networks import Subnetwork, apply_layer
from polar_tf.training.solver import LinearProblem, LinearWeights, fit_linear_models
from polar_tf.training.summaries import MAX_EMBEDDING_COUNT

# A term that both groups use equally still gets this share of its idf as a weight.
_IDF_SCALE = 0.2
# The gradient of a term is halved once its squared features sum to this over the training rows.
# Frequent terms then do not slow the solver, and rare ones keep the prior of their weights.
_DAMPING_THRESHOLD = 100
_EPSILON = 1e-12
_BLOCK_ENTRIES = 8_000_000
# These bound the solver's memory. Term weights and scores always use all examples.
MAX_FITTED_ENTRIES = 100_000_000
_MAX_FITTED_ROWS = 1_500_000


def compute_idf(first: GroupStatistics, second: GroupStatistics) -> np.ndarray:
    """Returns each term's inverse frequency among the accounts, and 0 if none uses it."""
    frequency = first.document_frequency + second.document_frequency
    idf = 1 + np.log((1 + first.account_count + second.account_count) / (1 + frequency))
    return idf * (frequency > 0)


def compute_term_weights(first: GroupStatistics, second: GroupStatistics) -> np.ndarray:
    """Returns a weight per term: large if one group prefers it, and 0 if neither uses it."""
    uses = first.document_frequency, second.document_frequency
    mean_total = (uses[0].sum() + uses[1].sum()) / 2
    first_uses, second_uses = (x * (mean_total / max(x.sum(), 1)) + 1 for x in uses)
    log_count_ratio = np.log(second_uses / first_uses)
    idf = compute_idf(first, second)
    return np.hypot(log_count_ratio, _IDF_SCALE * idf) * (idf > 0)


@dataclass(frozen=True, eq=False)
class TermBranch:
    """The branch `name`, which labels its layers, checkpoint and curves.

    Attributes:
        is_plain_tfidf: Whether it weighs terms by idf alone and fits whole examples, undamped.
            That is weaker on most corpora, but steadier with few accounts.
    """

    name: str
    statistics: TermStatistics
    config: StoppingConfig
    is_plain_tfidf: bool = False

    def fit_splits(self, task: Task) -> Iterator[FittedSplit]:
        members, source = self.statistics.members, self.statistics.source
        problem, squared_weights = self._build_problem(task)
        fits = fit_linear_models(problem, task, self.config, self.name)
        del problem
        table = np.hstack([squared_weights, *(fit.kernel for fit in fits)])
        table = table if source.expansion is None else source.expansion @ table
        boundaries = np.cumsum([squared_weights.shape[1], *map(len, members.columns)])[:-1]
        squared_weights, *kernels = np.split(table, boundaries, axis=1)

        def multiply_presence(counts: sparse.csr_array) -> np.ndarray:
            np.minimum(counts.data, 1, out=counts.data)
            return counts @ table

        products = self.statistics.map_counts(multiply_presence)
        squared_norms, *products_by_split = np.split(products, boundaries, axis=1)
        for index, columns in enumerate(members.columns):
            norms, bias = squared_norms[:, columns], fits[index].bias
            scores = products_by_split[index] / np.sqrt(norms + _EPSILON)
            bias = bias - _compute_offset(members, index, scores + bias, norms > 0)
            scores, fit = (scores + bias) * (norms > 0), LinearWeights(kernels[index], bias)
            build = functools.partial(
                build_term_layers, self.name, source, squared_weights[:, columns], fit
            )
            if (
                self.name == "ngrams"
                and task.summaries.directory
                and task.is_first(task.splits[index])
            ):
                _write_term_embeddings(task, squared_weights[:, columns], fit)
            yield FittedSplit(
                members.combine_scores(index, scores), Subnetwork(source.inputs, build)
            )

    def _build_problem(self, task: Task) -> tuple[LinearProblem, np.ndarray]:
        """Returns the problem, and the squared term weights, [terms, columns]."""
        source = self.statistics.source
        part_count = 1 if self.is_plain_tfidf else source.part_count
        (rows,) = np.nonzero(source.lengths)
        max_count = min(
            _MAX_FITTED_ROWS // part_count, MAX_FITTED_ENTRIES // source.lengths[rows].mean()
        )
        accounts = task.examples.account_indices[rows]
        rows = rows[subsample_per_account(accounts, int(max_count), task.seed)]
        members = self.statistics.members.select_rows(rows)
        batches = split_into_batches(
            np.arange(len(rows)),
            source.lengths[rows].sum(),
            _BLOCK_ENTRIES,
            task.strategy.num_replicas_in_sync,
        )
        matrix = DistributedMatrix(
            task.strategy,
            batches,
            lambda batch: _build_block(source.count(rows[batch]), part_count),
            part_count,
            source.expansion,
        )
        weights = tf.constant(members.compute_sample_weights()[matrix.example_indices] / part_count)
        compute_weights = compute_idf if self.is_plain_tfidf else compute_term_weights
        prior = tf.constant(self.statistics.compute_columns(compute_weights) ** 2)
        row_scales = tf.math.rsqrt(matrix.matmul(prior) + _EPSILON)
        preconditioner = prior
        if not self.is_plain_tfidf:
            row_counts = part_count * members.is_training.sum(axis=0, dtype=np.float32)
            squared_sums = matrix.transposed_matmul(weights * tf.square(row_scales)) * prior
            preconditioner /= 1 + squared_sums * (row_counts / _DAMPING_THRESHOLD)
        return LinearProblem(matrix, members, weights, preconditioner, row_scales), prior.numpy()


def build_term_layers(
    name: str,
    source: TermSource,
    squared_weights: np.ndarray,
    fit: LinearWeights,
    inputs: dict[str, keras.KerasTensor],
) -> keras.KerasTensor:
    """Returns the members' mean score, [batch, 1]. Both tables have shape [ids, members]."""

    def embed(ids: keras.KerasTensor, table: np.ndarray, suffix: str) -> keras.KerasTensor:
        layer = keras.layers.Embedding(*table.shape, "zeros", name=f"{name}_{suffix}")
        return apply_layer(layer, ids, table)

    sums = source.sum_present(inputs, np.hstack([fit.kernel, squared_weights]), embed)
    products, squared_norms = ops.split(sums, 2, axis=1)
    scores = products * ops.rsqrt(squared_norms + _EPSILON) + fit.bias
    return ops.mean(scores * ops.sign(squared_norms), axis=1, keepdims=True)


def _compute_offset(
    members: Members, split_index: int, scores: np.ndarray, has_terms: np.ndarray
) -> float:
    """Returns the mean held-out score of the training examples that have terms.

    Unless it is zero, merely having terms, such as a resolved link, would predict a group. The
    weights are those of all training examples: rebalanced among the examples with terms, the noise
    in a few accounts of one group would shift every score of the other.
    """
    (rows,) = np.nonzero(members.held_out_by[split_index] >= 0)
    is_counted = members.combine_scores(split_index, has_terms.astype(np.float32))[rows] > 0
    if not is_counted.any():
        return 0.0
    held_out = members.combine_scores(split_index, scores)[rows]
    return float(np.average(held_out, weights=members.examples[rows].sample_weights * is_counted))


def _build_block(counted: TermCounts, part_count: int) -> Block:
    """Returns the ids of part 0 of each example, then of part 1, and so on."""
    counts, masks = counted.counts, counted.part_masks
    if part_count == 1:
        return build_sparse_block(counts.indices, counts.indptr, counts.shape[1])
    entries = [np.flatnonzero(masks & (1 << part) > 0) for part in range(part_count)]
    lengths = np.concatenate([np.diff(np.searchsorted(part, counts.indptr)) for part in entries])
    indices = np.concatenate([counts.indices[part] for part in entries])
    return build_sparse_block(indices, compute_offsets(lengths), counts.shape[1])


def _write_term_embeddings(task: Task, squared_weights: np.ndarray, fit: LinearWeights) -> None:
    """Shows the commonest n-grams in the projector, by their weights and coefficients."""
    tables, shown = task.features.tables, slice(MAX_EMBEDDING_COUNT)
    vectors = np.hstack([np.sqrt(squared_weights[shown]), fit.kernel[shown]])
    names = NGrams(tables.ngrams.pairs[shown]).get_names(tables.tokens.vocabulary)
    task.summaries.write_embeddings(
        names, vectors / (vectors.std(axis=0) + _EPSILON), "term weights"
    )
