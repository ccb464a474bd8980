"""The wording of a measurement's headline, its warnings and its plain-text summary."""

import textwrap
from collections.abc import Iterator

from polar_tf.data.example_size import is_majority
from polar_tf.report.formatting import (
    format_estimate,
    format_list,
    format_p_value,
    format_percent,
    format_quantity,
    sanitize_text,
)
from polar_tf.report.placebo import describe_placebo
from polar_tf.report.repairs import summarize_repairs
from polar_tf.results.base import SIGNIFICANCE_LEVEL
from polar_tf.results.measurement import Measurement
from polar_tf.results.samples import SampleResult

# A model that predicts one group this often may have failed to learn.
DEGENERATE_PREDICTED_SHARE = 0.9
_LINE_WIDTH = 88


def format_model_label(result: Measurement | SampleResult) -> str:
    return f"The model ({result.model})"


def describe_input(result: Measurement) -> str:
    """Returns what the model read for one prediction, as a noun phrase."""
    if result.unit != "super-tweet":
        return f"one {result.unit}"
    posts = f"{result.posts_per_example} posts" if result.posts_per_example > 1 else "one post"
    if result.tokens_read:
        posts = f"the first {result.tokens_read} tokens of {posts}"
    return posts + (", with any pictures" if result.uses_pictures else "")


def describe_test_accounts(result: Measurement, group: str) -> str:
    """Returns the group's tested accounts and, if the result has it, their total."""
    if result.total_accounts is None:
        return format_quantity(result.accounts[group], "account")
    return (
        f"{result.accounts[group]:,} of {format_quantity(result.total_accounts[group], 'account')}"
    )


def describe_finding(result: Measurement) -> str:
    first, second = result.groups
    accuracy = format_percent(result.accuracy)
    population = ""
    if result.total_accounts:
        tested, total = (sum(x.values()) for x in (result.accounts, result.total_accounts))
        share = "all" if tested == total else f"{tested:,} of"
        population = f" The model was tested on {share} {format_quantity(total, 'account')}."
    if result.p_value < SIGNIFICANCE_LEVEL:
        return (
            f"From {describe_input(result)}, an account that the model has never seen is assigned "
            f"to the correct group, {first} or {second}, {accuracy} of the time.{population}"
        )
    return (
        f"From {describe_input(result)}, the model could not reliably tell {first} from {second}: "
        f"its accuracy was {accuracy}, and chance is 50%.{population}"
    )


def describe_warnings(result: Measurement) -> Iterator[str]:
    """Yields the signs that the accuracy reflects the model or the design, not the groups."""
    if loss := _describe_account_loss(result):
        yield loss
    for group, share in result.predicted_share.items():
        if share >= DEGENERATE_PREDICTED_SHARE:
            yield (
                f"The model predicted “{group}” {format_percent(share)} of the time. It may have "
                "failed to learn, so a low accuracy does not show that the groups are alike."
            )
    if result.interval[1] < 0.5:
        yield (
            "The accuracy is below chance. That happens in about one run in 40 when the groups do "
            "not differ, or when near-identical accounts are in opposite groups and different "
            "folds; give such accounts one person_id."
        )
    yield from (check.warning for check in result.all_checks if check.warning)


def _describe_account_loss(result: Measurement) -> str:
    """Returns a warning if no more than half of some group's accounts could be measured."""
    eligible, totals = result.eligible_accounts or {}, result.total_accounts or {}
    if all(is_majority(eligible[group], total) for group, total in totals.items()):
        return ""
    shares = [
        f"{eligible[g]:,} of {format_quantity(n, 'account')} of “{g}”" for g, n in totals.items()
    ]
    match = " and a match" if result.provenance.options["match_on"] else ""
    text = (
        f"Only {format_list(shares)} have a {result.unit}{match}. The result describes these "
        "accounts, which may differ from the rest."
    )
    flags = [
        f"--{name}={result.provenance.options[name]}"
        for name in ("posts_per_example", "min_tokens")
        if name not in result.chosen_options
    ]
    if flags and result.unit == "super-tweet":
        text += f" Without {format_list(flags)} the example size is chosen to keep most accounts."
    return text


def summarize_measurement(result: Measurement) -> str:
    """Returns the summary as plain text."""
    totals = {group: f" of {total:,}" for group, total in (result.total_accounts or {}).items()}
    accounts = [f"{n:,}{totals.get(group, '')} {group}" for group, n in result.accounts.items()]
    accuracies = [f"{group} {format_percent(x)}" for group, x in result.group_accuracy.items()]
    estimate = format_estimate(result.accuracy, result.interval)
    facts = {
        "Accuracy": f"{estimate}, {format_p_value(result.p_value)} against chance",
        "By group": ", ".join(accuracies),
        "Accounts": f"{format_list(accounts)}; {format_quantity(result.examples, result.unit)}",
        "Model": result.model,
    }
    if result.placebo:
        facts["Placebo"] = describe_placebo(result.placebo)
    if result.repairs:
        facts["Repairs"] = summarize_repairs(result.repairs)
    # Headings of release 0.1.0 are questions.
    findings = [
        f"{check.question}{'' if check.question.endswith('?') else ':'} {check.finding}"
        for check in result.all_checks
    ]
    blocks = [
        _wrap_text(describe_finding(result)),
        "\n".join(_wrap_text(text, f"  {name:<10}") for name, text in facts.items()),
        *(_wrap_text(warning, "Warning: ") for warning in result.warnings),
        "\n".join(_wrap_text(finding, "  - ") for finding in findings),
    ]
    return "\n\n".join(filter(None, blocks))


def _wrap_text(text: str, prefix: str = "") -> str:
    # A flag that is broken at a hyphen cannot be copied.
    wrapper = textwrap.TextWrapper(_LINE_WIDTH, prefix, " " * len(prefix), break_on_hyphens=False)
    return wrapper.fill(sanitize_text(text))
