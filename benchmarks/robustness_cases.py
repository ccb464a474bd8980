"""The cases of robustness.py: the input of each, and its right result."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import robustness_data as data

from polar_tf.results.checks import Outcome
from polar_tf.results.measurement import Measurement


@dataclass(frozen=True)
class Case:
    """An input, and the conditions on its result.

    Attributes:
        verify: Whether the result of one seed is right.
        reference: The case whose mean value this one's must be within `MAX_DIFFERENCE` of.
        get_value: The number that the table shows.
        refusal: A pattern of the InputError that is the right result, if one is.
        checks: Whether `verify` needs the diagnostics.
    """

    description: str
    build: data.Builder
    expected: str = ""
    verify: Callable[[Any], bool] = lambda result: True
    reference: str | None = None
    get_value: Callable[[Any], float | None] = lambda result: result.accuracy
    refusal: str | None = None
    checks: bool = False
    study: str = "measure"


MAX_DIFFERENCE = 0.03


def define_null(description: str, build: data.Builder, reference: str = "untouched") -> Case:
    return Case(description, build, "Chance", reference=reference)


def define_edit(description: str, edit: Callable[[str], str]) -> Case:
    return define_null(description, data.edit_group_b(edit))


def has_warning(result: Measurement, pattern: str) -> bool:
    return any(re.search(pattern, warning, re.IGNORECASE) for warning in result.warnings)


def get_metadata_outcome(result: Measurement) -> Outcome:
    return next(check.outcome for check in result.all_checks if check.name == "metadata")


def list_confounds(result: Measurement) -> tuple[str, ...]:
    return get_metadata_outcome(result).names.get("confounds", ())


def list_terms(result: Measurement) -> list[str]:
    return [term.text for term in result.checks.terms or ()]


def has_tested_most_accounts(result: Measurement) -> bool:
    return all(2 * result.accounts[x] > result.total_accounts[x] for x in result.groups)


def has_marked_suffix(result: Measurement) -> bool:
    terms = list_terms(result)
    return "innen" not in terms and any(re.search(r"[*:]innen", term) for term in terms)


def blames_gender(result: Measurement) -> bool:
    confounds = list_confounds(result)
    return "covariate:gender" in confounds and "post_length" not in confounds


def get_lower_bound(result: Measurement) -> float:
    return result.interval[0]


CASES = {
    "untouched": Case("Null, untouched", data.build_null),
    "entities": define_edit("B's quotes are HTML entities", data.escape_quotes),
    "mojibake": define_edit("B is mojibake", data.decode_as_windows_1252),
    "newlines": define_edit("B's newlines are a literal `\\n`", lambda x: x.replace("\n", "\\n")),
    "tags": define_edit("B is wrapped in `<p>`", "<p>{}</p>".format),
    "bytes": define_edit("B is wrapped in `b'…'`", lambda x: repr(x.encode())),
    "truncation": define_edit("B is cut at 270 characters", data.truncate_text),
    "links": define_edit("B's links are stripped", partial(re.sub, r"\s*https?://\S+", "")),
    "schemes": define_edit("B's links lack a scheme", partial(re.sub, r"https?://", "")),
    "ascii": define_edit("B's non-ASCII is stripped", partial(re.sub, r"[^\x00-\x7f]", "")),
    "photos": Case("Null with random photos, untouched", data.build_photos),
    "thumbnails": define_null(
        "B's photos are 150-pixel thumbnails",
        partial(data.build_photos, has_thumbnails=True),
        reference="photos",
    ),
    "reused_photos": Case("Null with 60 reused photos, untouched", data.build_reused_photos),
    "reused_thumbnails": define_null(
        "B's copies of them are 150-pixel thumbnails",
        partial(data.build_reused_photos, has_thumbnails=True),
        reference="reused_photos",
    ),
    "form": Case(
        "B's posts end in “¶”, which no rule repairs",
        data.edit_group_b("{} ¶".format),
        "A warning names it",
        partial(has_warning, pattern="form alone.*¶"),
        checks=True,
    ),
    "duplicates": define_null(
        "Every account again, with a mention in each post", data.build_duplicated_accounts
    ),
    "clones": replace(
        define_null("One account and 15 clones", data.build_clones),
        expected="Chance, and no terms",
        verify=lambda result: not list_terms(result),
        checks=True,
    ),
    "real_groups": Case(
        "The real groups",
        data.build_real_groups,
        "Not merged",
        lambda result: "duplicate_accounts" not in result.repairs,
    ),
    "language": Case(
        "40% of B write another language; no `lang`",
        data.build_second_language,
        "Language is named as a confound",
        lambda result: "language" in list_confounds(result) and has_warning(result, "language"),
        checks=True,
    ),
    "dates": Case(
        "A is earlier than B; no dates",
        data.build_undated_periods,
        "A warning that dates were not checked",
        partial(has_warning, pattern="dates could not be checked"),
        checks=True,
    ),
    "small_accounts": Case(
        "3,000 accounts with 1 to 5 posts, and 24 with 40",
        data.build_small_accounts,
        "Most accounts are tested",
        has_tested_most_accounts,
    ),
    "given_k": Case(
        "The same, with `--posts_per_example=20`",
        partial(data.build_small_accounts, posts_per_example=20),
        "Obeyed, with a warning of the loss",
        lambda result: result.posts_per_example == 20 and has_warning(result, "accounts"),
    ),
    "short_posts": Case(
        "Posts of three words",
        data.build_short_posts,
        "Most accounts are tested",
        has_tested_most_accounts,
    ),
    "uneven_folds": Case(
        "A fold leaves 3 accounts of a group to train on",
        data.build_uneven_folds,
        "Refused",
        refusal="3 training accounts",
    ),
    "train_test": Case(
        "A `fold` column of `train` and `test`",
        data.build_train_test_split,
        "Only `test` is tested",
        lambda result: result.tested_folds == 1 and set(result.accounts.values()) == {15},
    ),
    "unequal_groups": Case(
        "`tfidf_svm`, 76 accounts against 14",
        partial(data.build_unequal_groups, model="tfidf_svm"),
        "Each group gets 20% of the predictions or more",
        lambda result: min(result.predicted_share.values()) >= 0.2,
    ),
    "label_covariate": Case(
        "`party` repeats `group`",
        data.build_label_covariate,
        "Left out as the label",
        lambda result: get_metadata_outcome(result).names.get("label") == ("party",),
        checks=True,
    ),
    "portraits": Case(
        "`profile_svm` on portraits",
        data.build_portraits,
        "Gender is named, post length is not",
        blames_gender,
        checks=True,
    ),
    "no_error": Case(
        "Lower bound, 76 accounts with no error",
        data.build_marked_groups,
        "The accuracy is 100%",
        lambda result: result.accuracy == 1,
        get_value=get_lower_bound,
    ),
    "one_error": Case(
        "Lower bound, with one error",
        partial(data.build_marked_groups, has_error=True),
        "Close to that with no error",
        lambda result: result.accuracy < 1,
        reference="no_error",
        get_value=get_lower_bound,
    ),
    "clusters": Case(
        "`cluster`, 200 photos, 80% against 20% dogs",
        data.build_dog_photos,
        "A cluster and the distribution differ",
        lambda result: bool(result.significant_clusters) and result.distribution_p_value < 0.05,
        get_value=lambda result: None,
        study="cluster",
    ),
    "suffixes": Case(
        "B writes `Bürger*innen` and `Bürger:innen`",
        data.build_inclusive_suffixes,
        "A term shows the mark; none is “innen”",
        has_marked_suffix,
        checks=True,
    ),
}
