"""The wording of a study of topics: its findings, warnings, summary and methods paragraph."""

from collections.abc import Iterator, Sequence

from polar_tf.report.checks import WITHHELD_TERMS_NOTE
from polar_tf.report.formatting import (
    format_count,
    format_estimate,
    format_interval,
    format_list,
    format_p_value,
    format_percent,
    format_quantity,
    format_signed_points,
    sanitize_text,
)
from polar_tf.report.methods import (
    describe_classifier,
    describe_example_size,
)
from polar_tf.report.partisanship import PARTISANSHIP_METHOD
from polar_tf.report.repairs import describe_repairs, list_summary_lines
from polar_tf.report.sample_checks import (
    CONFOUND_METHOD,
    describe_confound_warnings,
    describe_sample_warnings,
)
from polar_tf.report.sample_text import describe_sample, describe_selection, describe_validation
from polar_tf.results.topics import DISCOVERY_SUBSAMPLE_REASON, Topic, Topics

_MAX_NAMED_TOPICS = 3


def describe_finding(result: Topics) -> str:
    groups = " and ".join(result.groups)
    above = [topic for topic in result.ranked_topics if topic.difference_sign > 0]
    below = [topic for topic in reversed(result.ranked_topics) if topic.difference_sign < 0]
    if above:
        return f"{groups} are easier to tell apart on {_name_topics(above)} than in all posts."
    if below:
        return f"{groups} are harder to tell apart on {_name_topics(below)} than in all posts."
    return f"On no topic are {groups} clearly easier or harder to tell apart than in all posts."


def _name_topics(topics: Sequence[Topic], limit: int | None = _MAX_NAMED_TOPICS) -> str:
    names = [f"“{topic.topic}”" for topic in topics[:limit]]
    if other_count := len(topics) - len(names):
        names.append(format_quantity(other_count, "other topic"))
    return format_list(names)


def describe_shares(result: Topics) -> str:
    """Returns which topics each group posts on more, and the accuracy from the shares."""
    sentences = []
    for group in result.groups:
        topics = [x for x in result.topics if x.prevalence and x.prevalence.leading_group == group]
        if topics:
            sentences.append(f"The group “{group}” posted more on {_name_topics(topics, None)}.")
    sentences = sentences or ["No topic's share of the posts differed clearly between the groups."]
    if (row := result.share_accuracy) and row.interval:
        sentences.append(
            f"From the topic shares of {format_quantity(result.posts_per_share, 'post')} alone, "
            f"the accuracy was {format_estimate(row.accuracy, row.interval)}."
        )
    return " ".join(sentences)


def describe_withheld_terms(result: Topics) -> str:
    count = max(topic.withheld_term_count or 0 for topic in result.topics)
    if not count:
        return ""
    return f"{WITHHELD_TERMS_NOTE}: up to {format_quantity(count, 'term')} in a topic."


def describe_warnings(result: Topics) -> Iterator[str]:
    """Yields what could move a topic's accuracy with no difference in polarization."""
    yield from describe_confound_warnings(result, result.estimates_by_name)
    yield from describe_sample_warnings(result.estimates_by_name)


def summarize_topics(result: Topics) -> str:
    """Returns the summary as plain text."""
    lines = [describe_finding(result), ""]
    width = max(len(topic.topic) for topic in (*result.topics, result.reference))
    for topic in (result.reference, *result.ranked_topics):
        text = f"missing: {topic.missing}"
        if topic.accuracy is not None and topic.interval:
            text = f"{format_percent(topic.accuracy):>6} ({format_interval(topic.interval)})"
        if topic.difference and topic.adjusted_p_value is not None:
            points = format_signed_points(topic.difference.value)
            text += f"  {points:>5} points, corrected {format_p_value(topic.adjusted_p_value)}"
        lines.append(f"  {topic.topic:<{width}}  {text}")
    draws = f"{format_quantity(result.draws, 'draw')} of {describe_sample(result)}"
    example = f"A super-tweet has {format_quantity(result.posts_per_example, 'post')}."
    lines += ["", describe_shares(result), f"Model: {result.model}. {draws}. {example}"]
    lines += list_summary_lines(result.repairs)
    lines += [f"Warning: {warning}" for warning in result.warnings]
    return "\n".join(map(sanitize_text, lines))


