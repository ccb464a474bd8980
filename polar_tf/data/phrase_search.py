"""Searches the posts for sequences of keys, skipping punctuation."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from polar_tf.data.tokens import Tokens

type Phrase = tuple[int | None, ...]  # key indices; None matches any key

SKIPPED, UNMATCHED = 0, 1  # reserved key indices
_POST_BATCH_SIZE = 20_000
_SEPARATOR_LENGTH = 3  # longer than any run of None in a phrase
_HASH_BITS = 22


class PhraseSearch:
    """Holds the posts as key indices. `key_indices` has shape [vocabulary]."""

    def __init__(self, tokens: Tokens, key_indices: np.ndarray) -> None:
        self._batches = []
        key_indices = key_indices.astype(np.uint32)
        for start in range(0, len(tokens.offsets) - 1, _POST_BATCH_SIZE):
            offsets = tokens.offsets[start : start + _POST_BATCH_SIZE + 1]
            keys = key_indices.take(tokens.ids[offsets[0] : offsets[-1]])
            keys = np.insert(keys, np.repeat(offsets - offsets[0], _SEPARATOR_LENGTH), UNMATCHED)
            self._batches.append(keys.compress(keys != SKIPPED))

    def find_phrases(self, phrases: Sequence[Phrase]) -> pl.DataFrame:
        """Returns each match's `phrase` index and `position`. No match spans two posts.

        The first key of a phrase is at `position`, the next at `position + 1`, and so on.
        """
        rows_by_shape = defaultdict(list)
        for index, phrase in enumerate(phrases):
            offsets = tuple(offset for offset, key in enumerate(phrase) if key is not None)
            rows_by_shape[offsets].append((index, *(phrase[offset] for offset in offsets)))
        tables = {offsets: np.array(rows, np.uint32) for offsets, rows in rows_by_shape.items()}
        matches = [pl.DataFrame(schema={"phrase": pl.UInt32, "position": pl.Int64})]
        for gap in {offsets[1] for offsets in tables}:
            matches += self._match(gap, {k: rows for k, rows in tables.items() if k[1] == gap})
        return pl.concat(matches)

    def _match(self, gap: int, tables: dict[tuple[int, ...], np.ndarray]) -> Iterator[pl.DataFrame]:
        """Matches phrases whose second key is `gap` positions after their first."""
        # A hash filter on the first two keys leaves few positions for the exact joins.
        is_prefix = np.zeros(1 << _HASH_BITS, bool)
        for rows in tables.values():
            is_prefix[_hash_pairs(rows[:, 1], rows[:, 2])] = True
        windows, batch_start = [], 0
        for keys in self._batches:
            starts = np.flatnonzero(is_prefix.take(_hash_pairs(keys[:-gap], keys[gap:])))
            columns = {str(n): keys.take(starts + n, mode="clip") for n in set().union(*tables)}
            windows.append(pl.DataFrame({"position": starts + batch_start, **columns}))
            batch_start += len(keys)
        for offsets, rows in tables.items() if windows else ():
            names = list(map(str, offsets))
            expected = pl.DataFrame(rows, schema=["phrase", *names], orient="row")
            yield pl.concat(windows).join(expected, on=names).select("phrase", "position")


def _hash_pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first * np.uint32(0x9E3779B1) + second) & np.uint32((1 << _HASH_BITS) - 1)
