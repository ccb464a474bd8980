"""The wording of the diagnostics' outcomes. A diagnostic with no entry gets a generic wording."""

from collections.abc import Callable, Iterator, Mapping

from msgspec import structs

from polar_tf.report import headline
from polar_tf.report.check_labels import CheckWording, get_row_label
from polar_tf.report.form_check import describe_form
from polar_tf.report.formatting import (
    format_code,
    format_count,
    format_list,
    format_percent,
    format_points,
    format_quantity,
)
from polar_tf.report.language import get_top_terms
from polar_tf.report.metadata_check import describe_label_columns, describe_metadata
from polar_tf.report.partisanship import PARTISANSHIP_METHOD, format_partisanship
from polar_tf.results.checks import Check, Outcome, Status
from polar_tf.results.measurement import Measurement

BREAKDOWN_PREFIX = "by_"
WITHHELD_TERMS_NOTE = "Withheld because they could identify an account"

_SKIP_REASONS = {
    "too_few_accounts": "a group has too few accounts with a super-tweet",
    "too_few_accounts_with_images": "a group has too few accounts with both text and pictures",
    "no_posts": "there are no posts",
    "no_images": "there are no posted pictures",
    "no_image_features": "this model does not compute the picture features of super-tweets; the "
    "default model does",
    "no_metadata": "the accounts differ in no metadata that the model could see",
    "model_reads_no_text": "the model reads no text",
    "no_common_form": "no feature of form is common enough to test",
    "no_shared_terms": "too few accounts share any term",
    "model_is_baseline": "the model is itself the baseline",
    "one_example_per_account": "each account has only one super-tweet",
}
# Skipping for one of these reasons leaves a doubt about the headline, so it is a warning.
_SKIP_WARNINGS = {
    "too_few_accounts": "The text could not be checked for artifacts of form, copied posts or a "
    "better baseline, because a group has too few accounts with a super-tweet. Add accounts, or "
    "lower --posts_per_example.",
    "too_few_accounts_with_images": "The contribution of pictures could not be checked, because a "
    "group has too few accounts with both text and pictures. Run with --model=ngram to measure the "
    "text alone.",
    "no_metadata": "No confound could be checked, because the accounts differ in no metadata that "
    "the model could see. Add covariates, such as gender or age, to the accounts table.",
}


def add_findings(
    result: Measurement, outcomes: Mapping[str, Outcome], breakdowns: Mapping[str, Outcome]
) -> Measurement:
    """Returns `result` with its checks, breakdowns and warnings worded.

    Args:
        result: A measurement whose `checks`, if any, lack only their `answers`.
        outcomes: By the name of the diagnostic.
        breakdowns: By the name of the covariate.
    """
    answers = tuple(_build_checks(outcomes, result))
    result = structs.replace(
        result,
        checks=result.checks and structs.replace(result.checks, answers=answers),
        breakdowns=tuple(_build_breakdown(*item) for item in breakdowns.items()),
    )
    return structs.replace(result, warnings=tuple(headline.describe_warnings(result)))


def get_check_heading(check: Check) -> str:
    """Returns the heading that this release gives `check`. Release 0.1.0 stored a question."""
    if check.name.startswith(BREAKDOWN_PREFIX):
        return f"Accuracy by {check.name.removeprefix(BREAKDOWN_PREFIX)}"
    return _WORDINGS[check.name][0] if check.name in _WORDINGS else check.question


def _build_checks(outcomes: Mapping[str, Outcome], result: Measurement) -> Iterator[Check]:
    warnings = set()
    for name, outcome in outcomes.items():
        check = _build_check(name, outcome, result)
        # Several checks may be skipped for one reason.
        yield structs.replace(check, warning=None) if check.warning in warnings else check
        warnings.add(check.warning)


