"""The list of diagnostics. A new one is a module with a check function, and a line here."""

from collections.abc import Callable
from dataclasses import dataclass

from polar_tf.diagnostics import (
    baseline,
    form,
    metadata,
    partisanship,
    pictures,
    posts_per_example,
    slogans,
    split_by_row,
    terms,
)
from polar_tf.diagnostics.context import DiagnosticContext
from polar_tf.progress import track_progress
from polar_tf.results.checks import Outcome, Status


@dataclass(frozen=True)
class Diagnostic:
    """A check of a measurement.

    Attributes:
        name: Its snake_case name in result.json, and the file stem of its table.
        check: Computes its outcome.
        requires_text: Whether it is skipped if a group has too few accounts with a super-tweet.
    """

    name: str
    check: Callable[[DiagnosticContext], Outcome]
    requires_text: bool = True


# In the order of the report.
DIAGNOSTICS = [
    Diagnostic("terms", terms.check_terms),
    Diagnostic("metadata", metadata.check_metadata, requires_text=False),
    Diagnostic("form", form.check_form),
    Diagnostic("baseline", baseline.check_baseline),
    Diagnostic("slogans", slogans.check_slogans),
    Diagnostic("posts_per_example", posts_per_example.check_posts_per_example),
    Diagnostic("split_by_row", split_by_row.check_split_by_row),
    Diagnostic("pictures", pictures.check_pictures),
    Diagnostic("partisanship", partisanship.check_partisanship),
]


def run_diagnostics(context: DiagnosticContext) -> dict[str, Outcome]:
    """Returns the outcome of every diagnostic, by name."""
    has_text = context.has_enough_accounts(context.tables)
    reason = "too_few_accounts" if context.tables.ledger.read else "no_posts"
    return {
        diagnostic.name: diagnostic.check(context)
        if has_text or not diagnostic.requires_text
        else Outcome(Status.SKIPPED, reason)
        for diagnostic in track_progress(DIAGNOSTICS, "Checking", unit="checks")
    }
