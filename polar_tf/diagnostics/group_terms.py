"""The terms that each of several groups uses more than the others together."""

from dataclasses import replace

import polars as pl

from polar_tf.corpus.groups import REST
from polar_tf.data.examples import ExampleTables
from polar_tf.diagnostics.term_counts import (
    DistinctiveTerms,
    count_speaker_terms,
    find_publishable_terms,
)
from polar_tf.results.base import Term
from polar_tf.statistics.counts import sum_by_speaker


def find_terms_against_rest(tables: ExampleTables) -> DistinctiveTerms:
    """Returns the terms of each group that has examples. Their pairs are (others, group)."""
    by_account = tables.accounts.with_columns(label=0, person=pl.int_range(pl.len()))
    counts, _, account_indices = count_speaker_terms(replace(tables, accounts=by_account))
    labels, people = tables.accounts[account_indices].select("label", "person").to_numpy().T
    terms: list[Term] = []
    for label in sorted(set(labels.tolist())):
        speakers = sum_by_speaker(counts, people, labels == label)
        view = replace(tables, groups=(REST, tables.groups[label]))
        significant, withheld_count = find_publishable_terms(view, *speakers)
        terms += [term for term in significant if term.z > 0]
    return DistinctiveTerms(tuple(terms), withheld_count)
