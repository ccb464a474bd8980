"""The methods paragraph of a measurement."""

from collections.abc import Collection, Iterator

from polar_tf.config.data import POSTS_PER_EXAMPLE_CANDIDATES, TOKENS_PER_POST_CANDIDATES
from polar_tf.report.formatting import (
    format_count,
    format_interval,
    format_list,
    format_p_value,
    format_percent,
    format_quantity,
)
from polar_tf.report.headline import describe_test_accounts
from polar_tf.report.partisanship import PARTISANSHIP_METHOD, format_partisanship
from polar_tf.report.placebo import describe_placebo_method
from polar_tf.report.repairs import describe_keywords, describe_merged_groups, describe_repairs
from polar_tf.results.measurement import Measurement
from polar_tf.results.samples import SampleResult


def describe_methods(result: Measurement) -> str:
    sentences = (
        "Following Wang et al. (2017), we measured polarization as the accuracy with which a "
        "classifier tells two groups apart, using polar_tf "
        f"{result.provenance.versions['polar_tf']}.",
        _describe_followers(result),
        _describe_data(result),
        describe_merged_groups(result),
        describe_keywords(result.provenance),
        describe_repairs(result.repairs),
        _describe_matching(result),
        describe_classifier(result),
        _describe_validation(result),
        _describe_statistics(result),
        describe_placebo_method(result.placebo) if result.placebo else "",
        _describe_partisanship(result),
    )
    return " ".join(filter(None, sentences))


def describe_classifier(result: Measurement | SampleResult) -> str:
    description = result.model_description or f"polar_tf's “{result.model}” model"
    return f"The classifier was {description}."


def _describe_followers(result: Measurement) -> str:
    if result.followers is None:
        return ""
    both = format_quantity(result.followers.both, "account")
    return f"The groups came from two lists of followers, less the {both} in both."


def _describe_data(result: Measurement) -> str:
    description, options = result.description, result.provenance.options
    sizes = [
        f"{format_quantity(counts.accounts, 'account')} of the group “{group}”"
        for group, counts in zip(result.groups, description.counts, strict=True)
    ]
    if result.unit != "super-tweet":
        field = "profile_images" if result.unit == "profile image" else "pictures"
        total = sum(getattr(counts, field) for counts in description.counts)
        return f"The data were {format_quantity(total, result.unit)}."
    post_count = sum(counts.posts for counts in description.counts)
    first, last = description.months or (None, None)
    dates = f", dated {first}" + (f" to {last}" if last != first else "") if first else ""
    excluded = [flag for flag in ("reposts", "replies") if not options[flag]]
    filters = [f"{format_list(excluded).capitalize()} were excluded."] if excluded else []
    if options["languages"]:
        filters.append(f"Only posts marked as {' or '.join(options['languages'])} were kept.")
    if options["min_posts"] > 1:
        filters.append(f"Accounts needed at least {format_count(options['min_posts'])} posts.")
    if options["max_posts"]:
        filters.append(
            f"Each account gave at most its latest {format_count(options['max_posts'])} posts."
        )
    size = result.posts_per_example
    example = f"every {size} consecutive posts of an account" if size > 1 else "each post"
    example_count = sum(counts.super_tweets for counts in description.counts)
    return " ".join(
        [
            f"The data were {format_quantity(post_count, 'post')}{dates}, from "
            f"{format_list(sizes)}.",
            *filters,
            f"Posts were tokenized with NLTK, and {example} formed one example (a super-tweet); "
            f"those under {options['min_tokens']} tokens were dropped, leaving "
            f"{format_count(example_count)}.",
            *describe_example_size(result.chosen_options),
        ]
    )


def describe_example_size(
    chosen_options: Collection[str], max_size: int | None = None
) -> Iterator[str]:
    """Yields a sentence on how each of `chosen_options` was chosen from the data."""
    if "posts_per_example" in chosen_options:
        sizes = format_list([str(x) for x in POSTS_PER_EXAMPLE_CANDIDATES if x <= (max_size or x)])
        yield (
            f"The number of posts in an example was chosen before any model was fitted, as the "
            f"largest of {sizes} at which most accounts of each group had one."
        )
    if "min_tokens" in chosen_options:
        sizes = format_list(list(map(str, TOKENS_PER_POST_CANDIDATES)))
        yield (
            f"The minimum length was the largest of {sizes} tokens per post, or else one token, "
            "that kept most of each group's accounts."
        )


def _describe_matching(result: Measurement) -> str:
    options = result.provenance.options
    if not options["match_on"]:
        return ""
    period = f"the number of posts in each {options['match_period']}"
    criteria = [period if name == "period" else name for name in options["match_on"]]
    return (
        "These are the data left after accounts were matched in pairs, one from each group, on "
        f"{format_list(criteria)}. A pair shared a fold and counted as one observation."
    )


def _describe_validation(result: Measurement) -> str:
    account_count = sum(result.accounts.values())
    design = f"We used {result.folds}-fold cross-validation by account"
    if result.has_test_split:
        design = "We used the given split of the accounts into a training set and a test set"
    elif result.tested_folds < result.folds:
        design = (
            f"We divided the accounts into {result.folds} folds and tested on "
            f"{result.tested_folds} ({format_quantity(account_count, 'account')})"
        )
    seed = result.provenance.options["seed"]
    test_sizes = [
        f"{describe_test_accounts(result, group)} of “{group}”" for group in result.groups
    ]
    return (
        f"{design}, so that no account was used for both training and testing (seed {seed}). "
        f"We scored {format_list(test_sizes)}, each with at least one {result.unit}."
    )


def _describe_statistics(result: Measurement) -> str:
    return (
        f"Each account was scored by the share of its {result.unit}s classified correctly; scores "
        "were averaged within each group and then across the two, so that chance is 50%. This "
        f"balanced accuracy was {format_percent(result.accuracy)} (95% interval "
        f"{format_interval(result.interval)}; one-sided {format_p_value(result.p_value)}). The "
        "interval is a Wilson interval on the variance between accounts, widened by an empirically "
        "calibrated factor for the dependence between folds."
    )


def _describe_partisanship(result: Measurement) -> str:
    if result.checks is None or result.checks.partisanship is None:
        return ""
    subject = "Leave-out partisanship (π; Gentzkow, Shapiro and Taddy 2019) of words and word pairs"
    if estimate := result.checks.partisanship_estimate:
        return f"{subject} was {format_partisanship(estimate)}. {PARTISANSHIP_METHOD}"
    return f"{subject} was {result.checks.partisanship:.3f}."
