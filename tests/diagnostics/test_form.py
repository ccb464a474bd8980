import dataclasses

import polars as pl
import pytest

from polar_tf.report.measurement import build_measurement_page
from polar_tf.results.serialization import encode_result
from tests.measurements import add_partisan_word, edit_posts, get_check, make_corpus, measure_corpus

TEXT = pl.col("text")
ROW = pl.int_range(pl.len())


def edit_right_group(text, make_suffix=lambda *_: ""):
    corpus = make_corpus(make_suffix, account_count=40, post_count=10)
    return edit_posts(corpus, text=pl.when(pl.col("account") % 2 == 1).then(text).otherwise(TEXT))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[b]" + TEXT + "[/b]", "begin with “[” (0% in left, 100% in right)"),
        (TEXT + " via phone", "end with “phone”"),
        (pl.when(ROW % 3 == 0).then(TEXT + " ¦ x").otherwise(TEXT), "contain “¦”"),
        (TEXT.str.replace_all("[.]", ""), "“.” (100% in left, 0% in right)"),
        (TEXT.str.replace(" ", " <user> "), "a tag in angle brackets"),
        (TEXT.str.replace_all("a", "ä"), "a non-ASCII letter"),
        (TEXT + ROW.cast(pl.String), "a digit"),
        (TEXT.str.head(20) + ".", "are longer than about"),
        (TEXT.str.replace(" ", " \u202e "), "U+202E"),
    ],
)
def test_artifact_is_named_in_a_warning(text, expected):
    result = measure_corpus(edit_right_group(text, lambda *_: "."), only=["form"])
    warning = get_check(result, "form").warning
    assert warning in result.warnings
    assert warning.startswith("Form alone separates the groups")
    assert expected in warning


def test_words_emoji_and_style_are_not_artifacts():
    def add_style(rng, account, day):
        emoji = "🌹🦅"[account % 2] * (rng.random() < 0.4)
        mark = "!" * (rng.random() < (0.2, 0.4)[account % 2])
        return f"{add_partisan_word(rng, account, day)} {emoji} {mark}"

    result = measure_corpus(make_corpus(add_style, post_count=10), only=["form"])
    assert result.accuracy > 0.9
    assert result.warnings == ()


@pytest.mark.parametrize("token", ["zorvex", "@zorvex", "<zorvex>", "zorvex.example.org"])
def test_identifying_token_is_withheld(token):
    corpus = dataclasses.replace(edit_right_group(TEXT + token), identifiers=pl.Series(["zorvex"]))
    result = measure_corpus(corpus, only=["form"])
    assert "end with one token (withheld" in get_check(result, "form").warning
    assert b"zorvex" not in encode_result(result)


def test_symbols_are_escaped_in_the_report():
    result = measure_corpus(edit_right_group("< " + TEXT), only=["form"])
    assert "begin with “&lt;”" in build_measurement_page(result).render_html()


@pytest.mark.parametrize(("timesteps", "is_flagged"), [(20, False), (150, True)])
def test_only_tokens_that_the_model_read_are_checked(timesteps, is_flagged):
    corpus = edit_right_group(pl.when(ROW % 5 == 4).then(TEXT + " | | |").otherwise(TEXT))
    result = measure_corpus(corpus, model="lstm", timesteps=timesteps, only=["form"])
    assert bool(get_check(result, "form").warning) == is_flagged
