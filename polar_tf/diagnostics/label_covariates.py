"""Recognizes covariates that repeat the groups.

The data cannot distinguish a copy of the label from a perfect confound, so the header and the
values decide between them.
"""

import re
from collections.abc import Sequence
from enum import StrEnum

import numpy as np
import polars as pl

from polar_tf.corpus.groups import REST

_MIN_AGREEMENT = 0.97
_MIN_AGREEMENT_IF_NAMED = 0.9  # some members change their party
_MIN_PRESENT_SHARE = 0.5
_MIN_ACCOUNTS_PER_LEVEL = 5  # on average; a column of distinct values determines any label
_LABEL_HEADER = re.compile(
    r"part(y|ies|ei|ij?|ido|ito|ia)(?![a-z])|fra[ck]ti|faction|caucus|coalition|affiliation|"
    r"label|stance|leaning|ideolog|(?<![a-z])(bloc[k]?|camp|side|wing)(?![a-z])|партия|政党",
    re.IGNORECASE,
)
_COLLECTION_WORD = re.compile(
    r"sourc|collect|scrap|crawl|export|download|retriev|fetch|harvest|batch|platform|data_?set|"
    r"corpus|archive|vendor|provider|method|version|sampl|period|tweepy|twarc|twint|apify|"
    r"crowdtangle|zeeschuimer|quelle|erheb|werkzeug|fuente|fonte|outil|källa|datum|fecha|"
    r"(?<![a-z])(api|tool|app|client|wave|origin|file|date|time|year|month|jahr)s?(?![a-z])",
    re.IGNORECASE,
)
_DATE = r"^(19|20)\d\d(\.0$|$|[-/.]?\d\d|[-\s]?[qQ]\d)|^\d\d?[-/.]\d\d?[-/.]\d\d"


class CovariateRole(StrEnum):
    LABEL = "label"
    COLLECTION = "collection"  # repeats the groups, and describes how or when they were collected
    ORDINARY = "ordinary"


def classify_covariate(
    column: pl.Series, labels: np.ndarray, groups: Sequence[str]
) -> CovariateRole:
    """Returns the role of a covariate. `column` and `labels` have shape [accounts]."""
    values = column.cast(pl.String).str.strip_chars().str.to_lowercase().rename("value")
    table = pl.DataFrame([values, pl.Series("label", labels)])
    # A missing value is either a gap or, as in a column of 1 and null, one group's code.
    present = table.drop_nulls()
    present_shares = np.bincount(present["label"], minlength=2) / np.bincount(labels)
    if present_shares.min() >= _MIN_PRESENT_SHARE:
        table = present
    counts = table.group_by("value").agg((pl.col("label") == x).sum().alias(str(x)) for x in (0, 1))
    shares = counts.drop("value").to_numpy() / np.bincount(table["label"])
    if counts.height * _MIN_ACCOUNTS_PER_LEVEL > table.height:
        return CovariateRole.ORDINARY
    agreement = shares.max(axis=1).sum() / 2
    main_values = counts["value"].gather(shares.argmax(axis=0)).fill_null("")
    spells_groups = all(
        group == REST or value == group.lower() or value in group.lower().split("+")
        for value, group in zip(main_values, groups, strict=True)
    )
    header = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", column.name)
    describes_collection = main_values.str.contains(_DATE).any() or _COLLECTION_WORD.search(
        " ".join([header, *main_values])
    )
    if spells_groups or (_LABEL_HEADER.search(header) and not describes_collection):
        is_label = agreement >= _MIN_AGREEMENT_IF_NAMED
    elif describes_collection and agreement >= _MIN_AGREEMENT:
        return CovariateRole.COLLECTION
    else:
        # Under any other header, only one value for each group is a recoding of the label.
        is_label = min(agreement, shares.max(axis=0).mean()) >= _MIN_AGREEMENT
    return CovariateRole.LABEL if is_label else CovariateRole.ORDINARY
