"""The outcomes of the diagnostics, and their wording as it was published."""

from collections.abc import Mapping
from enum import StrEnum

from msgspec import Struct

from polar_tf.results.base import AccuracyRow, Term, TermTable
from polar_tf.statistics.partisanship import Partisanship


class Status(StrEnum):
    PASSED = "passed"
    WARNING = "warning"
    SKIPPED = "skipped"


class FormFeature(Struct, frozen=True):
    """A binary feature of a post's form.

    Attributes:
        kind: "symbols", "word", "class" (of tokens) or "length".
        text: The symbols; the word, or "" if it is withheld; the code of the class; or the number
            of characters that the post exceeds.
        position: "anywhere", or the "first" or "last" token.
        shares: The share of each group's posts that have it.
    """

    kind: str
    text: str
    position: str = "anywhere"
    shares: tuple[float, float] = (0.0, 0.0)


class Outcome(Struct, frozen=True):
    """What a diagnostic found, as codes and numbers.

    Attributes:
        reason: A snake_case code for the verdict, or for why the diagnostic was skipped.
        estimates: Accuracies, named by code. A `difference` is from the first one.
        values: Any further numbers, by code.
        names: Lists of variables, columns or languages, by code.
        features: The features of form that the last rows of `estimates` belong to.
    """

    status: Status
    reason: str | None = None
    estimates: tuple[AccuracyRow, ...] = ()
    values: Mapping[str, int | float] = {}
    names: Mapping[str, tuple[str, ...]] = {}
    features: tuple[FormFeature, ...] = ()


class Check(Struct, frozen=True):
    """A diagnostic as the report shows it.

    Attributes:
        name: A stable identifier, which also names the check's table.
        question: The heading.
        finding: One sentence: the verdict, or why the check was skipped.
        rows: The outcome's estimates under their display names.
        warning: Text for the top of the report, if the finding undermines the headline.
        outcome: None in files of release 0.1.0.
    """

    name: str
    question: str
    finding: str
    rows: tuple[AccuracyRow, ...] = ()
    method: str = ""
    warning: str | None = None
    outcome: Outcome | None = None


class Checks(Struct, frozen=True):
    """The diagnostics of a measurement.

    Attributes:
        partisanship_estimate: `partisanship` with its interval. None in files of release 0.1.0.
        terms: None if there was too little text to test any.
        withheld_term_count: The number of common terms that were not tested because they could
            identify an account. None if unknown.
        all_terms: None if no term was tested, and in files of release 0.1.0.
    """

    answers: tuple[Check, ...] = ()
    partisanship: float | None = None
    partisanship_estimate: Partisanship | None = None
    terms: tuple[Term, ...] | None = None
    withheld_term_count: int | None = None
    all_terms: TermTable | None = None
