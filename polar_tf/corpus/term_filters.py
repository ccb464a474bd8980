"""Applies `--ignore_terms` and `--keywords` to a corpus."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from polar_tf.config.data import DataOptions
from polar_tf.corpus.corpus import Corpus
from polar_tf.corpus.term_matching import TermMatcher
from polar_tf.corpus.text_losses import TEXT, list_accent_variants
from polar_tf.errors import InputError
from polar_tf.progress import logger
from polar_tf.readers.term_lists import read_terms

_MAX_LOGGED_TERMS = 10


def remove_ignored_terms(corpus: Corpus, options: DataOptions) -> Corpus:
    """Removes the terms of `--ignore_terms`, and drops the posts that held nothing else."""
    if not options.ignore_terms:
        return corpus
    text, term_count = remove_listed_terms(corpus.posts["text"], corpus, options)
    changed_count = int((text != corpus.posts["text"]).sum())
    logger.info(f"--ignore_terms ({term_count:,} listed) changed {changed_count:,} posts.")
    code = (
        "ignored_unaccented_terms" if _has_lost_accents(corpus) else f"ignored_terms_{term_count}"
    )
    edited = replace(corpus, posts=corpus.posts.with_columns(text))
    edited = _filter_posts(edited, text != "", "only_ignored_terms")
    for group in _list_emptied_groups(corpus, edited):
        raise InputError(
            f"--ignore_terms: {options.ignore_terms} removes all the text of the group {group!r}. "
            "List fewer terms."
        )
    return edited.add_repairs({code: changed_count})


def remove_listed_terms(
    texts: pl.Series, corpus: Corpus, options: DataOptions
) -> tuple[pl.Series, int]:
    """Returns `texts` without the terms of `--ignore_terms`, and the number of those terms."""
    if not options.ignore_terms:
        return texts, 0
    terms = read_terms(options.ignore_terms, "ignore_terms", options.encoding)
    matcher = TermMatcher(_list_spellings(corpus, terms), f"--ignore_terms: {options.ignore_terms}")
    return matcher.remove_terms(texts), len(terms)


def remove_unaccented_terms(corpus: Corpus, options: DataOptions) -> Corpus:
    """Removes the ignored terms again if a group had lost its accents, and so had kept them."""
    return remove_ignored_terms(corpus, options) if _has_lost_accents(corpus) else corpus


def select_keyword_posts(corpus: Corpus, options: DataOptions) -> Corpus:
    """Keeps the posts that match `--keywords`, with their images and their accounts."""
    if not options.keywords:
        return corpus
    is_match = np.zeros(corpus.posts.height, bool)
    is_match[match_terms(corpus, options.keywords, "--keywords")["post"].to_numpy()] = True
    selected = _filter_posts(corpus, pl.Series(is_match), "no_keyword")
    for group in _list_emptied_groups(corpus, selected) if corpus.posts.height else corpus.groups:
        hint = " The terms of --ignore_terms are removed first." if options.ignore_terms else ""
        raise InputError(
            f"No post of the group {group!r} matches --keywords={','.join(options.keywords)}. A "
            f"keyword matches whole words, so add * for other endings, as in tax*.{hint}"
        )
    posts = selected.posts
    logger.info(f"{posts.height:,} of {corpus.posts.height:,} posts match --keywords.")
    return replace(
        selected,
        accounts=corpus.accounts.join(posts, on="account_id", how="semi", maintain_order="left"),
        pictures=corpus.pictures.join(
            posts, on=["account_id", "post_id"], how="semi", maintain_order="left"
        ),
    )


def match_terms(corpus: Corpus, terms: Sequence[str], source: str) -> pl.DataFrame:
    """Returns the pairs of a `post` and a `term` in it, and logs the terms that are in none."""
    matches = TermMatcher(_list_spellings(corpus, terms), source).find_terms(corpus.posts["text"])
    matches = matches.with_columns(pl.col("term") % len(terms))
    matched = set(matches["term"].unique())
    if unmatched := [term for index, term in enumerate(terms) if index not in matched]:
        examples = ", ".join(map(repr, unmatched[:_MAX_LOGGED_TERMS]))
        logger.info(f"{source}: {len(unmatched):,} of the terms match no post, such as {examples}.")
    return matches


def _has_lost_accents(corpus: Corpus) -> bool:
    return not corpus.repairs.keys().isdisjoint({"lost_accents", "lost_non_ascii"})


def _list_spellings(corpus: Corpus, terms: Sequence[str]) -> list[str]:
    """Returns `terms`, then `terms` again in each form that harmonization may have given them."""
    if not _has_lost_accents(corpus):
        return list(terms)
    variants = list_accent_variants()
    if "lost_non_ascii" in corpus.repairs:
        variants.append(TEXT.str.replace_all(r"[^\x00-\x7f]", ""))
    # A term in another script would be left empty, or as a wildcard that matches everything.
    variants = [pl.when(x.str.contains("[A-Za-z]{2}")).then(x).otherwise(TEXT) for x in variants]
    table = pl.DataFrame({"text": terms})
    return [*terms, *(term for x in variants for term in table.select(x).to_series())]


def _filter_posts(corpus: Corpus, is_kept: pl.Series, reason: str) -> Corpus:
    ledger = corpus.ledger.drop(reason, int((~is_kept).sum()))
    return replace(corpus, posts=corpus.posts.filter(is_kept), ledger=ledger)


def _list_emptied_groups(before: Corpus, after: Corpus) -> list[str]:
    """Returns the groups that have posts in `before` and none in `after`, unless two remain.

    A study of more groups lists them as missing.
    """
    had_posts, has_posts = (
        set(x.accounts.join(x.posts, on="account_id", how="semi")["group"]) for x in (before, after)
    )
    emptied = [group for group in before.groups if group in had_posts - has_posts]
    return emptied if len(has_posts) < 2 else []
