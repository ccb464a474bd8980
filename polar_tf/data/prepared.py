"""The data set cache, keyed by a fingerprint of the inputs and options that decide its content."""

import hashlib
import io
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa

from polar_tf import files, runtime
from polar_tf.config.data import DataOptions
from polar_tf.corpus.corpus import Corpus
from polar_tf.corpus.images import DegradedImage, ImageSource, UnreadableImageError, load_image
from polar_tf.corpus.term_filters import remove_listed_terms
from polar_tf.data import storage
from polar_tf.data.example_size import choose_posts_per_example, list_min_token_counts
from polar_tf.data.examples import (
    CandidateExamples,
    ExampleTables,
    build_example_tables,
    get_digests,
    list_image_paths,
    release_text,
    tokenize_corpus,
)
from polar_tf.data.folds import get_fold_key, has_test_split
from polar_tf.data.links import extract_link_words
from polar_tf.data.tokens import list_tokenizer_changes
from polar_tf.progress import log_if_slow, logger, track_progress
from polar_tf.threads import map_in_threads

_FINGERPRINT_BATCH_SIZE = 50_000  # rows; another value would change every fingerprint
_MAX_LOGGED_ERRORS = 5


@dataclass(frozen=True)
class PreparedDataset:
    """Example tables, with the paths of their data sets and images.

    Attributes:
        fingerprint: The hash of the inputs and options together.
        input_fingerprints: The hashes of the posts, accounts and images as they were read.
        image_sources: A path for each image digest, with its degradation if it is harmonized.
    """

    tables: ExampleTables
    data_directory: Path
    fingerprint: str
    input_fingerprints: dict[str, str]
    image_sources: dict[str, ImageSource]

    @property
    def name(self) -> str:
        """The name that `tfds.load` takes."""
        return f"super_tweets/{self.fingerprint}"

    @property
    def directory(self) -> Path:
        return self.data_directory / self.name

    @property
    def tables_directory(self) -> Path:
        return self.directory / "tables"

    def get_records_directory(self, dataset: str) -> Path:
        return self.data_directory / dataset / self.fingerprint / storage.FORMAT_VERSION


def prepare_tables(
    corpus: Corpus,
    options: DataOptions,
    validate: Callable[[ExampleTables], None],
    free_text: bool = False,
    post_strata: np.ndarray | None = None,
) -> PreparedDataset:
    """Loads the stored tables of `corpus`, after building them if they are missing or damaged.

    Args:
        corpus: The posts, accounts and images.
        options: The data directory, and the options that shape examples and folds.
        validate: Raises if the tables are unusable. Nothing is written unless it returns.
        free_text: Whether to drop the text from `corpus` as soon as it has been used.
        post_strata: The stratum of each post, if the default minimum length must suit each.
    """
    paths = list_image_paths(corpus)
    digests = map_in_threads(compute_image_digest, paths)
    digests = track_progress(digests, "Fingerprinting", unit="images", total=len(paths))
    image_digests = dict(zip(paths, digests, strict=True))
    sources: dict[str, ImageSource] = {path: path for path in paths}
    for path, degradation in corpus.image_degradations.items():
        if image_digests.get(path):  # a harmonized image has its own features and records
            image_digests[path] = files.compute_fingerprint(image_digests[path], degradation)
            sources[path] = DegradedImage(path, degradation)
    input_fingerprints = _compute_input_fingerprints(corpus, image_digests)
    size = choose_posts_per_example(corpus, options)
    # A data set of an earlier release is reused only if it is what this one would build.
    content_changes = list_tokenizer_changes(corpus.posts["text"])
    if (link_words := extract_link_words(corpus.posts["text"])) is not None:
        link_words, _ = remove_listed_terms(link_words, corpus, options)
        content_changes.append(_compute_table_fingerprint(link_words.to_frame("link_words")))
    fingerprints = {
        min_tokens: files.compute_fingerprint(
            storage.FORMAT_VERSION,
            input_fingerprints,
            corpus.groups,
            corpus.ledger.as_dict(),
            size,
            min_tokens,
            *options.match_on,
            *content_changes,
            get_fold_key(corpus.accounts, options),
        )
        for min_tokens in list_min_token_counts(size, options)
    }
    directories = {
        min_tokens: options.data_directory / "super_tweets" / fingerprint / "tables"
        for min_tokens, fingerprint in fingerprints.items()
    }
    for name in ("super_tweets", "posted_pictures", "picture_features"):
        files.set_permissions(options.data_directory / name)  # 0.1.0 left these world-readable
    image_sources = {digest: sources[path] for path, digest in image_digests.items() if digest}
    # The minimum length depends on the tokens, which the tables of any candidate hold.
    stored = [path for path in directories.values() if files.has_valid_checksums(path)]
    if stored and free_text:
        release_text(corpus)
    tokens = storage.load_tokens(stored[0]) if stored else tokenize_corpus(corpus, free_text)
    min_tokens = CandidateExamples(corpus, tokens, size, options).choose_min_tokens(post_strata)
    options = replace(options, posts_per_example=size, min_tokens=min_tokens)
    directory = directories[min_tokens]

    def load_tables() -> ExampleTables:
        return replace(
            storage.load_tables(directory),
            identifiers=corpus.identifiers,
            capitalized_names=corpus.capitalized_names,
            min_tokens=min_tokens,
            has_test_split=has_test_split(corpus.accounts),
        )

    if directory in stored:
        validate(tables := load_tables())
    else:
        readable = _find_readable_digests(image_sources)
        image_digests = {path: d for path, d in image_digests.items() if d in readable}
        with log_if_slow("Building the examples and their vocabulary"):
            tables = build_example_tables(corpus, image_digests, options, tokens, link_words)
        validate(tables)
        with files.lock_directory(directory.parent):
            if not files.has_valid_checksums(directory):
                storage.save_tables(tables, directory)
        # Reloaded, so that the token ids are memory-mapped and no longer resident.
        del tables, tokens
        pa.default_memory_pool().release_unused()
        tables = load_tables()
    return PreparedDataset(
        tables, options.data_directory, fingerprints[min_tokens], input_fingerprints, image_sources
    )


