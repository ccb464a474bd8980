"""The wording of the metadata check: its confounds, their remedies, and what it could not test."""

import shlex
from collections.abc import Iterable, Iterator

from polar_tf.report.check_labels import CheckedResult, CheckWording, get_row_label
from polar_tf.report.formatting import format_list, format_percent, format_quantity
from polar_tf.results.base import AccuracyRow
from polar_tf.results.checks import Outcome
from polar_tf.results.samples import SampleResult

_COMBINED = "all_metadata"
_WITHIN_LANGUAGE = "within_language:"
_NO_OVERLAP_ACCURACY = 0.97  # above it, matching finds too few pairs
_DISCLOSED_DATED_SHARE = 0.95
_REMEDIES = {
    "activity": "Run with --min_posts and --max_posts set to one number and, if the posts have "
    "dates, with --match_on=period, to equalize activity.",
    "post_length": "Check that neither group's posts were shortened, and state the difference in "
    "length with the result.",
    "has_images": "Run with --model=ngram to leave pictures out, or collect them alike for both "
    "groups.",
}
# --max_posts keeps each account's latest posts, which would empty the earlier periods.
_SAMPLE_ACTIVITY_REMEDY = (
    "The samples hold equally many posts of each account, but prolific accounts may write "
    "differently: if the posts have dates, run with --match_on=period to equalize activity."
)


def describe_metadata(outcome: Outcome, result: CheckedResult) -> CheckWording:
    names = outcome.names
    model, *others = outcome.estimates
    rows = {row.name: row for row in others if not row.name.startswith(_WITHIN_LANGUAGE)}
    reference = f"the model's {format_percent(model.accuracy)}"

    def describe_rows(codes: Iterable[str]) -> str:
        return format_list([_describe_row(rows[code], result) for code in codes])

    confounds, differences = names.get("confounds", ()), names.get("differences", ())
    if confounds == (_COMBINED,):
        causes = tuple(code for code in differences if code != _COMBINED)
        confounds += causes
    else:
        causes = confounds = tuple(code for code in confounds if code != _COMBINED)
    alerts = list(_describe_collection_columns(outcome))
    if confounds:
        alerts.insert(0, f"From metadata alone, {describe_rows(confounds)}, against {reference}.")
    if alerts:
        alerts.insert(0, "The result may be confounded.")
    gaps = [_describe_gap(code, outcome, result) for code in names.get("unchecked", ())]

    tested = [f"“{get_row_label(code, result)}”" for code in rows if code != _COMBINED]
    tested += [f"“{get_row_label(code, result)}”" for code in names.get("constant", ())]
    verdicts = list(alerts)
    if suspects := [code for code in names.get("suspects", ()) if not alerts or code != _COMBINED]:
        verdicts.append(
            f"A confound cannot be ruled out: {describe_rows(suspects)}, against {reference}, but "
            "that is not significant after correcting for the number of variables."
        )
    if weaker := [code for code in differences if code not in (*confounds, _COMBINED)]:
        context = (
            f"less than half as far above chance as {reference}"
            if model.exceeds_chance()
            else "although the model finds no difference"
        )
        verdicts.append(f"The groups differ in their metadata: {describe_rows(weaker)}, {context}.")
    elif differences and not verdicts:
        verdicts.append(f"No variable alone differs significantly; {describe_rows(differences)}.")
    if "language" in differences:
        verdicts.append(_describe_language_shares(outcome, result))
    if tested and not verdicts:
        verdicts.append(f"The groups do not differ significantly in {format_list(tested)}.")

    remedies = [_describe_remedy(rows[code], outcome, result) for code in causes]
    if confounds and not causes:
        remedies = ["No single variable is responsible; try --match_on with several of them."]
    warning = [*alerts, *remedies, *(f"{gap} {remedy}" for gap, remedy in gaps)]
    finding = [*(gap for gap, _ in gaps), *verdicts, *describe_label_columns(outcome)]
    return CheckWording(" ".join(finding), _describe_method(outcome, result), " ".join(warning))


def describe_label_columns(outcome: Outcome) -> Iterator[str]:
    for name in outcome.names.get("label", ()):
        yield (
            f"“{name}” repeats the groups, so it was taken for the label and left out. If it "
            "records anything else, such as a source, that cannot be separated from the groups."
        )


def _describe_collection_columns(outcome: Outcome) -> Iterator[str]:
    for name in outcome.names.get("collection", ()):
        yield (
            f"“{name}” determines the group and appears to record how or when the accounts were "
            "collected. No matching can separate the two: collect both groups alike, or remove "
            "the column if it only repeats the label."
        )


def _describe_row(row: AccuracyRow, result: CheckedResult) -> str:
    accuracy = format_percent(row.accuracy)
    if row.name == _COMBINED:
        return f"the variables together give {accuracy}"
    return f"“{get_row_label(row.name, result)}” gives {accuracy}"


