"""Term counts by speaker, and the distinctive terms that may be published."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from polar_tf.data.examples import ExampleTables
from polar_tf.data.ngrams import NGrams
from polar_tf.data.publishable import classify_ngrams
from polar_tf.results.base import Term, TermTable
from polar_tf.statistics.counts import SpeakerCounts, count_people_per_term, sum_by_speaker
from polar_tf.statistics.terms import (
    MIN_SPEAKERS_PER_TERM,
    TermContrasts,
    contrast_terms,
    rank_significant_terms,
)

MAX_LISTED_TERMS = 20  # of each group


class DistinctiveTerms(NamedTuple):
    """The terms, and the number of common terms that were withheld as identifying."""

    terms: tuple[Term, ...]
    withheld_count: int


@dataclass(frozen=True, eq=False)
class TermComparison:
    """The groups' use of every term that may be published.

    Attributes:
        names: The text of each term of `contrasts`.
        contrasts: None if no term could be tested.
        withheld_count: The number of common terms that were withheld as identifying.
    """

    groups: tuple[str, ...]
    names: pl.Series
    contrasts: TermContrasts | None
    withheld_count: int

    def list_terms(self, max_count: int = MAX_LISTED_TERMS) -> tuple[Term, ...]:
        """Returns up to `max_count` significant terms of each group in turn, by descending |z|."""
        if (contrasts := self.contrasts) is None:
            return ()
        return tuple(
            Term(
                text=self.names[i],
                group=self.groups[label],
                log_odds=float(contrasts.log_odds[i]),
                z=float(contrasts.z[i]),
                q_value=float(contrasts.q_values[i]),
                share=tuple(contrasts.shares[:, i].tolist()),
                accounts=tuple(contrasts.speaker_counts[:, i].tolist()),
                interval=tuple(contrasts.intervals[:, i].tolist()),
            )
            for label in (0, 1)
            for i in rank_significant_terms(contrasts.z, contrasts.q_values, label)[
                :max_count
            ].tolist()
        )

    def build_table(self) -> TermTable | None:
        """Returns all tested terms, significant or not."""
        if (contrasts := self.contrasts) is None:
            return None
        columns = {
            "term": self.names,
            "log_odds": contrasts.log_odds,
            "conf_low": contrasts.intervals[0],
            "conf_high": contrasts.intervals[1],
            "z": contrasts.z,
            "q_value": contrasts.q_values,
            **{f"per_million_{label}": 1e6 * x for label, x in enumerate(contrasts.shares)},
            **{f"people_{label}": x for label, x in enumerate(contrasts.speaker_counts)},
        }
        return TermTable.from_frame(pl.DataFrame(columns).sort(-pl.col("z").abs(), "term"))


def count_speaker_terms(tables: ExampleTables) -> SpeakerCounts:
    """Returns the n-gram counts of a view's speakers."""
    counts = tables.count_ngrams().counts
    # An example's counts saturate, which would understate the common words of verbose accounts.
    if counts.data.max(initial=0) == np.iinfo(counts.dtype).max:
        tables = tables.regroup_posts(1)
        counts = tables.count_ngrams().counts
    units = tables.get_units()
    return sum_by_speaker(counts, units["person"].to_numpy(), units["label"].to_numpy())


def compare_terms(
    tables: ExampleTables, counts: sparse.csr_array, labels: np.ndarray, person_indices: np.ndarray
) -> TermComparison:
    """Tests the publishable terms in the output of `count_speaker_terms`."""
    is_publishable, is_withheld = classify_ngrams(tables)
    # A person in both groups is two speakers, but counts once towards the minimum.
    is_common = count_people_per_term(counts, person_indices) >= MIN_SPEAKERS_PER_TERM
    contrasts = contrast_terms(counts, labels, is_publishable & is_common)
    tested = NGrams(tables.ngrams.pairs[contrasts.column_indices if contrasts else []])
    names = tested.get_names(tables.tokens.vocabulary)
    return TermComparison(tables.groups, names, contrasts, int((is_withheld & is_common).sum()))


def find_publishable_terms(
    tables: ExampleTables, counts: sparse.csr_array, labels: np.ndarray, person_indices: np.ndarray
) -> DistinctiveTerms:
    """Finds the most distinctive terms in the output of `count_speaker_terms`."""
    comparison = compare_terms(tables, counts, labels, person_indices)
    return DistinctiveTerms(comparison.list_terms(), comparison.withheld_count)
