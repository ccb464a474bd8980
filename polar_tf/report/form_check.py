"""The wording of the check of form."""

import unicodedata

from polar_tf.report.check_labels import CheckedResult, CheckWording
from polar_tf.report.formatting import format_code, format_count, format_percent, format_quantity
from polar_tf.results.checks import FormFeature, Outcome

_VERBS = {"anywhere": "contain", "first": "begin with", "last": "end with"}
_CLASS_NAMES = {
    "web_address": "a web address without “http”",
    "markup_tag": "a tag in angle brackets",
    "placeholder": "a placeholder such as “@user”, “url” or “amp”",
    "emoji": "an emoji",
    "long_number": "a number of five or more digits",
    "alphanumeric_word": "a word that mixes letters and digits",
    "long_word": "a word of 20 or more letters",
    "punctuation": "punctuation",
    "non_ascii_letter": "a non-ASCII letter",
    "non_ascii_symbol": "a non-ASCII symbol",
}


def describe_form(outcome: Outcome, result: CheckedResult) -> CheckWording:
    model, *rows = outcome.estimates
    values = outcome.values
    method = (
        f"A threshold on each of {format_count(int(values['feature_count']))} features "
        "(punctuation, symbols, digits, markup, classes of characters, first and last tokens, "
        "near-constant words, length) is fitted on the model's folds, on "
        f"{format_quantity(int(values['post_count']), 'post')}. A feature is reported if it gives "
        "90% alone, or is nearly exclusive to one group and gives much of the model's margin "
        "above chance. Capitals and spacing are not tested, as no model reads them."
    )
    if not outcome.features:
        finding = (
            "No single feature of form that was tested is nearly exclusive to a group and "
            "accounts for much of the result: the best gives "
            f"{format_percent(rows[0].accuracy)}, against the model's "
            f"{format_percent(model.accuracy)}."
        )
        return CheckWording(finding, method)
    first, second = result.groups
    clauses = [
        f"posts that {_describe_feature(feature)} ({feature.shares[0]:.0%} in {first}, "
        f"{feature.shares[1]:.0%} in {second}) give {format_percent(row.accuracy)}"
        for feature, row in zip(outcome.features, rows, strict=True)
    ]
    finding = (
        f"Form alone separates the groups: {'; '.join(clauses)}. "
        f"The model gives {format_percent(model.accuracy)}."
    )
    if count := int(values["unlisted_feature_count"]):
        finding += f" Not listed: {format_quantity(count, 'weaker feature')}."
    remedy = (
        "This usually means that the groups were collected or exported differently, or write "
        "different languages. Export both alike, or edit the posts so that these features are the "
        "same in both, and run again. If the groups really write this way, report that too."
    )
    labels = tuple(f"Posts that {_describe_feature(feature)}" for feature in outcome.features)
    return CheckWording(finding, method, f"{finding} {remedy}", labels)


def _describe_feature(feature: FormFeature) -> str:
    """Returns a verb phrase whose subject is "posts"."""
    if feature.kind == "length":
        return f"are longer than about {format_count(int(feature.text))} characters"
    if feature.kind == "class":
        noun = _CLASS_NAMES.get(feature.text, f"a {format_code(feature.text)}")
    elif not feature.text:
        noun = "one token (withheld, as it could identify an account)"
    elif any(unicodedata.category(character)[0] in "CZ" for character in feature.text):
        noun = " ".join(f"U+{ord(character):04X}" for character in feature.text)
    else:
        noun = f"“{feature.text}”"
    return f"{_VERBS[feature.position]} {noun}"
