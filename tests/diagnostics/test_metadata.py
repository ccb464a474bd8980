from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from polar_tf.diagnostics.label_covariates import classify_covariate
from tests.measurements import add_partisan_word, edit_posts, get_check, make_corpus, measure_corpus

ACCOUNT = pl.col("account")
LABELS = np.arange(60) % 2
NO_LANGUAGE = pl.lit(None, pl.String)
WORDS = {
    "en": "the we should have with that people would government their because this about working",
    "de": "und wir nicht haben für die menschen würden regierung ihre weil diese über arbeiten",
}


def check_metadata(corpus, **options):
    result = measure_corpus(corpus, only=["metadata"], **options)
    check = get_check(result, "metadata")
    assert check.warning is None or check.warning in result.warnings
    return check


def make_bilingual_corpus(is_german):
    """Builds 80 accounts with no `lang`. `is_german` maps an account's index to its language."""
    corpus, rng = make_corpus(account_count=80, post_count=5), np.random.default_rng(0)
    codes = ["de" if is_german(row // 5) else "en" for row in range(400)]
    texts = [" ".join(rng.choice(WORDS[code].split(), 12)) for code in codes]
    return edit_posts(corpus, text=pl.Series(texts), lang=NO_LANGUAGE), pl.Series(codes)


def test_detected_language_is_named_as_the_confound():
    corpus, codes = make_bilingual_corpus(lambda account: account % 10 in (1, 3))
    check = check_metadata(corpus)
    assert check.outcome.names["confounds"] == ("language",)
    assert "“de” makes up 0% of the posts of left and 40% of the posts of right" in check.warning
    assert "--languages" not in check.warning
    assert check.outcome.estimates[-1].name == "within_language:en"
    assert check.outcome.estimates[-1].accounts == 64
    assert "--languages=en" in check_metadata(edit_posts(corpus, lang=codes)).warning


@pytest.mark.parametrize("right_tag", [None, "EN-us"])
def test_different_tagging_of_one_language_is_no_confound(right_tag):
    corpus, _ = make_bilingual_corpus(lambda account: False)
    tags = pl.when(ACCOUNT % 2 == 1).then(pl.lit(right_tag, pl.String)).otherwise(pl.lit("en"))
    check = check_metadata(edit_posts(corpus, lang=tags))
    assert (check.outcome.reason, check.warning) == ("at_chance", None)


def test_unrecognized_language_is_reported_as_unchecked():
    corpus = edit_posts(make_corpus(post_count=5), lang=NO_LANGUAGE, text=pl.lit("1 2 3 4 5"))
    assert "Language could not be checked" in check_metadata(corpus).warning


@pytest.mark.parametrize(
    ("dates", "expected"),
    [
        (pl.when(ACCOUNT < 0).then("created_at"), "no post has one"),
        (pl.when(ACCOUNT % 2 == 0).then("created_at"), "0% of the posts of right"),
        (pl.when(ACCOUNT < 12).then("created_at"), "20% of the posts of left"),
        (pl.lit(datetime(2020, 1, 1, tzinfo=UTC)), "all posts have the same one"),
    ],
)
def test_missing_dates_are_reported_as_unchecked(dates, expected):
    check = check_metadata(
        edit_posts(make_corpus(add_partisan_word, post_count=5), created_at=dates)
    )
    assert check.outcome.reason == "incomplete"
    assert check.warning.startswith("Dates could not be checked")
    assert expected in check.warning
    assert "“Dates”" not in check.finding


def test_disjoint_dates_do_not_suggest_matching():
    def sample_days(rng, account, size):
        return 400 * (account % 2) + rng.uniform(0, 300, size)

    check = check_metadata(make_corpus(add_partisan_word, post_count=5, sample_days=sample_days))
    assert "collect both groups over the same period" in check.warning
    assert "--match_on" not in check.warning


@pytest.mark.parametrize(
    ("header", "values", "expected"),
    [
        ("party", ["D", "R"] * 30, "label"),
        ("x7", [1, 0] * 30, "label"),
        ("flag", [True, None] * 30, "label"),
        ("seite", [None] * 6 + ["links", "rechts"] * 27, "label"),
        ("partei", ["SPD", "CDU", "SPD", "CSU"] * 15, "label"),
        ("party", ["R", "D"] * 2 + ["D", "R"] * 28, "label"),
        ("source", ["Left", "Right"] * 30, "label"),
        ("source", ["a", "b"] * 30, "collection"),
        ("x7", ["tweepy", "other"] * 30, "collection"),
        ("x7", ["2020-03-01", "2021-05-09"] * 30, "collection"),
        ("x7", [2020, 2021] * 30, "collection"),
        ("state", ["VT", "TX", "MA", "UT"] * 15, "ordinary"),
        ("party", ["D", "D", "R", "R"] * 15, "ordinary"),
        ("label", [f"n{index}" for index in range(60)], "ordinary"),
        ("chamber", ["s", "h"] * 26 + ["h", "s"] * 4, "ordinary"),
        ("empty", [None] * 60, "ordinary"),
    ],
)
def test_classify_covariate(header, values, expected):
    assert classify_covariate(pl.Series(header, values), LABELS, ("left", "right")) == expected


def test_covariate_that_was_merged_into_the_groups_is_the_label():
    column = pl.Series("org", ["CDU", "SPD", "CSU", "FDP"] * 15)
    assert classify_covariate(column, LABELS, ("CDU+CSU", "rest")) == "label"


def test_copy_of_the_label_is_left_out_and_disclosed():
    check = check_metadata(make_corpus(add_partisan_word, post_count=5, party=["D", "R"] * 30))
    assert check.warning is None
    assert "party" not in [row.name for row in check.rows]
    assert "Recognized as the label and left out: “party”" in check.method


def test_every_perfect_confound_is_named():
    days = [str(date(2020, 1, 1) + timedelta(index + 400 * (index % 2))) for index in range(60)]
    corpus = make_corpus(add_partisan_word, post_count=5, tool=["a", "b"] * 30, joined=days)
    warning = check_metadata(corpus).warning
    assert "“tool” determines the group" in warning
    assert "“joined” gives 100.0%" in warning
    assert "--match_on" not in warning


def test_profile_model_is_checked_only_against_covariates():
    gender = np.where(LABELS ^ (np.arange(60) < 10), "m", "f")
    corpus = make_corpus(
        lambda rng, account, day: " long" * 9 * (account % 2),
        post_count=5,
        gender=gender,
        age=30 + 30 * (gender == "m"),
        profile_image=[f"{index}.jpg" for index in range(60)],
    )
    result = measure_corpus(
        corpus,
        model="profile_svm",
        transform_scores=lambda p: (gender[p.account_indices] == "m") - 0.5,
        only=["metadata", "form", "slogans"],
    )
    (warning,) = result.warnings
    assert "--match_on=gender" in warning
    assert "--match_on=age" in warning
    assert "Post length" not in [row.name for row in get_check(result, "metadata").rows]
