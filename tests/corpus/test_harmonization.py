"""Group B holds the same synthetic posts as the others, after an export has changed them."""

import html
import itertools
import json
import re
import string
import textwrap
import unicodedata

import numpy as np
import polars as pl
import pytest

from polar_tf.config.data import DataOptions
from polar_tf.corpus.harmonization import harmonize_text
from polar_tf.corpus.load import load_corpus
from polar_tf.corpus.text_repairs import repair_text
from polar_tf.data.tokens import tokenize
from polar_tf.report.repairs import describe_repairs

WORDS = ["the", "Vote", "today,", "we", "must", "act.", "it's", '"now"', "“so”", "für", "R&D", "20"]
WORDS += ["and", "of", "a\nlaw"]
ACCOUNT_COUNT, POST_COUNT = 14, 8


def generate_texts(words=WORDS):
    rng = np.random.default_rng(0)
    texts = []
    for index in range(ACCOUNT_COUNT * POST_COUNT):
        number = index % 7
        extras = [f"@name{number}", f"#tag{number}", chr(0x1F600 + number)]
        extras.append(f"https://t.co/x{index}")
        parts = [
            *rng.choice(words, rng.integers(3, 50)),
            *(x for x in extras if rng.random() < 0.5),
        ]
        texts.append(" ".join(parts))
    return texts


def read_groups(texts_by_group, columns=(), **options):
    rows = [
        (f"{group}{index // POST_COUNT:02}", group, text)
        for group, texts in texts_by_group.items()
        for index, text in enumerate(texts)
    ]
    posts = pl.DataFrame(rows, ["account_id", "group", "text"], orient="row")
    posts = posts.with_columns(pl.lit(None, pl.String).alias(name) for name in columns)
    options = DataOptions(posts=(posts,), **options)
    return harmonize_text(repair_text(load_corpus(options, pair_only=False), options), options)


def list_tokens(corpus, group):
    texts = corpus.posts.filter(pl.col("account_id").str.starts_with(group))["text"]
    return tokenize(texts).decode_posts(np.arange(len(texts))).to_pylist()


def truncate(text, limit, mark):
    return text[:limit] + mark if len(text) > limit else text


ARTIFACTS = {
    "entities": (html.escape, "character_escapes"),
    "mojibake": (lambda x: x.encode().decode("latin-1"), "mojibake"),
    "literal_newlines": (lambda x: x.replace("\n", "\\n"), "backslash_escapes"),
    "paragraphs": ("<p>{}</p>".format, "html_tags"),
    "bytes": (lambda x: repr(x.encode()), "string_literals"),
    "json": (json.dumps, "string_literals"),
    "cut": (lambda x: truncate(x, 120, ""), "truncation"),
    "cut_with_ellipsis": (lambda x: truncate(x, 120, "…"), "truncation"),
    "cut_at_word": (lambda x: textwrap.shorten(x, 120) if len(x) > 120 else x, "truncation"),
    "no_links": (lambda x: re.sub(r"http\S+", "", x), "lost_links"),
    "no_scheme": (lambda x: x.replace("https://", ""), "lost_links"),
    "expanded_links": (lambda x: x.replace("t.co", "example.org"), "link_targets"),
    "ascii": (lambda x: x.encode("ascii", "ignore").decode(), "lost_non_ascii"),
    "question_marks": (lambda x: x.encode("ascii", "replace").decode(), "lost_non_ascii"),
    "no_emoji": (lambda x: "".join(c for c in x if c < "\U00010000"), "lost_emoji"),
    "no_accents": (lambda x: unicodedata.normalize("NFD", x).replace("\u0308", ""), "lost_accents"),
    "straight_quotes": (lambda x: re.sub("[“”]", '"', x), "quote_style"),
    "lower_case": (str.lower, "lost_case"),
    "no_punctuation": (lambda x: re.sub(f"[{string.punctuation}]", "", x), "lost_punctuation"),
    "mention_placeholder": (lambda x: re.sub(r"@\w+", "@USER", x), "lost_mentions"),
    "no_hashtags": (lambda x: re.sub(r"#\w+", "", x), "lost_hashtags"),
    "no_newlines": (lambda x: x.replace("\n", ""), "lost_newlines"),
    "prefix": ("Post: {}".format, "constant_prefix"),
    "suffix": ("{} (via App)".format, "constant_suffix"),
}


@pytest.mark.parametrize(("convert", "code"), ARTIFACTS.values(), ids=ARTIFACTS)
def test_artifact_gives_same_tokens_in_both_groups(convert, code):
    texts = generate_texts()
    corpus = read_groups({"A": texts, "B": map(convert, texts)})
    assert list_tokens(corpus, "A") == list_tokens(corpus, "B")
    assert any(name.startswith(code) for name in corpus.repairs)
    assert "The repair “" not in describe_repairs(corpus.repairs)