def _describe_remedy(row: AccuracyRow, outcome: Outcome, result: CheckedResult) -> str:
    if row.name == "language":
        return " ".join(_describe_language_remedy(outcome, result))
    if row.name == "activity" and isinstance(result, SampleResult):
        return _SAMPLE_ACTIVITY_REMEDY
    if row.name in _REMEDIES:
        return _REMEDIES[row.name]
    matched = tuple(result.provenance.options["match_on"])
    name = "period" if row.name == "dates" else row.name.removeprefix("covariate:")
    flag = shlex.quote(",".join([*matched, name]))
    if row.name == "dates":
        if name in matched:
            return "The dates differ even within the matched periods; see --match_period."
        if row.accuracy >= _NO_OVERLAP_ACCURACY:
            return (
                "The groups' dates barely overlap, so matching would keep few posts: collect both "
                "groups over the same period."
            )
        return f"Run with --match_on={flag} to compare posts from the same time."
    if name in matched:
        return f"“{name}” differs even within its matched fifths; match on a finer coding of it."
    if row.accuracy >= _NO_OVERLAP_ACCURACY:
        return (
            f"The groups barely overlap in “{name}”, so matching would keep few accounts: collect "
            "accounts that are alike in it, or remove the column if it defines the groups."
        )
    return f"Run with --match_on={flag} to compare accounts that are alike in “{name}”."


def _describe_language_shares(outcome: Outcome, result: CheckedResult) -> str:
    (language,) = outcome.names["distinctive_language"]
    shares = _describe_shares("language_share", outcome, result)
    return f"The language “{language}” makes up {shares}."


def _describe_language_remedy(outcome: Outcome, result: CheckedResult) -> Iterator[str]:
    yield _describe_language_shares(outcome, result)
    if "shared_language" not in outcome.names:
        yield "The groups share no language, so compare other accounts, or translate all posts."
        return
    (shared,) = outcome.names["shared_language"]
    if (row := outcome.estimates[-1]).name.startswith(_WITHIN_LANGUAGE):
        accuracy = format_percent(row.accuracy)
        yield f"On accounts that write only “{shared}”, the model gives {accuracy}."
    if "language_post_count" in outcome.values:
        yield (
            f"Remove the posts in languages other than “{shared}” from the input and run again; "
            "py3langid.classify(text), which is installed, returns a post's language."
        )
    else:
        yield f"Run with --languages={shared} to keep one language."


def _describe_gap(code: str, outcome: Outcome, result: CheckedResult) -> tuple[str, str]:
    """Returns the statement that a variable was not checked, and its consequence and remedy."""
    if code == "language":
        return (
            "Language could not be checked: most of a group's text is in no recognized language.",
            "If the groups write different languages, that alone could give this result; add a "
            "lang column to check it.",
        )
    shares = [outcome.values[f"dated_share_{label}"] for label in (0, 1)]
    cause = f"they are known for {_describe_shares('dated_share', outcome, result)}"
    if max(shares) == 0:
        cause = "no post has one"
    elif min(shares) >= 0.5:
        cause = "all posts have the same one"
    return (
        f"Dates could not be checked: {cause}.",
        "If the groups posted at different times, that alone could give this result; add each "
        "post's created_at to check it.",
    )


def _describe_shares(code: str, outcome: Outcome, result: CheckedResult) -> str:
    return format_list(
        [
            f"{outcome.values[f'{code}_{label}']:.0%} of the posts of {group}"
            for label, group in enumerate(result.groups)
        ]
    )


def _describe_method(outcome: Outcome, result: CheckedResult) -> str:
    values = outcome.values
    sentences = ["Ridge regression on the model's folds, from one kind of metadata at a time."]
    if result.unit != "super-tweet":
        sentences.append(
            "The model reads only pictures, so the posts' dates, activity, length and language "
            "were not tested."
        )
    elif {"language", _COMBINED} <= {row.name for row in outcome.estimates}:
        sentences.append("Language has its own sample, and is not in the row for all together.")
    if result.tokens_read:
        sentences.append(f"Only the first {result.tokens_read} tokens of a super-tweet count.")
    if post_count := int(values.get("language_post_count", 0)):
        sentences.append(
            "The lang column is missing or incomplete, so py3langid detected the languages of "
            f"{format_quantity(post_count, 'post')}."
        )
    dated_share = min(values.get(f"dated_share_{label}", 1) for label in (0, 1))
    if dated_share < _DISCLOSED_DATED_SHARE and "dates" not in outcome.names.get("unchecked", ()):
        sentences.append(f"Dates are known for {_describe_shares('dated_share', outcome, result)}.")
    if columns := [f"“{name}”" for name in outcome.names.get("label", ())]:
        sentences.append(f"Recognized as the label and left out: {format_list(columns)}.")
    sentences.append(
        "Constant variables are omitted. A confound that is not in the data cannot be found."
    )
    return " ".join(sentences)
