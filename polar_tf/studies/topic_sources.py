"""Assigns posts to topics: by a dictionary, by a column, or by a topic model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from polar_tf import files
from polar_tf.config.data import DataOptions
from polar_tf.corpus.corpus import Corpus
from polar_tf.corpus.term_filters import match_terms
from polar_tf.corpus.term_matching import UNSPACED
from polar_tf.data.examples import ExampleTables, build_example_tables
from polar_tf.data.folds import get_person_indices
from polar_tf.data.identifiers import compute_keys, parse_identifiers
from polar_tf.data.publishable import classify_ngrams
from polar_tf.errors import InputError
from polar_tf.progress import logger
from polar_tf.readers.term_lists import normalize_topic
from polar_tf.results.topics import DISCOVERY_SUBSAMPLE_REASON
from polar_tf.statistics import topic_model
from polar_tf.statistics.counts import compute_document_frequency, count_people_per_term
from polar_tf.statistics.splits import subsample_per_account
from polar_tf.statistics.terms import MIN_SPEAKERS_PER_TERM
from polar_tf.study_options.topics import MAX_DEFAULT_TOPIC_COUNT

_MAX_COLUMN_TOPICS = 500
_MISSING_VALUES = ("", "na", "n/a", "nan", "null")
_MAX_DISCOVERY_POSTS = 200_000
_MAX_DISCOVERY_TERMS = 4000
_NAME_TERM_COUNT, _DEFINING_TERM_COUNT = 3, 12


@dataclass(frozen=True, eq=False)
class TopicAssignment:
    """The topics of a corpus's posts.

    Attributes:
        source: As `Topics.topic_source`.
        post_indices: For each topic, its sorted rows of `Corpus.posts`.
        defining_terms: For each discovered topic, its most characteristic terms.
        fingerprints: Of the inputs, besides the corpus, that define the topics.
    """

    source: str
    names: list[str]
    post_indices: list[np.ndarray]
    defining_terms: Sequence[tuple[str, ...]] = ()
    dictionary_term_count: int | None = None
    fingerprints: Mapping[str, str] | None = None


def match_dictionary(corpus: Corpus, dictionary: Mapping[str, list[str]]) -> TopicAssignment:
    terms = [term for topic_terms in dictionary.values() for term in topic_terms]
    term_topics = np.repeat(np.arange(len(dictionary)), list(map(len, dictionary.values())))
    matches = match_terms(corpus, terms, "--dictionary")
    members = matches.select("post", topic=term_topics[matches["term"].to_numpy()])
    return TopicAssignment(
        "dictionary",
        list(dictionary),
        _split_by_topic(members, len(dictionary)),
        dictionary_term_count=len(terms),
        fingerprints={"dictionary": files.compute_fingerprint(list(dictionary.items()))},
    )


def read_topic_column(corpus: Corpus, column: str) -> TopicAssignment:
    """Reads the topics of each post from `column`. Spellings that differ in case are one topic."""
    cells = pl.DataFrame({"cell": corpus.posts[column]}).with_columns(post=pl.int_range(pl.len()))
    members = cells.join(_split_cells(cells["cell"].drop_nulls().unique()), on="cell")
    spellings = members.group_by("key", "name").len().sort("len", "name", descending=[True, False])
    topics = spellings.unique("key", keep="first", maintain_order=True).sort("key")
    if topics.is_empty() or topics.height > _MAX_COLUMN_TOPICS:
        raise InputError(
            f"--topic_column={column} has {topics.height:,} distinct values, and must have between "
            f"1 and {_MAX_COLUMN_TOPICS}. Name the column that holds each post's topic."
        )
    members = members.join(topics.select("key", topic=pl.int_range(pl.len())), on="key")
    post_indices = _split_by_topic(members, topics.height)
    people = corpus.posts["account_id"].replace_strict(
        corpus.accounts["account_id"], get_person_indices(corpus.accounts)
    )
    # The report gives a topic's accounts by group, which would describe a few people.
    is_rare = pl.Series([people.gather(x).n_unique() < MIN_SPEAKERS_PER_TERM for x in post_indices])
    names = _withhold_names(topics["name"], is_rare, corpus.identifiers)
    return TopicAssignment("column", names, post_indices)


def _split_cells(cells: pl.Series) -> pl.DataFrame:
    """Returns a row for each `cell` and each topic in it, with its `name` and normalized `key`."""
    cell = pl.col("cell").str.strip_chars()
    # Pandas writes a list as ['a', 'b'], and R as c("a", "b").
    is_literal = cell.str.contains(r"""^(?:\[\]|\[['"].*['"]\]|c\(".*"\))$""")
    items = cell.str.replace_all(r"""^(?:\[|c\()['"]?|['"]?[\])]$|['"], ?['"]""", ";")
    parts = pl.when(is_literal).then(items).otherwise(cell).str.extract_all(r"[^;|\n]+")
    table = pl.DataFrame({"cell": cells}).with_columns(name=parts).explode("name").drop_nulls()
    # A comma separates topics only if each also occurs alone: "Law, crime" is one topic.
    known = set(map(normalize_topic, table["name"]))
    lists = [
        text.split(",") if known.issuperset(map(normalize_topic, text.split(","))) else [text]
        for text in table["name"]
    ]
    table = table.with_columns(name=pl.Series(lists, dtype=pl.List(pl.String))).explode("name")
    keys = pl.Series(map(normalize_topic, table["name"]), dtype=pl.String)
    table = table.with_columns(pl.col("name").str.strip_chars(), key=keys)
    return table.filter(~pl.col("key").is_in(_MISSING_VALUES))


def _withhold_names(names: pl.Series, is_rare: pl.Series, identifiers: pl.Series) -> list[str]:
    """Replaces a name that is rare, that is an account's, or that holds a mention or a link."""
    is_withheld = is_rare | compute_keys(names).is_in(list(parse_identifiers(identifiers).keys))
    is_withheld |= names.str.contains(r"@\w|https?://|\d{7}")
    numbered = zip(names, is_withheld, is_withheld.cum_sum(), strict=True)
    return [f"(withheld name {number})" if hide else name for name, hide, number in numbered]


def _split_by_topic(members: pl.DataFrame, topic_count: int) -> list[np.ndarray]:
    """Returns the distinct values of `post` for each value of `topic`."""
    members = members.select("topic", "post").unique().sort("topic", "post")
    starts = np.searchsorted(members["topic"].to_numpy(), np.arange(1, topic_count))
    return np.split(members["post"].to_numpy(writable=True), starts)


def subsample_for_discovery(corpus: Corpus, seed: int) -> Corpus:
    """Drops random posts of the most active accounts, if the corpus is large."""
    accounts = corpus.posts["account_id"].rle_id().to_numpy()
    is_kept = subsample_per_account(accounts, _MAX_DISCOVERY_POSTS, seed)
    ledger = corpus.ledger.drop(DISCOVERY_SUBSAMPLE_REASON, int((~is_kept).sum()))
    return replace(corpus, posts=corpus.posts.filter(is_kept), ledger=ledger)


def discover_topics(corpus: Corpus, topic_count: int | None, seed: int) -> TopicAssignment:
    """Finds topics from the publishable terms. The groups play no part.

    Args:
        topic_count: If None, as many as the text supports, up to `MAX_DEFAULT_TOPIC_COUNT`. A
            topic to which no post is assigned is left out.
    """
    logger.info(f"Finding topics in {corpus.posts.height:,} posts.")
    text_only = replace(corpus, pictures=corpus.pictures.clear())
    options = DataOptions(posts_per_example=1, min_tokens=1, seed=seed)
    tables = _select_topic_terms(build_example_tables(text_only, {}, options))
    counts = (tables.count_ngrams().counts > 0).astype(np.float32)
    people = count_people_per_term(counts, tables.get_units()["person"].to_numpy())
    (columns,) = np.nonzero(people >= MIN_SPEAKERS_PER_TERM)
    counts, terms = counts[:, columns], tables.ngrams.get_names(tables.tokens.vocabulary)[columns]
    terms = terms.str.replace(" ", "")
    associations = topic_model.compute_associations(counts)
    term_count = np.count_nonzero(np.diff(associations.indptr))
    if (max_count := int(term_count) // _NAME_TERM_COUNT) < (topic_count or 2):
        raise InputError(
            f"Only {term_count} words are used by at least {MIN_SPEAKERS_PER_TERM} people and "
            f"occur together more often than by chance: too few to find {topic_count or 2} topics. "
            "Add posts, or give the topics with --dictionary or --topic_column."
        )
    max_count = min(max_count, MAX_DEFAULT_TOPIC_COUNT)
    topic_count = topic_count or topic_model.count_supported_topics(associations, max_count)
    loadings = topic_model.fit_topic_loadings(associations, topic_count, seed)
    post_topics = topic_model.assign_topics(counts, loadings)
    sizes = np.bincount(post_topics[post_topics >= 0], minlength=topic_count)
    first_posts = tables.examples["first_post"].to_numpy()
    names, post_indices, defining_terms = list[str](), [], []
    for topic in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]:
        (rows,) = np.nonzero(post_topics == topic)
        scores = loadings[topic] * np.sqrt(compute_document_frequency(counts[rows]))
        order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]
        defining_terms.append(tuple(terms[order[:_DEFINING_TERM_COUNT]]))
        name = ", ".join(defining_terms[-1][:_NAME_TERM_COUNT])
        names.append(f"{name} ({len(names) + 1})" if name in names else name)
        post_indices.append(first_posts[rows])
    return TopicAssignment("discovery", names, post_indices, defining_terms)


def _select_topic_terms(tables: ExampleTables) -> ExampleTables:
    """Keeps the commonest publishable words. In a script without spaces, pairs of characters."""
    vocabulary, (first, second) = tables.tokens.vocabulary, tables.ngrams.pairs.T
    is_character = vocabulary.str.contains(rf"^{UNSPACED}\p{{M}}*$").to_numpy()
    has_letter = vocabulary.str.contains(r"\p{L}.|.\p{L}").to_numpy()  # and is not an initial
    is_word = np.where(is_character[first], is_character[second], has_letter[first] & (second == 0))
    tables = tables.select_ngrams(is_word)
    is_publishable, _ = classify_ngrams(tables)
    return tables.select_ngrams(is_publishable & (is_publishable.cumsum() <= _MAX_DISCOVERY_TERMS))