@pytest.mark.parametrize(
    "words", ["Мы за закон сегодня", "我们 今天 支持 法律", "نحن مع هذا القانون"]
)
@pytest.mark.parametrize("name", ["mojibake", "cut_with_ellipsis"])
def test_artifact_is_removed_in_other_scripts(words, name):
    texts = generate_texts(words.split())
    corpus = read_groups({"A": texts, "B": map(ARTIFACTS[name][0], texts)})
    assert list_tokens(corpus, "A") == list_tokens(corpus, "B")


def test_each_groups_loss_is_taken_from_all_groups():
    texts = generate_texts()
    no_links, no_emoji = (map(ARTIFACTS[name][0], texts) for name in ("no_links", "no_emoji"))
    corpus = read_groups({"A": texts, "B": no_links, "C": no_emoji})
    assert list_tokens(corpus, "A") == list_tokens(corpus, "B") == list_tokens(corpus, "C")
    assert corpus.repairs["lost_links"] == 2 * sum("http" in text for text in texts)


def test_post_that_becomes_empty_moves_to_the_ledger():
    texts = ["https://t.co/only", *generate_texts()[1:]]
    corpus = read_groups({"A": texts, "B": map(ARTIFACTS["no_links"][0], texts)})
    assert corpus.ledger.dropped == {"no_text": 2}
    assert corpus.ledger.kept == corpus.posts.height


def test_table_from_ingest_is_repaired_by_account():
    texts = generate_texts()
    columns = ("post_id", "created_at", "lang", "images", "handle", "is_repost", "is_reply")
    corpus = read_groups({"A": texts, "B": map(html.escape, texts)}, columns)
    assert list_tokens(corpus, "A") == list_tokens(corpus, "B")


REAL_DIFFERENCES = {
    "fewer_emoji": lambda i, x: x if i < 4 else ARTIFACTS["no_emoji"][0](x),
    "fewer_capitals": lambda i, x: x if i % 50 == 0 else x.lower(),
    "inclusive_endings": lambda i, x: x.replace("we", "Bürger*innen"),
    "slogan": lambda i, x: f"{x} #slogan",
    "typed_escape": lambda i, x: f"{x} \\n" if i % 3 == 0 else x,
    "shorter_posts": lambda i, x: x if i % 9 == 0 else " ".join(x.split(" ")[-6 - i % 5 :]),
}


@pytest.mark.parametrize("convert", REAL_DIFFERENCES.values(), ids=REAL_DIFFERENCES)
def test_real_difference_is_kept(convert):
    texts = generate_texts()
    assert not read_groups({"A": texts, "B": itertools.starmap(convert, enumerate(texts))}).repairs


def test_other_language_keeps_its_letters():
    english = generate_texts(["we", "Must", "vote", "today"])
    german = generate_texts(["wir", "müssen", "Heute", "wählen"])
    assert not read_groups({"A": english, "B": german}).repairs


def test_absence_in_few_accounts_is_chance():
    texts = generate_texts()
    assert not read_groups({"A": texts, "B": map(str.lower, texts[: 3 * POST_COUNT])}).repairs


def test_flags_turn_the_steps_off():
    texts = generate_texts()
    changed = [text.lower().replace("\n", "\\n") for text in texts]
    corpus = read_groups({"A": texts, "B": changed}, repair_text=False, harmonize=False)
    assert corpus.posts["text"].to_list() == texts + changed
    assert not corpus.repairs


def test_one_accounts_hashtags_do_not_decide_the_variant():
    texts = generate_texts()
    tagged = [f"{x} #local{index // POST_COUNT}" for index, x in enumerate(texts)]
    corpus = read_groups({"A": tagged, "B": (text.replace("#", "") for text in texts)})
    assert list_tokens(corpus, "A")[0] == list_tokens(corpus, "B")[0] + " local 0"


def test_shorter_words_are_no_truncation():
    rng = np.random.default_rng(0)
    vocabularies = {"A": ["longer", "vocabulary"], "B": ["we", "shorter"]}
    texts = {x: map(" ".join, rng.choice(y, (400, 20))) for x, y in vocabularies.items()}
    assert not read_groups(texts).repairs


def test_groups_that_rarely_have_a_feature_do_not_hide_its_loss():
    texts = generate_texts()
    no_emoji = list(map(ARTIFACTS["no_emoji"][0], texts))
    rare = texts[:POST_COUNT] + no_emoji[POST_COUNT:]
    corpus = read_groups({"A": texts, "B": no_emoji} | dict.fromkeys("CDEFGHIJ", rare))
    assert list_tokens(corpus, "A") == list_tokens(corpus, "B") == list_tokens(corpus, "C")
