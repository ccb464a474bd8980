import dataclasses

import numpy as np
import polars as pl
import pytest

from polar_tf.data.examples import build_example_tables
from polar_tf.diagnostics import context, registry
from polar_tf.diagnostics.term_counts import count_speaker_terms
from polar_tf.report.measurement import build_measurement_page
from polar_tf.report.publishing import summarize_result
from polar_tf.results.base import AccuracyRow
from polar_tf.results.checks import Outcome, Status
from polar_tf.results.serialization import encode_result
from polar_tf.study_options.measure import MeasureOptions
from tests.measurements import add_partisan_word, get_check, make_corpus, measure_corpus


def get_accuracies(check):
    return {row.name: row.accuracy for row in check.rows}


def test_real_difference_passes_all_checks():
    result = measure_corpus(make_corpus(add_partisan_word))
    assert result.accuracy > 0.9
    assert result.warnings == ()
    assert get_check(result, "metadata").outcome.reason == "at_chance"
    assert get_check(result, "slogans").outcome.reason == "nothing_to_remove"
    assert {(t.group, t.text) for t in result.checks.terms} == {
        ("left", "union"),
        ("right", "liberty"),
    }
    assert result.checks.partisanship > 0.51
    curve = get_accuracies(get_check(result, "posts_per_example"))
    assert list(curve) == ["1 post", "5 posts", "10 posts", "20 posts", "All posts"]
    assert curve["1 post"] < 0.8 < curve["5 posts"] < curve["All posts"]


def test_account_effects_inflate_only_split_by_row():
    def make_account_tags(rng, account, day):
        return " ".join(f"#x{n}" for n in np.random.default_rng(account).integers(0, 150, 8))

    result = measure_corpus(make_corpus(make_account_tags), only=["split_by_row"])
    by_account, by_row = get_check(result, "split_by_row").rows
    assert by_account.interval[0] < 0.5 < by_account.interval[1] < 0.9 < by_row.accuracy
    assert by_row.interval is None
    assert result.checks.terms == ()


def test_date_confound_is_flagged_and_matching_removes_it():
    def sample_days(rng, account, size):
        return 360 * rng.beta(*((1, 3), (3, 1))[account % 2], size)

    def make_topic(rng, account, day):
        return f"news{'abcdefghijkl'[int(day // 30)]}"

    corpus = make_corpus(make_topic, account_count=100, post_count=60, sample_days=sample_days)
    confounded = measure_corpus(corpus, only=["metadata"])
    assert confounded.interval[0] > 0.7
    (warning,) = confounded.warnings
    assert "“Dates”" in warning
    assert "--match_on=period" in warning

    matched = measure_corpus(corpus, match_on="period", only=["metadata"])
    assert matched.interval[0] < 0.5 < matched.interval[1] < 0.6
    assert matched.warnings == ()
    assert "matched in pairs" in build_measurement_page(matched).render_html()


def test_matching_keeps_a_real_difference():
    assert (
        measure_corpus(make_corpus(add_partisan_word), match_on="period", checks=False).accuracy
        > 0.9
    )


def test_covariate_confound_is_flagged_and_vanishes_within_its_levels():
    senate = [account % 2 == (account % 10 > 1) for account in range(120)]
    corpus = make_corpus(
        lambda rng, account, day: "filibuster" if senate[account] else "speaker",
        account_count=120,
        post_count=10,
        chamber=["senate" if inside else "house" for inside in senate],
    )
    result = measure_corpus(corpus, by="chamber", only=["metadata"])
    assert result.accuracy > 0.7
    assert "--match_on=chamber" in result.warnings[0]
    assert get_accuracies(result.breakdowns[0]) == pytest.approx(
        {"house": 0.5, "senate": 0.5}, abs=0.1
    )
    assert measure_corpus(corpus, match_on="chamber", checks=False).p_value > 0.05


def test_small_level_is_not_named():
    state = ["Vermont"] * 18 + ["Texas"] * 42
    result = measure_corpus(make_corpus(state=state), by="state", checks=False)
    assert list(get_accuracies(result.breakdowns[0])) == ["Texas"]
    assert "18 accounts" in result.breakdowns[0].method
    assert "Vermont" not in encode_result(result).decode()


