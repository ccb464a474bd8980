import string

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk.tokenize import TweetTokenizer

from polar_tf.data import tokens as tokens_module
from polar_tf.data.tokens import list_tokenizer_changes, split_chunks, split_with_nltk, tokenize


def tokenize_texts(*texts):
    posts = tokenize(pl.Series(texts)).decode_posts(np.arange(len(texts))).to_pylist()
    return [post.split(" ") if post else [] for post in posts]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("OK, it’s #Time!!!!!! @Someone :-)", "ok , it's #time ! ! ! @someone :-)"),
        ("see https://example.org/a?b=1 now", "see <url> now"),
        ("❤️ ❤ 👩🏽‍🚀🇫🇷", "❤ ❤ 👩🏽‍🚀 🇫🇷"),
        ("Q&A; &amp; more", "q & a ; & amp ; more"),
        ("a\x00b\u00a0c\u0085d", "ab c d"),
        ("我爱北京。#天气#很好", "我 爱 北 京 。 #天气 很 好"),
        ("コーヒーを飲むhttps://example.org/x。", "コーヒー を 飲 む <url> 。"),
        ("Привет, мир! नमस्ते दुनिया مرحبا", "привет , мир ! नमस्ते दुनिया مرحبا"),
        ("Bürger*innen, Bürger:innen Bürger_innen", "bürger*innen , bürger:innen bürger_innen"),
        ("Jede*r Lehrer/-innenrat (Ärzt:in).", "jede*r lehrer/-innenrat ( ärzt:in ) ."),
        ("étudiant·e·s élu.e.s, amig@s: col·legi", "étudiant·e·s élu.e.s , amig@s : col·legi"),
        ("re:elect *in* and/in me@s.org", "re : elect * in * and / in me@s.org"),
        ("thanks u/some_name", "thanks @some_name"),
    ],
)
def test_tokenize_normalizes_and_splits(text, expected):
    assert tokenize_texts(text) == [expected.split()]


@given(st.lists(st.text("abdop#@.,!?: ", max_size=25), min_size=1, max_size=30))
def test_tokenize_matches_nltk_on_each_chunk(texts):
    nltk = TweetTokenizer(reduce_len=True, match_phone_numbers=False)
    expected = [[t for chunk in text.split() for t in nltk.tokenize(chunk)] for text in texts]
    assert tokenize_texts(*texts) == expected


@given(st.lists(st.text(), min_size=1, max_size=8))
def test_tokenize_treats_posts_independently(texts):
    assert tokenize_texts(*texts) == [tokenize_texts(text)[0] for text in texts]


def test_ids_descend_by_frequency_and_reserve_zero():
    tokens = tokenize(pl.Series(["b a b", "", "c b a"]))
    assert tokens.vocabulary.to_list() == ["", "b", "a", "c"]
    np.testing.assert_array_equal(tokens.lengths, [3, 0, 3])


def test_tokenize_keeps_text_on_which_nltk_would_time_out():
    text = "1.2-3" * 4000
    assert "".join(tokenize_texts(text)[0]) == text


def generate_chunks(count):
    """Returns seeded random chunks, rich in the sequences that the tokenizer treats specially."""
    fragments = [
        *string.punctuation,
        *"abdopu0138éßÿ“”‘’—–•…🐘🚀\u200d\U0001f3fd",
        *(
            "..",
            "--",
            "aa",
            "http",
            "com",
            "12",
            "u/",
            "word",
            "*in",
            ":innen",
            "@s",
            ".e.s",
            "@",
            "#",
            ".",
            "'",
            "-",
        ),
    ]
    rng = np.random.default_rng(0)
    return ["".join(rng.choice(fragments, length)) for length in rng.integers(0, 8, count)]


def test_fast_path_matches_nltk():
    characters = map(chr, [*range(33, 0x250), *range(0x2000, 0x2070), *range(0x1F300, 0x1F700)])
    chunks = generate_chunks(20_000) + [f"ab{c}c{c}1#{c}{c}".lower() for c in characters]
    expected = [line.split() for line in split_with_nltk(chunks)]
    assert split_chunks(pl.Series(chunks)).to_list() == expected


def test_tokenize_is_independent_of_batch_sizes(monkeypatch):
    chunks = generate_chunks(300)
    texts = pl.Series([" ".join(chunks[start : start + start % 7]) for start in range(300)])
    expected = tokenize(texts)
    monkeypatch.setattr(tokens_module, "_POST_BATCH_SIZE", 7)
    monkeypatch.setattr(tokens_module, "_SPLIT_BATCH_SIZE", 50)
    actual = tokenize(texts)
    assert actual.vocabulary.equals(expected.vocabulary)
    np.testing.assert_array_equal(actual.ids, expected.ids)
    np.testing.assert_array_equal(actual.offsets, expected.offsets)
    np.testing.assert_array_equal(actual.compute_hashes(), expected.compute_hashes())


def test_only_corpora_with_inclusive_endings_get_a_new_cache_key():
    assert list_tokenizer_changes(pl.Series(["Bürgerinnen: innen", "@someone re:elect"])) == []
    assert list_tokenizer_changes(pl.Series(["a", "BÜRGER*INNEN"])) == ["inclusive_endings"]
