import json
import unicodedata

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polar_tf.readers.text import count_repairs, decode_text

TEXT = "It’s “fine”\nnaïve 🌳"


def decode(*texts):
    return decode_text(pl.Series(texts), "unknown")[0].to_list()


@pytest.mark.parametrize(
    "encoded",
    [
        repr(TEXT.encode()),
        json.dumps(TEXT),
        json.dumps(TEXT, ensure_ascii=False),
        TEXT.encode().decode("latin-1"),
        TEXT.encode().decode("mac-roman"),
        "<p>It&rsquo;s “fine”<br/>na&#239;ve <a href='x'>🌳</a></p>",
        "<b>It’s</b> “fine”\nnaïve 🌳&nbsp;",
        "It&#8217;s “fine”\nna&#xEF;ve 🌳",
        "It<U+2019>s <U+201C>fine<U+201D>\nnaïve <U+0001F333>",
        TEXT.encode().decode("cp1252", "replace"),
        TEXT.encode().decode("cp1252", "ignore"),
        TEXT.encode().decode("cp1251"),
        unicodedata.normalize("NFD", TEXT),
        "It&amp;rsquo;s &amp;amp;ldquo;fine&#8221;\nna&iuml;ve 🌳",
        TEXT.encode("ascii", "backslashreplace").decode(),
        f"<p>{TEXT}</p>",
        "It\\u2019s “fine”\nnaïve \\ud83c\\udf33",
        repr(["It’s ", {"type": "bold", "text": "“fine”"}, "\nnaïve 🌳"]),
        json.dumps(["It’s ", {"type": "bold", "text": "“fine”"}, "\nnaïve 🌳"]),
    ],
)
def test_decode_text_restores_what_was_typed(encoded):
    assert decode("plain", encoded) == ["plain", TEXT]


@pytest.mark.parametrize(
    "text",
    [
        '"Yes we can"',
        "b'day wishes",
        "a < b > c",
        "<p> opens a tag",
        "[1, 2]",
        "C:\\users",
        "NÃO",
        "AMANHÃ… MAÇÃ É BOA",
        "„groß“",
        "<div> needs a </div>",
        "use <br> here",
        'print("\\n")',
        "Q&A; R&D;",
        "ВСЁ РІВНО",
    ],
)
def test_decode_text_keeps_lookalikes(text):
    assert decode("plain", text) == ["plain", text]


def test_column_of_json_strings_loses_its_quotes():
    assert decode('"a"', '"b"', '"c"') == ["a", "b", "c"]


@given(st.text(st.characters(categories=["L", "N", "So"]), min_size=1))
def test_bytes_literal_round_trips(text):
    assert decode(repr(text.encode())) == decode(text)


def test_bytes_literal_does_not_hide_a_repost(read):
    assert read("user,text\n1,b'mine'\n1,b'RT @a: theirs'\n")["text"] == ["mine"]


def test_repairs_are_counted_by_post():
    texts = pl.Series(["R&amp;D", "<p>a &#39;b&#39;</p>", "cafÃ©", "b'x'", "b'y'", None])
    counts = count_repairs(decode_text(texts, "unknown")[1])
    assert {code: count for code, count in counts.items() if count} == {
        "string_literals": 2,
        "html_tags": 1,
        "character_escapes": 1,
        "mojibake": 1,
    }


def test_norepair_text_undoes_only_the_escapes_of_xml(read):
    result = read("user,text\n1,<p>cafÃ© &#39; &amp;amp;</p>\n", repair_text=False)
    assert result["text"] == ["<p>cafÃ© &#39; &amp;</p>"]