@pytest.mark.parametrize(
    "tags", [("#resist", "#maga"), ("@alpha", "@beta"), ("@x", "http://a.b/c")]
)
def test_difference_in_tags_alone_is_flagged(tags):
    result = measure_corpus(
        make_corpus(lambda rng, account, day: tags[account % 2]), only=["slogans"]
    )
    assert result.accuracy > 0.9
    assert get_check(result, "slogans").warning in result.warnings


def test_difference_in_copied_posts_alone_is_flagged():
    corpus = make_corpus()
    odd = pl.col("account_id").str.slice(-1).cast(int) % 2 == 1
    line = (
        pl.when(odd).then(pl.lit("cut all the taxes now")).otherwise(pl.lit("pay us a fair wage"))
    )
    text = pl.when(pl.int_range(pl.len()) % 5 == 0).then(line).otherwise("text")
    result = measure_corpus(
        dataclasses.replace(corpus, posts=corpus.posts.with_columns(text=text)), only=["slogans"]
    )
    assert get_check(result, "slogans").warning in result.warnings


@pytest.mark.parametrize(("signal", "reason"), [(0.3, "gain"), (0, "no_difference")])
def test_pictures_check_finds_only_planted_signal(signal, reason):
    def make_features(labels):
        return np.random.default_rng(0).normal(signal * labels[:, None], size=(len(labels), 200))

    check = get_check(
        measure_corpus(
            make_corpus(has_images=True), make_image_features=make_features, only=["pictures"]
        ),
        "pictures",
    )
    assert check.outcome.reason == reason
    assert (get_accuracies(check)["Pictures"] > 0.9) == bool(signal)


def test_single_split_is_checked_on_its_own_test_accounts():
    result = measure_corpus(
        make_corpus(add_partisan_word, account_count=100, post_count=10), split="single"
    )
    for name in ("metadata", "baseline", "posts_per_example"):
        assert {row.accounts for row in get_check(result, name).rows} == {20}
    assert "tested on 1 (20 accounts)" in build_measurement_page(result).render_html()


def test_minimal_corpus_skips_inapplicable_checks():
    corpus = make_corpus(add_partisan_word, account_count=20, post_count=3)
    undated = corpus.posts.with_columns(created_at=pl.lit(None, pl.Datetime("us", "UTC")))
    result = measure_corpus(dataclasses.replace(corpus, posts=undated), posts_per_example=3)
    assert "Dates" not in get_accuracies(get_check(result, "metadata"))
    curve = get_accuracies(get_check(result, "posts_per_example"))
    assert list(curve) == ["1 post", "3 posts", "All posts"]
    assert get_check(result, "split_by_row").rows == ()
    assert get_check(result, "pictures").finding.startswith("Not checked")
    assert "dated" not in build_measurement_page(result).context["methods"]


@pytest.mark.parametrize("posts", [0, 180])
def test_picture_model_without_super_tweets_skips_the_text_checks(posts):
    corpus = make_corpus(post_count=3, has_images=True)
    result = measure_corpus(
        dataclasses.replace(corpus, posts=corpus.posts[:posts]), model="picture_svm"
    )
    skipped = [c.name for c in result.checks.answers if c.outcome.reason == "too_few_accounts"]
    assert skipped == [d.name for d in registry.DIAGNOSTICS if d.name != "metadata"]
    assert result.checks.terms is None
    assert "From one picture" in build_measurement_page(result).render_html()