def _build_check(name: str, outcome: Outcome, result: Measurement) -> Check:
    heading, describe = _WORDINGS.get(name, (format_code(name).capitalize(), _describe_generic))
    if outcome.status == Status.SKIPPED:
        code = outcome.reason or "no_reason_given"
        finding = f"Not checked: {_SKIP_REASONS.get(code, format_code(code))}."
        finding = " ".join([finding, *describe_label_columns(outcome)])
        is_relevant = {
            "too_few_accounts": result.unit == "super-tweet",
            "too_few_accounts_with_images": result.unit == "super-tweet" and result.uses_pictures,
        }.get(code, True)
        warning = _SKIP_WARNINGS.get(code) if is_relevant else None
        return Check(name, heading, finding, warning=warning, outcome=outcome)
    finding, method, warning, last_labels = describe(outcome, result)
    if sample_size := outcome.values.get("sampled_post_count"):
        method += (
            f" This check used a random sample of {format_quantity(int(sample_size), 'post')}, "
            "in which the most active accounts were reduced first and none was dropped."
        )
    labels = [get_row_label(row.name, result) for row in outcome.estimates]
    labels[len(labels) - len(last_labels) :] = last_labels
    rows = tuple(structs.replace(r, name=x) for r, x in zip(outcome.estimates, labels, strict=True))
    warning = (warning or f"{heading}: {finding}") if outcome.status == Status.WARNING else None
    return Check(name, heading, finding, rows, method.strip(), warning, outcome)


def _describe_generic(outcome: Outcome, result: Measurement) -> CheckWording:
    verdict = "The check passed" if outcome.status == Status.PASSED else "The check gave a warning"
    reason = f": {format_code(outcome.reason)}" if outcome.reason else ""
    values = [
        f" {format_code(code).capitalize()}: {value:{',' if isinstance(value, int) else '.4g'}}."
        for code, value in outcome.values.items()
    ]
    return CheckWording(f"{verdict}{reason}.{''.join(values)}")


def _describe_terms(outcome: Outcome, result: Measurement) -> CheckWording:
    terms, values = (result.checks and result.checks.terms) or (), outcome.values
    clauses = [
        f"{format_list([f'“{term.text}”' for term in top_terms])} for {group}"
        for group in result.groups
        if (top_terms := get_top_terms(terms, group, 3))
    ]
    finding = "No term that may be published differs significantly between the groups."
    if clauses:
        finding = f"The most distinctive terms are {', and '.join(clauses)}."
    method = (
        "Log-odds with a Dirichlet prior, with accounts weighted equally and as the unit of error, "
        f"at a false discovery rate of {values['false_discovery_rate']:.0%}. Handles, links, "
        f"numbers and terms that fewer than {values['min_person_count']} people use are never "
        f"listed. {WITHHELD_TERMS_NOTE}: "
        f"{format_quantity(int(values['withheld_term_count']), 'term')}."
    )
    return CheckWording(finding, method)


def _describe_baseline(outcome: Outcome, result: Measurement) -> CheckWording:
    baseline = outcome.estimates[-1]
    assert baseline.difference is not None
    points, accuracy = format_points(baseline.difference.value), format_percent(baseline.accuracy)
    finding = {
        "model_better": f"The model is {points} more accurate than the baseline.",
        "no_difference": f"The baseline reaches {accuracy}, which is not significantly different "
        "from the model.",
        "baseline_better": f"The baseline is {points} more accurate than the model.",
    }[str(outcome.reason)]
    method = (
        "The baseline is a linear SVM on the TF-IDF of words and word pairs, on the model's folds. "
        "It reads whole super-tweets."
    )
    warning = (
        f"A TF-IDF baseline reaches {accuracy} on whole super-tweets, so the groups differ more "
        "than this model shows. Run with --model=tfidf_svm to measure with the baseline."
    )
    return CheckWording(finding, method, warning)


def _describe_slogans(outcome: Outcome, result: Measurement) -> CheckWording:
    if outcome.reason == "nothing_to_remove":
        return CheckWording("There are no copied posts, and no mention, hashtag or link is common.")
    before, after = (format_percent(row.accuracy) for row in outcome.estimates)
    effect = (
        f"removing mentions, hashtags, links and copied posts takes the default model from "
        f"{before} to {after}"
    )
    finding = {
        "at_chance": f"There is no significant difference to explain; {effect}.",
        "retained": f"At least half of the difference remains: {effect}.",
        "lost": f"Much of the difference lies in tags, links or copies: {effect}.",
        "inconclusive": f"The check is inconclusive: {effect}, a fall that is not significant.",
    }[str(outcome.reason)]
    method = (
        "The default model is refitted on the text that remains. A copy is a post whose text "
        "another account also posted, links aside: "
        f"{format_percent(outcome.values['copied_post_share'])} of the posts. Names and slogans "
        "in plain words remain, so this does not show that the result is independent of them."
    )
    remedy = "Report the lower figure too if the question is about the groups' own words."
    return CheckWording(finding, method, f"{finding} {remedy}")


