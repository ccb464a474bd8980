"""A bounded sample of the text that the measured model read."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from polar_tf.data.tokens import Tokens
from polar_tf.diagnostics.context import DiagnosticContext
from polar_tf.statistics.splits import ExampleMetadata, rank_within_accounts, subsample_per_account

_MIN_EXAMPLES = 200
_MAX_EXAMPLES = 6_000


@dataclass(frozen=True)
class TextSample:
    """Examples and their non-empty posts.

    Attributes:
        post_indices: The row of `tables.posts` of each post, shape [posts].
        post_examples: The row of `examples` of each post, ascending, shape [posts].
        tokens: The tokens that the model read of each post.
    """

    examples: ExampleMetadata
    post_indices: np.ndarray
    post_examples: np.ndarray
    tokens: Tokens

    @classmethod
    def from_context(cls, context: DiagnosticContext, max_posts: int) -> Self:
        """Samples at most `max_posts` posts, by example, from as many accounts as possible."""
        tables, seed = context.visible_tables, context.options.seed
        examples = ExampleMetadata.from_table(tables.get_units())
        max_count = int(
            np.clip(max_posts // tables.posts_per_example, _MIN_EXAMPLES, _MAX_EXAMPLES)
        )
        selections = []
        for label in (0, 1):
            accounts = np.unique(examples.account_indices[examples.labels == label])
            accounts = np.random.default_rng(seed).permutation(accounts)
            # Test and training accounts alternate, so that a small test set is represented.
            ranks = rank_within_accounts(np.isin(accounts, context.predictions.account_indices))
            accounts = accounts[np.argsort(ranks, kind="stable")][: max_count // 2]
            rows = np.flatnonzero(np.isin(examples.account_indices, accounts))
            is_kept = subsample_per_account(examples.account_indices[rows], max_count // 2, seed)
            selections.append(rows[is_kept])
        rows = np.sort(np.concatenate(selections))
        post_indices, offsets = tables.get_example_posts(rows)
        post_examples = np.repeat(np.arange(len(rows)), np.diff(offsets))
        has_tokens = tables.tokens.get_lengths(post_indices) > 0
        post_indices, post_examples = post_indices[has_tokens], post_examples[has_tokens]
        is_kept = subsample_per_account(post_examples, max_posts, seed)  # for very large examples
        post_indices, post_examples = post_indices[is_kept], post_examples[is_kept]
        nonempty, post_examples = np.unique(post_examples, return_inverse=True)
        tokens = tables.tokens.select(post_indices)
        return cls(examples[rows[nonempty]], post_indices, post_examples, tokens)

    @property
    def examples_by_group(self) -> np.ndarray:
        """Weights that average over each group's examples, shape [2, examples]."""
        weights = self.examples.sample_weights * (self.examples.labels == np.arange(2)[:, None])
        return weights / weights.sum(axis=1, keepdims=True)
