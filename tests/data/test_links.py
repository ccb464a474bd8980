import polars as pl
import pytest

from polar_tf.config.data import DataOptions
from polar_tf.data.links import extract_link_words
from polar_tf.data.prepared import prepare_tables
from tests.measurements import make_corpus


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("see https://www.Example.org/Tax-Cuts_now.html today", "example org tax cuts now"),
        ("http://m.example.org/a?utm_source=tool#top", "example org a"),
        ("https://example.org/2020/03/x9f3/rates%20up", "example org rates up"),
        ("https://a.org/one https://t.co/abc https://b.org/two", "a org one b org two"),
        ("http://pbs.twimg.com/media/ETaWn.jpg https://twitter.com/a/status/1", ""),
        ("https://bit.ly/abc https://link", ""),
        ("https://nyti.ms/3aBcD https://youtu.be/a-B_c?t=1 https://a.de/x/tax", "a de x tax"),
        ("https://t.com/story https://fox.com/story", "t com story fox com story"),
        ("example.org has no scheme", ""),
    ],
)
def test_extract_link_words_keeps_only_what_a_post_cites(text, expected):
    words = extract_link_words(pl.Series([text, "https://example.org"]))
    assert words[0].split() == expected.split()


def test_corpus_with_almost_no_links_has_none():
    texts = ["https://example.org", *["https://t.co/abc"] * 100]
    assert extract_link_words(pl.Series(texts)) is None
    assert extract_link_words(pl.Series(texts[:50])).len() == 50


def test_stored_link_words_omit_ignored_terms(tmp_path):
    (tmp_path / "terms.txt").write_text("tax cuts\n")

    def prepare_links(**keywords):
        corpus = make_corpus(lambda *_: " https://example.org/tax-cuts-now")
        options = DataOptions(data_dir=str(tmp_path), **keywords)
        return set(prepare_tables(corpus, options, lambda _: None).tables.links.vocabulary)

    all_words = prepare_links()
    assert all_words - prepare_links(ignore_terms=str(tmp_path / "terms.txt")) == {"tax", "cuts"}