@pytest.mark.parametrize(
    ("transform_scores", "reason", "status", "finding"),
    [
        (lambda p: p.labels - 0.5, "model_better", Status.PASSED, "The model is"),
        (
            lambda p: p.scores + np.resize([0.1, -0.1], len(p.scores)),
            "no_difference",
            Status.PASSED,
            "The baseline reaches",
        ),
        (
            lambda p: p.account_indices % 4 // 2 - 0.5,
            "baseline_better",
            Status.WARNING,
            "The baseline is",
        ),
    ],
)
def test_baseline_check_gives_each_verdict(transform_scores, reason, status, finding):
    def add_rare_word(rng, account, day):
        return ("union", "liberty")[account % 2] * (rng.random() < 0.3)

    result = measure_corpus(
        make_corpus(add_rare_word), transform_scores=transform_scores, only=["baseline"]
    )
    check = get_check(result, "baseline")
    assert (check.outcome.reason, check.outcome.status) == (reason, status)
    assert check.finding.startswith(finding)
    assert check.rows[0].accuracy != check.rows[1].accuracy
    assert (check.warning in result.warnings) == (status == Status.WARNING)


def test_subsampled_checks_refit_their_reference_and_disclose_the_sample(monkeypatch):
    corpus = make_corpus(lambda *args: add_partisan_word(*args) + " #tag")
    assert get_check(measure_corpus(corpus), "slogans").outcome.estimates[0].name == "model"

    monkeypatch.setattr(context, "MAX_REFIT_POSTS", 600)
    monkeypatch.setattr(context, "MAX_COUNTED_POSTS", 900)
    result = measure_corpus(corpus)
    assert "sample of 900 posts" in get_check(result, "baseline").method
    for name in ("slogans", "split_by_row", "posts_per_example"):
        assert "sample of 600 posts" in get_check(result, name).method
    reference = get_check(result, "slogans").outcome.estimates[0]
    assert (reference.name, reference.accounts) == ("reference_sample", 60)


def test_withheld_terms_are_counted_and_reported():
    def add_handle(rng, account, day):
        return "zorvex" if account < 20 else "quillon" * (account < 25)

    corpus = make_corpus(add_handle, post_count=5)
    result = measure_corpus(
        dataclasses.replace(corpus, identifiers=pl.Series(["zorvex", "quillon"]))
    )
    assert result.checks.withheld_term_count == 1  # only five people use the second handle
    assert "identify an account: 1 term." in build_measurement_page(result).render_html()


def test_speaker_counts_do_not_saturate():
    corpus = make_corpus(lambda *_: " the" * 100, account_count=20, post_count=5)
    tables = build_example_tables(corpus, {}, MeasureOptions(posts_per_example=5))
    assert count_speaker_terms(tables)[0].max() == 500


def test_toy_diagnostic_appears_in_report_with_generic_wording(monkeypatch):
    def check_toy(context):
        row = AccuracyRow.from_predictions("same_model", context.predictions)
        values = {"example_count": context.tables.examples.height}
        return Outcome(Status.WARNING, "too_easy", (row,), values)

    diagnostics = [*registry.DIAGNOSTICS, registry.Diagnostic("toy_check", check_toy)]
    monkeypatch.setattr(registry, "DIAGNOSTICS", diagnostics)
    result = measure_corpus(make_corpus(post_count=10))
    finding = "The check gave a warning: too easy. Example count: 120."
    assert f"Toy check: {finding}" in result.warnings
    assert f"Toy check: {finding}" in summarize_result(result)
    page = build_measurement_page(result)
    assert all(text in page.render_html() for text in (finding, "Same model"))
    assert "toy_check" in [table.name for table in page.tables]


def test_slogans_check_does_not_claim_to_remove_plain_names():
    def add_name(rng, account, day):
        return ("alder", "birch")[account % 2] + " #tag"

    result = measure_corpus(make_corpus(add_name, post_count=5), only=["slogans"])
    check = get_check(result, "slogans")
    assert check.outcome.reason == "retained"
    assert "name" not in check.question + check.finding
    assert "plain words remain" in check.method


def test_checks_skipped_for_lack_of_accounts_give_one_warning():
    result = measure_corpus(make_corpus(add_partisan_word, account_count=16, post_count=10))
    assert sum("The text could not be checked" in warning for warning in result.warnings) == 1


def test_skipped_breakdown_gives_a_warning():
    corpus = make_corpus(add_partisan_word, post_count=5, state=list("abcde") * 12)
    (warning,) = measure_corpus(corpus, by="state", checks=False).warnings
    assert "“state” could not be checked" in warning
