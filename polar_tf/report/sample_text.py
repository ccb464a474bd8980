"""The wording that the equal-sample studies share."""

from collections.abc import Iterator, Mapping

from polar_tf.data.example_size import is_majority
from polar_tf.report.formatting import format_list, format_quantity
from polar_tf.report.repairs import describe_keywords, describe_merged_groups
from polar_tf.results.samples import SampleResult
from polar_tf.results.trend import Event
from polar_tf.statistics.equal_samples import SamplingDesign

_FILTER_OPTIONS = ("since", "until", "languages", "min_posts", "max_posts")


def describe_sample(result: SampleResult | Event) -> str:
    return (
        f"{format_quantity(result.accounts_per_group, 'account')} of each group and "
        f"{format_quantity(result.examples_per_account, 'super-tweet')} of each account"
    )


def describe_validation(result: SampleResult) -> str:
    """Returns the methods' sentence on the folds. It follows the one on the classifier."""
    design = f"{result.folds}-fold cross-validation in which an account kept its fold throughout"
    if result.has_test_split:
        design = "the given split of the accounts into a training set and a test set"
    seed = result.provenance.options["seed"]
    return f"It was fitted anew to each sample, with {design} (seed {seed})."


def describe_missing_sample(available: Mapping[str, int], design: SamplingDesign, kind: str) -> str:
    """Returns why no sample was drawn.

    Args:
        available: The eligible people, by group.
        kind: What a stratum is, such as "period".
    """
    if min(available.values()) >= design.accounts_per_group:
        return f"Too few of its accounts are active in all of the other {kind}s."
    return describe_shortage(available, design)


def describe_shortage(
    available: Mapping[str, int], design: SamplingDesign, qualifier: str = ""
) -> str:
    """States the smallest of `available` and the number required. `qualifier` follows examples."""
    group = min(available, key=available.__getitem__)
    required = design.examples_per_account, "super-tweet", design.accounts_per_group
    return describe_small_group(group, available[group], *required, qualifier)


def describe_small_group(
    group: str,
    account_count: int,
    min_unit_count: int,
    unit: str,
    min_account_count: int,
    qualifier: str = "",
) -> str:
    return (
        f"“{group}” has {format_quantity(account_count, 'account')} with at least "
        f"{format_quantity(min_unit_count, unit)}{qualifier}, and {min_account_count:,} are needed."
    )


def describe_stratum_loss(
    eligible_counts: Mapping[str, int],
    active_counts: Mapping[str, int],
    posts_per_example: int,
    kind: str,
) -> Iterator[str]:
    """Yields a warning if at most half of a group's active accounts have an example.

    Args:
        eligible_counts, active_counts: By group, and summed over the strata.
        kind: What a stratum is, such as "period".
    """
    if not all(is_majority(eligible_counts[group], n) for group, n in active_counts.items()):
        shares = [
            f"{eligible_counts[g] / max(n, 1):.0%} of “{g}”" for g, n in active_counts.items()
        ]
        yield (
            f"Of the accounts that post in a {kind}, only {format_list(shares)} can be sampled "
            f"with --posts_per_example={posts_per_example} and the other options. The result "
            "describes these accounts, which may differ from the rest."
        )


def describe_selection(result: SampleResult) -> Iterator[str]:
    """Yields the methods' sentences on which posts and accounts were kept."""
    options = result.provenance.options
    clauses = [f"{k} were {'kept' if options[k] else 'excluded'}" for k in ("reposts", "replies")]
    yield f"{format_list(clauses).capitalize()}."
    if result.merged_groups:
        yield describe_merged_groups(result)
    if result.followers:
        yield "The groups were two lists of followers, without those in both."
    filters = [
        f"{name}={','.join(value) if isinstance(value, tuple | list) else value}"
        for name in _FILTER_OPTIONS
        if (value := options[name]) and (name, value) != ("min_posts", 1)
    ]
    if filters:
        yield f"Posts were selected with {format_list(filters)}."
    if keywords := describe_keywords(result.provenance):
        yield keywords
    if options["match_on"]:
        yield (
            f"Accounts were matched across the groups on {format_list(options['match_on'])}, and a "
            f"{'pair' if len(result.groups) == 2 else 'matched set'} was drawn, "
            "assigned to a fold and counted as one."
        )
