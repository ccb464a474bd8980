"""The warnings and the table of the checks for confounds in each stratum of a study."""

from collections.abc import Iterator, Mapping

from msgspec import structs

from polar_tf.report.form_check import describe_form
from polar_tf.report.formatting import format_list
from polar_tf.report.headline import DEGENERATE_PREDICTED_SHARE
from polar_tf.report.metadata_check import describe_metadata
from polar_tf.report.tables import Column, Table
from polar_tf.results.checks import Outcome, Status
from polar_tf.results.samples import SampleEstimate, SampleResult

CONFOUND_METHOD = (
    "On the sampled posts of each, we tested whether metadata alone (dates, activity, length, "
    "language and covariates) or one feature of form predicts the group, Bonferroni-corrected for "
    "the number of variables and of samples tested."
)
_DESCRIBERS = {"metadata": describe_metadata, "form": describe_form}
_MAX_LENGTH_RATIO = 1.25  # between the strata with the longest and the shortest super-tweets
_MAX_LISTED_NAMES = 6


def describe_sample_warnings(estimates: Mapping[str, SampleEstimate]) -> Iterator[str]:
    """Yields what could make the accuracies of `estimates`, by name, differ without cause."""
    lengths = {name: x.tokens_per_example for name, x in estimates.items() if x.tokens_per_example}
    shortest, longest = (select(lengths, key=lengths.__getitem__) for select in (min, max))
    if lengths[longest] >= _MAX_LENGTH_RATIO * lengths[shortest]:
        yield (
            f"Posts differ in length: a super-tweet has {lengths[shortest]:,.0f} tokens in "
            f"“{shortest}” and {lengths[longest]:,.0f} in “{longest}”. More text is easier to "
            "classify, so accuracy can differ for that reason alone."
        )
    degenerate_names = [
        name
        for name, estimate in estimates.items()
        if max(estimate.predicted_share.values(), default=0) >= DEGENERATE_PREDICTED_SHARE
    ]
    if degenerate_names:
        yield (
            f"For {_format_names(degenerate_names)} the model nearly always predicted the same "
            "group. It may have failed to learn, so a low accuracy there does not show that the "
            "groups are alike."
        )


def describe_confound_warnings(
    result: SampleResult, estimates: Mapping[str, SampleEstimate]
) -> Iterator[str]:
    """Yields one warning for each distinct cause, with the names of the estimates that have it."""
    names_by_cause: dict[tuple[str, object], list[str]] = {}
    for name, estimate in estimates.items():
        for check, outcome in estimate.confound_checks.items():
            if outcome.status == Status.WARNING:
                names_by_cause.setdefault((check, _get_cause(outcome)), []).append(name)
    for (check, _), names in names_by_cause.items():
        estimate = estimates[names[0]]
        pair_result = structs.replace(result, groups=tuple(estimate.available))
        warning = _DESCRIBERS[check](estimate.confound_checks[check], pair_result).warning
        others = f" The same holds for {_format_names(names[1:])}." if names[1:] else ""
        yield f"Sample “{names[0]}”: {warning}{others}"


def build_confound_tables(
    result: SampleResult, estimates: Mapping[str, SampleEstimate], name_title: str
) -> list[Table]:
    """Returns the table `checks`, or nothing if no estimate was checked."""
    rows = []
    for name, estimate in estimates.items():
        pair_result = structs.replace(result, groups=tuple(estimate.available))
        for check, outcome in estimate.confound_checks.items():
            finding = "There was too little to test."
            if outcome.status != Status.SKIPPED:
                finding = _DESCRIBERS[check](outcome, pair_result).finding
            rows.append((name, check.title(), outcome.status.value, finding))
    columns = list(map(Column, (name_title, "Check", "Status", "Finding")))
    return [Table("checks", "Checks for confounds", columns, rows)] if rows else []


def _get_cause(outcome: Outcome) -> object:
    variables = {x for code in ("confounds", "collection") for x in outcome.names.get(code, ())}
    return (
        frozenset(variables - {"all_metadata"}),
        tuple(outcome.names.get("unchecked", ())),
        tuple((feature.kind, feature.text) for feature in outcome.features[:1]),
    )


def _format_names(names: list[str]) -> str:
    names = [f"“{name}”" for name in names]
    if len(names) <= _MAX_LISTED_NAMES:
        return format_list(names)
    return format_list(
        [*names[: _MAX_LISTED_NAMES - 1], f"{len(names) - _MAX_LISTED_NAMES + 1} more"]
    )
