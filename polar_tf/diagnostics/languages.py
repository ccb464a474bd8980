"""The languages of a sample of posts, from the `lang` column or by detection."""

from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Self

import numpy as np
import polars as pl
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from polar_tf.diagnostics.context import DiagnosticContext
from polar_tf.diagnostics.text_sample import TextSample

_MAX_TAGGED_POSTS = 120_000
_MAX_DETECTED_POSTS = 6_000
_MAX_LANGUAGES = 10
_MIN_TAGGED_SHARE = 0.8  # of each group's posts; otherwise both groups are detected alike
_MIN_CONFIDENCE = 0.5
_MIN_PASSAGE_TOKENS = 16
_MAX_PASSAGE_CHARACTERS = 160
_MONOLINGUAL_SHARE = 0.9
# "Undetermined", "no linguistic content", and Twitter's codes for posts of only tags or media.
_NO_LANGUAGE = r"^(und|zxx|art|q[a-t][a-z])$"


@dataclass(frozen=True)
class PostLanguages:
    """The language of each post of `sample`: a primary subtag such as "en", or null if unknown."""

    sample: TextSample
    codes: pl.Series
    is_detected: bool

    @classmethod
    def from_context(cls, context: DiagnosticContext) -> Self:
        sample = TextSample.from_context(context, _MAX_TAGGED_POSTS)
        tags = context.tables.posts["lang"].gather(sample.post_indices).cast(pl.String)
        tagged = cls(sample, _normalize_tags(tags), is_detected=False)
        if tagged.known_share >= _MIN_TAGGED_SHARE:
            return tagged
        sample = TextSample.from_context(context, _MAX_DETECTED_POSTS)
        return cls(sample, _normalize_tags(_detect_languages(sample)), is_detected=True)

    @property
    def known_share(self) -> float:
        """The share of examples with any known language, in the group where it is lower."""
        return float((self.sample.examples_by_group @ (self._known_counts > 0)).min())

    @cached_property
    def names(self) -> list[str]:
        """The most frequent languages, in descending order."""
        counts = self.codes.drop_nulls().rename("code").value_counts()
        return counts.sort("count", "code", descending=True)["code"][:_MAX_LANGUAGES].to_list()

    @cached_property
    def shares(self) -> np.ndarray:
        """Each language's share of an example's known posts, shape [examples, `names`]."""
        counts = [self._count_posts(self.codes.eq_missing(name)) for name in self.names]
        return np.column_stack(counts) / np.maximum(self._known_counts, 1)[:, None]

    @property
    def group_shares(self) -> np.ndarray:
        """The mean of `shares` over the examples with a known language, shape [2, `names`]."""
        weights = self.sample.examples_by_group
        return weights @ self.shares / (weights @ (self._known_counts > 0))[:, None]

    def find_monolingual_accounts(self, name: str) -> np.ndarray:
        """Returns the indices of the accounts whose known posts are nearly all in one language."""
        accounts = self.sample.examples.account_indices
        counts = np.bincount(accounts, self._count_posts(self.codes.eq_missing(name)))
        return np.flatnonzero(
            counts > _MONOLINGUAL_SHARE * np.bincount(accounts, self._known_counts)
        )

    @cached_property
    def _known_counts(self) -> np.ndarray:
        return self._count_posts(self.codes.is_not_null())

    def _count_posts(self, post_mask: pl.Series) -> np.ndarray:
        return np.bincount(self.sample.post_examples, post_mask.to_numpy())


def _normalize_tags(tags: pl.Series) -> pl.Series:
    codes = tags.str.to_lowercase().str.extract(r"^\s*([a-z]{2,20})")
    return codes.set(codes.str.contains(_NO_LANGUAGE).fill_null(False), None)


def _detect_languages(sample: TextSample) -> pl.Series:
    """Detects each post's language. Consecutive short posts of an example are read together."""
    posts = pl.DataFrame(
        {
            "example": sample.post_examples,
            "length": sample.tokens.lengths,
            "text": sample.tokens.decode_posts(np.arange(len(sample.post_indices))),
        }
    )
    start = (pl.col("length").cum_sum() - pl.col("length")).over("example")
    posts = posts.with_columns(passage=start // _MIN_PASSAGE_TOKENS)
    words = pl.col("text").str.replace_all(r"[@#<]\S+|[^\p{L}\p{M}' ]", "")
    passages = posts.group_by("example", "passage", maintain_order=True).agg(words.str.join(" "))
    # The tokenizer puts spaces between the characters of unspaced scripts.
    unspaced = r"([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]) "
    texts = passages["text"].str.replace_all(" +", " ").str.replace_all(unspaced, "$1")
    codes = list(map(_detect_language, texts.str.head(_MAX_PASSAGE_CHARACTERS)))
    passages = passages.with_columns(code=pl.Series(codes, dtype=pl.String))
    return posts.join(passages, on=["example", "passage"], how="left", maintain_order="left")[
        "code"
    ]


# A group's passages recur in each of its pairs.
@lru_cache(maxsize=10 * _MAX_DETECTED_POSTS)
def _detect_language(text: str) -> str:
    return _load_detector().classify(text)[0]


@cache
def _load_detector() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(
        MODEL_FILE, norm_probs=True, min_confidence=_MIN_CONFIDENCE
    )