def describe_methods(result: Topics) -> str:
    is_checked = bool(result.reference.confound_checks)
    sentences = (
        "We measured polarization by topic with polar_tf "
        f"{result.provenance.versions['polar_tf']}, "
        f"as the accuracy with which a classifier tells the groups “{result.groups[0]}” and "
        f"“{result.groups[1]}” apart (Wang et al. 2017), within and between topics (Demszky et al. "
        "2019).",
        *describe_selection(result),
        describe_repairs(result.repairs),
        _describe_subsample(result),
        _describe_source(result),
        f"Of {format_quantity(result.reference.post_count, 'post')}, "
        f"{format_count(result.assigned_post_count)} were in a topic.",
        _describe_sampling(result),
        *describe_example_size(result.chosen_options),
        describe_classifier(result),
        describe_validation(result),
        "An account's score was its share of correct classifications over all samples of a topic; "
        "accounts were weighted equally, as were the groups, so chance is 50%. We tested each "
        "topic's difference from all posts with errors clustered by person, which pairs the people "
        "in both, and widened for the dependence between folds. The groups' mean shares of posts "
        "in each topic were compared with people as the units. Both sets of p-values were "
        "corrected for the number of topics by Holm's method; the intervals were not.",
        _describe_share_classifier(result),
        _describe_partisanship(result),
        f"Every topic was checked for confounds. {CONFOUND_METHOD}" if is_checked else "",
    )
    return " ".join(filter(None, sentences))


def _describe_subsample(result: Topics) -> str:
    if not (count := result.ledger.dropped.get(DISCOVERY_SUBSAMPLE_REASON)):
        return ""
    return (
        f"To limit the size of the corpus, we dropped {format_quantity(count, 'random post')} of "
        "the most active accounts from the whole study."
    )


def _describe_source(result: Topics) -> str:
    topics = format_quantity(len(result.topics), "topic")
    if result.topic_source == "dictionary":
        return (
            f"A dictionary of {format_quantity(result.dictionary_term_count or 0, 'term')} defined "
            f"{topics}. A post was in every topic of which it contained a term, whatever the case."
        )
    if result.topic_source == "column":
        return f"The column “{result.provenance.options['topic_column']}” gave {topics}."
    return (
        f"Without using the groups, we found {topics} by non-negative matrix factorization "
        "(scikit-learn) of the pointwise mutual information of words within posts, and named each "
        "by its leading terms. A post was assigned to one topic, or to none if none clearly led."
    )


def _describe_sampling(result: Topics) -> str:
    missing_count = sum(topic.missing is not None for topic in result.topics)
    omitted = f" We left out {format_quantity(missing_count, 'topic')} with too little data."
    size = result.posts_per_example
    example = f"every {size} of these" if size > 1 else "each of these"
    return (
        "In each topic, and in all posts as a reference, we kept up to "
        f"{format_quantity(result.max_posts_per_account, 'random post')} of each account, and "
        f"{example} formed one example (a super-tweet) if it had at least "
        f"{format_quantity(result.provenance.options['min_tokens'], 'token')}. Because accuracy "
        f"rises with the amount of data, we took {format_quantity(result.draws, 'random sample')} "
        f"of each, with {describe_sample(result)}.{omitted if missing_count else ''}"
    )


def _describe_share_classifier(result: Topics) -> str:
    if not result.share_accuracy:
        return ""
    return (
        "The accuracy from topic shares was that of a ridge classifier on the shares in random "
        f"sets of {format_quantity(result.posts_per_share, 'post')} of an account, with the same "
        "folds."
    )


def _describe_partisanship(result: Topics) -> str:
    if result.reference.partisanship is None:
        return ""
    return (
        "Leave-out partisanship, π (Gentzkow, Shapiro and Taddy 2019), was averaged over the same "
        f"samples. {PARTISANSHIP_METHOD}"
    )