def compute_image_digest(path: str) -> str:
    """Returns a digest of the file's bytes, or "" if it cannot be read."""
    try:
        return files.compute_file_digest(path)[:32]
    except OSError:
        return ""


def _find_readable_digests(image_sources: dict[str, ImageSource]) -> set[str]:
    def get_load_error(path: ImageSource) -> str | None:
        try:
            load_image(path)
        except UnreadableImageError as error:
            return str(error)
        return None

    results = map_in_threads(get_load_error, image_sources.values())
    errors = list(track_progress(results, "Opening", unit="images", total=len(image_sources)))
    for error in itertools.islice(filter(None, errors), _MAX_LOGGED_ERRORS):
        logger.info(f"Skipped: {error}")
    return {digest for digest, error in zip(image_sources, errors, strict=True) if not error}


def _compute_input_fingerprints(corpus: Corpus, image_digests: dict[str, str]) -> dict[str, str]:
    """Hashes content only, so that the inputs' directory, format and order do not matter."""

    def replace_paths(table: pl.DataFrame, column: str) -> pl.DataFrame:
        if column not in table.columns:
            return table
        return table.with_columns(get_digests(table[column], image_digests))

    tables = {
        "posts": corpus.posts,
        "accounts": replace_paths(corpus.accounts, "profile_image"),
        "pictures": replace_paths(corpus.pictures, "path").sort(pl.all()),
    }
    return {name: _compute_table_fingerprint(table) for name, table in tables.items()}


def _compute_table_fingerprint(table: pl.DataFrame) -> str:
    def hash_rows(rows: pl.DataFrame) -> str:
        rows.write_ndjson(encoded := io.BytesIO())
        return hashlib.sha256(encoded.getbuffer()).hexdigest()

    batches = table.iter_slices(_FINGERPRINT_BATCH_SIZE)
    return files.compute_fingerprint(*map_in_threads(hash_rows, batches))


def ensure_records(
    prepared: PreparedDataset, dataset: str, beam_pipeline_options: Sequence[str]
) -> Path:
    """Builds the TFDS data set if it is missing or damaged, and returns its directory."""
    directory = prepared.get_records_directory(dataset)
    name = f"{dataset}/{prepared.fingerprint}"
    with files.lock_directory(directory.parent):
        if files.has_valid_checksums(directory):
            logger.info(f"Reusing the data set {name}.")
        else:
            logger.info(f"Building the data set {name}.")
            runtime.import_tensorflow()
            from polar_tf.data import builders

            builders.build_dataset(dataset, prepared, beam_pipeline_options)
    return directory
