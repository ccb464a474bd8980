"""Writes examples to TFRecord shards.

The records are assembled here, a shard at a time, in the layout that TFDS gives the features
of `builders.py`. TFDS's own encoder takes one example at a time and is many times slower.
"""

import functools
import io
import itertools
import math
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import tensorflow as tf

from polar_tf import files
from polar_tf.corpus.images import ImageSource, load_image
from polar_tf.data import storage
from polar_tf.data.examples import ExampleTables
from polar_tf.threads import map_in_threads

Example = dict[str, Any]

# Small enough that a batch's temporary arrays stay in the CPU cache.
_POST_BATCH_SIZE = 5_000

# Loading the tables for each shard would take time quadratic in the size of the corpus.
load_cached_tables = functools.lru_cache(maxsize=1)(storage.load_tables)
# Otherwise every thread would miss the caches at once, and hold a copy of its own.
_LOAD_LOCK = threading.Lock()


@dataclass(frozen=True)
class Shard:
    """A picklable task that writes one shard, on any worker with the shared file system."""

    generate_examples: Callable[[ExampleTables, np.ndarray, dict[str, bytes]], Iterable[Example]]
    tables_directory: Path
    rows: np.ndarray
    image_sources: dict[str, ImageSource]
    directory: Path

    def write(self) -> None:
        """Writes the file `records` and its checksum to the shard's directory."""
        jpegs = dict(
            zip(
                self.image_sources,
                map_in_threads(_encode_jpeg, self.image_sources.values()),
                strict=True,
            )
        )
        with _LOAD_LOCK:
            tables = load_cached_tables(self.tables_directory)
            tables.get_example_posts()  # fills its cache
        batch_size = math.ceil(_POST_BATCH_SIZE / tables.posts_per_example)
        examples = itertools.chain.from_iterable(
            self.generate_examples(tables, self.rows[start : start + batch_size], jpegs)
            for start in range(0, len(self.rows), batch_size)
        )
        # Beam may run a task twice at once.
        with files.write_atomically(self.directory, writer=uuid.uuid4().hex) as staging:
            staging.mkdir()
            with tf.io.TFRecordWriter(str(staging / "records")) as writer:
                for example in examples:
                    writer.write(serialize_example(example))
            files.write_checksums(staging)


def generate_super_tweet_examples(
    tables: ExampleTables, rows: np.ndarray, jpegs: dict[str, bytes]
) -> Iterator[Example]:
    """Yields the features of the examples `rows`. `jpegs` holds their images by digest."""
    size = tables.posts_per_example
    post_indices, offsets = tables.get_example_posts(rows)
    tokens = tables.tokens.select(post_indices)
    ngram_counts = tables.ngrams.count(tables.tokens, post_indices, offsets)
    counts, part_masks = ngram_counts.counts, ngram_counts.part_masks
    posts = pl.Series(tables.tokens.decode_posts(post_indices))
    texts = posts.reshape((-1, size)).arr.join("\n")
    examples = tables.examples[rows]
    for row, account, text, digests, links, (start, stop), (first, last) in zip(
        rows,
        _iterate_accounts(tables, examples["account"]),
        texts.cast(pl.Binary),
        examples["pictures"].to_list(),
        _iterate_links(tables, post_indices),
        itertools.pairwise(tokens.offsets[::size]),
        itertools.pairwise(counts.indptr),
        strict=True,
    ):
        yield {
            "row": row,
            **account,
            **links,
            "text": text,
            "token_ids": tokens.ids[start:stop].tobytes(),
            "ngram_ids": counts.indices[first:last].tobytes(),
            "ngram_counts": counts.data[first:last].tobytes(),
            "ngram_parts": part_masks[first:last].tobytes(),
            "images": [jpegs[digest] for digest in digests],
        }


def generate_image_examples(
    tables: ExampleTables, rows: np.ndarray, jpegs: dict[str, bytes]
) -> Iterator[Example]:
    """Yields the features of the images `rows`. `jpegs` holds them by digest."""
    images = tables.images[rows]
    accounts = _iterate_accounts(tables, images["account"])
    for row, account, digest in zip(rows, accounts, images["digest"], strict=True):
        yield {"row": row, **account, "image": jpegs[digest]}


def _iterate_accounts(tables: ExampleTables, account_indices: pl.Series) -> Iterator[Example]:
    accounts = tables.accounts[account_indices]
    return accounts.select(pl.col("account_id").cast(pl.Binary), "label").iter_rows(named=True)


def _iterate_links(tables: ExampleTables, post_indices: np.ndarray) -> Iterator[Example]:
    """Yields the feature `link_ids` of each example, or nothing in a corpus without links."""
    if tables.links is None:
        return itertools.repeat({}, len(post_indices) // tables.posts_per_example)
    links = tables.links.select(post_indices)
    spans = itertools.pairwise(links.offsets[:: tables.posts_per_example])
    return ({"link_ids": links.ids[start:stop].tobytes()} for start, stop in spans)


def _encode_jpeg(source: ImageSource) -> bytes:
    encoded = io.BytesIO()
    load_image(source).save(encoded, "JPEG", quality=92, exif=b"", comment=b"")
    return encoded.getvalue()


def serialize_example(example: Example) -> bytes:
    """Returns a serialized `tf.train.Example` of integers, bytes and lists of bytes."""
    record = tf.train.Example()
    features = record.features.feature
    for name, value in example.items():
        if isinstance(value, bytes):
            features[name].bytes_list.value.append(value)
        elif isinstance(value, list):
            features[name].bytes_list.value.extend(value)
        else:
            features[name].int64_list.value.append(value)
    return record.SerializeToString(deterministic=True)
