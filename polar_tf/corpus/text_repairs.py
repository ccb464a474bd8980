"""Repairs the artifacts that one post cannot prove, because its author might have typed them.

`readers.text` repairs the others. An export's artifact recurs in an account's posts and in many
accounts, and the character that it stands for never occurs beside it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import polars as pl

from polar_tf.config.inputs import InputOptions
from polar_tf.corpus.absence import sample_posts
from polar_tf.corpus.corpus import Corpus
from polar_tf.readers.text import decode_text, parse_literal

_MIN_ACCOUNT_COUNT = 3
_MIN_ACCOUNT_SHARE = 0.2
_MIN_POST_COUNT = 5  # for an account to be repaired on its own evidence


@dataclass(frozen=True)
class _Artifact:
    """An encoding of text.

    Attributes:
        pattern: Matches an encoded post.
        plain_pattern: Matches a post that cannot have been encoded, if any pattern does.
        min_rate: The share of an account's posts that must match `pattern`.
    """

    code: str
    pattern: str
    plain_pattern: str | None
    decode: Callable[[pl.Series], pl.Series]
    min_rate: float = 0.02


def _build_replacer(replacements: dict[str, str]) -> Callable[[pl.Series], pl.Series]:
    return lambda text: text.str.replace_many(replacements)


_ARTIFACTS = (
    # From a source whose markup the readers trusted, such as a table that `ingest` wrote.
    _Artifact(
        "encoded_text",
        r"""^b['"].*['"]$|</(?:p|div)>$|&(?:#x?[0-9a-fA-F]+|quot|apos|amp);|\\u[0-9a-f]{4}|<U\+""",
        None,
        lambda text: decode_text(text, "unknown")[0].fill_null(text),
        min_rate=0.05,
    ),
    _Artifact(
        "string_literals",
        r"""^(?:".*"|'.*')$""",
        None,
        lambda text: pl.Series(map(parse_literal, text), dtype=pl.String),
        min_rate=0.15,
    ),
    _Artifact("html_tags", "<br ?/?>", r"\n", lambda x: x.str.replace_all("<br ?/?>", "\n")),
    _Artifact(
        "backslash_escapes",
        r"\\[nr]",
        r"\n",
        _build_replacer({r"\n": "\n", r"\r": "\r", r"\t": "\t", r"\\": "\\"}),
    ),
    _Artifact(
        "backslash_escapes", r"\\'", r"(?:^|[^\\])'", _build_replacer({r"\'": "'", r"\"": '"'})
    ),
    _Artifact("backslash_escapes", r'\\"', r'(?:^|[^\\])"', _build_replacer({r"\"": '"'})),
    _Artifact("backslash_escapes", r"\\/", r"(?:^|[^\\])/", _build_replacer({r"\/": "/"})),
)


def repair_text(corpus: Corpus, options: InputOptions) -> Corpus:
    """Decodes the posts of the accounts that show an artifact systematically."""
    if not options.repair_text or corpus.posts.is_empty():
        return corpus
    sample, text = sample_posts(corpus), corpus.posts["text"]
    changed_indices: dict[str, set[int]] = {}
    for artifact in _ARTIFACTS:
        # Where the readers decoded many posts, these are the rest, however few.
        if corpus.repairs.get(artifact.code, 0) > artifact.min_rate * len(text):
            artifact = replace(artifact, min_rate=0)
        if _find_affected_accounts(sample, artifact).is_empty():
            continue
        posts = corpus.posts.select("account_id", text).join(
            corpus.accounts.select("account_id", "group"), on="account_id", maintain_order="left"
        )
        accounts = _find_affected_accounts(posts.rename({"account_id": "account"}), artifact)
        is_affected = posts["account_id"].is_in(accounts.implode())
        indices = (is_affected & text.str.contains(artifact.pattern)).arg_true()
        decoded = artifact.decode(rows := text.gather(indices))
        text = text.clone().scatter(indices, decoded)
        changed_indices.setdefault(artifact.code, set()).update(indices.filter(decoded != rows))
    corpus = replace(corpus, posts=corpus.posts.with_columns(text))
    return corpus.add_repairs({code: len(x) for code, x in changed_indices.items()})


def _find_affected_accounts(posts: pl.DataFrame, artifact: _Artifact) -> pl.Series:
    """Returns the values of `account` to repair. `posts` also has `group` and `text`."""
    is_encoded = posts["text"].str.contains(artifact.pattern)
    if not is_encoded.any():
        return posts["account"].clear()
    plain = artifact.plain_pattern
    accounts = (
        posts.with_columns(
            is_encoded=is_encoded, is_plain=pl.col("text").str.contains(plain) if plain else False
        )
        .group_by("group", "account")
        .agg(pl.any("is_plain"), count=pl.sum("is_encoded"), rate=pl.mean("is_encoded"))
    )
    is_possible = (pl.col("count") > 0) & ~pl.col("is_plain")
    is_probable = is_possible & (pl.col("rate") >= artifact.min_rate)
    is_group_affected = (
        (is_probable.sum() >= _MIN_ACCOUNT_COUNT)
        & (is_probable.mean() >= _MIN_ACCOUNT_SHARE)
        & (is_possible.sum() >= 0.8 * (pl.col("count") > 0).sum())
    ).over("group")
    is_certain = is_probable & (pl.col("count") >= _MIN_POST_COUNT) & (plain is not None)
    return accounts.filter((is_possible & is_group_affected) | is_certain)["account"]