def _describe_posts_per_example(outcome: Outcome, result: Measurement) -> CheckWording:
    first, *_, last = (format_percent(row.accuracy) for row in outcome.estimates)
    sampled = "sampled " if "sampled_post_count" in outcome.values else ""
    finding = (
        f"The default model's accuracy on text is {first} from a single post and {last} from all "
        f"{sampled}posts of an account, so compare studies at the same number of posts."
    )
    return CheckWording(finding, "The default model is refitted for each row, on the same text.")


def _describe_split_by_row(outcome: Outcome, result: Measurement) -> CheckWording:
    by_account, by_row = (format_percent(row.accuracy) for row in outcome.estimates)
    finding = (
        "With each account's super-tweets in both the training and the test set, the default "
        f"model's accuracy on text would have been {by_row} instead of {by_account}."
    )
    method = (
        "The default model is refitted on text with a random split by row, which rewards it for "
        "recognizing authors. This is a diagnostic: do not report it as polarization."
    )
    return CheckWording(finding, method)


def _describe_pictures(outcome: Outcome, result: Measurement) -> CheckWording:
    _, images, both = outcome.estimates
    assert both.difference is not None
    points = format_points(both.difference.value)
    effect = {
        "gain": f"Pictures add {points} to the text",
        "no_difference": "Pictures add no significant accuracy to the text",
        "loss": f"Adding pictures to the text lowers the accuracy by {points}",
    }[str(outcome.reason)]
    caveat = "" if images.exceeds_chance() else ", which could be chance"
    method = (
        f"The default model is refitted on {format_count(int(outcome.values['example_count']))} "
        "super-tweets that have pictures, which it reads as their mean VGG16 features."
    )
    return CheckWording(
        f"{effect}; alone they give {format_percent(images.accuracy)}{caveat}.", method
    )


def _describe_partisanship(outcome: Outcome, result: Measurement) -> CheckWording:
    estimate = result.checks and result.checks.partisanship_estimate
    assert estimate
    finding = (
        f"π = {format_partisanship(estimate)}. After reading one term, a neutral observer would on "
        f"average assign a probability of {format_percent(estimate.value)} to its author's true "
        "group."
    )
    method = (
        "The estimator of Gentzkow, Shapiro and Taddy (2019), here on all words and word pairs. "
        "It is 0.5 where the groups do not differ, and is not on the scale of accuracy. It "
        f"depends on the vocabulary, which differs from study to study. {PARTISANSHIP_METHOD}"
    )
    return CheckWording(finding, method)


def _build_breakdown(covariate: str, outcome: Outcome) -> Check:
    name, heading = BREAKDOWN_PREFIX + covariate, f"Accuracy by {covariate}"
    too_few = f"fewer than {outcome.values['min_person_count']} test people in one of the groups"
    if outcome.status == Status.SKIPPED:
        finding = f"Not checked: every level has {too_few}."
        warning = (
            f"The accuracy by “{covariate}” could not be checked: every level has {too_few}. "
            "Merge levels, or add accounts."
        )
        return Check(name, heading, finding, warning=warning, outcome=outcome)
    rows = tuple(structs.replace(row, name=row.name or "(not given)") for row in outcome.estimates)
    ranked = sorted(rows, key=lambda row: row.accuracy)
    low, high = (f"{format_percent(r.accuracy)} for “{r.name}”" for r in (ranked[0], ranked[-1]))
    finding = f"Accuracy ranges from {low} to {high}."
    if len(rows) == 1:
        finding = f"Only one level has enough accounts: the accuracy is {low}."
    method = "The model's own predictions, with the groups balanced within each level."
    if omitted_count := int(outcome.values["omitted_account_count"]):
        omitted = format_quantity(omitted_count, "account")
        method += f" Levels with {too_few} are omitted: {omitted} in all."
    return Check(name, heading, finding, rows, method, outcome=outcome)


_WORDINGS: dict[str, tuple[str, Callable[[Outcome, Measurement], CheckWording]]] = {
    "terms": ("Distinctive terms", _describe_terms),
    "metadata": ("Prediction from metadata alone", describe_metadata),
    "form": ("Prediction from one feature of form", describe_form),
    "baseline": ("Comparison with a TF-IDF baseline", _describe_baseline),
    "slogans": ("Dependence on mentions, hashtags, links and copied posts", _describe_slogans),
    "posts_per_example": ("Accuracy by the number of posts", _describe_posts_per_example),
    "split_by_row": ("Leakage under a split by row", _describe_split_by_row),
    "pictures": ("Contribution of pictures", _describe_pictures),
    "partisanship": ("Leave-out partisanship", _describe_partisanship),
}
