import numpy as np
import polars as pl
import pytest

from polar_tf.errors import InputError
from polar_tf.readers.term_lists import read_dictionary, read_terms

EXPECTED = {"tax": ["tax*", "word"], "guns": ["*gun", "second amendment"]}


def write_file(directory, name, content, encoding="utf-8"):
    (directory / name).write_text(content, encoding)
    return str(directory / name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "d.yaml",
            "# comment\ntax: [tax*, word]\nguns:\n\t- *gun  # comment\n\t- second amendment\n",
        ),
        ("d.yml", "tax: tax*\nguns: *gun, second amendment\nＴax.: word\n"),
        ("d.json", '{"tax": ["tax*", "word"], "guns": ["*gun", "second amendment"]}'),
        ("d.csv", "topic,term\ntax,tax*\ntax,word\nguns,*gun\nguns,second amendment\n"),
        (
            "d.csv",
            "Title\n\nWord;Category;Note\ntax*;tax;x\nword;;\n*gun, second amendment;guns;\n",
        ),
        ("d.tsv", "tax\tguns\ntax*\t*gun\nword\tsecond amendment\n"),
        ("d.csv", "topic,term 1,term 2\ntax,tax*,word\nguns,*gun,second amendment\n"),
    ],
)
def test_read_dictionary_reads_each_layout(tmp_path, name, content):
    assert read_dictionary(write_file(tmp_path, name, content), None) == EXPECTED


def test_read_dictionary_reads_python_objects():
    assert read_dictionary(EXPECTED, None) == EXPECTED
    assert read_dictionary(pl.DataFrame(EXPECTED), None) == EXPECTED
    for convert in (pl.Series, np.array, iter):
        assert read_dictionary({k: convert(v) for k, v in EXPECTED.items()}, None) == EXPECTED


def test_yaml_scalars_stay_text_and_nested_keys_are_joined(tmp_path):
    content = "no: [on, 007, 1.10, null, '#a, b']\n2020:\n  - vote\n  - fraud: [rigged]\n"
    assert read_dictionary(write_file(tmp_path, "d.yaml", content, "utf-16"), None) == {
        "no": ["on", "007", "1.10", "null", "#a, b"],
        "2020": ["vote"],
        "2020.fraud": ["rigged"],
    }


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("d.yaml", "a:\n  - x\n  - #metoo\n", "line 3: YAML reads this hashtag"),
        ("d.yaml", "a: [x,\n  #metoo\n  ]\n", "hashtag"),
        ("d.yaml", "a: &b [x]\nc: *b\n", "line 1: & or !"),
        ("d.yaml", "a:\n  x\n  y\n", "line 2: 'x y' continues"),
        ("d.yaml", "a: [x]\nb:\n", "'b' has no terms"),
        ("d.yaml", "- x\n- y\n", "must map each topic"),
        ("d.csv", "", "has no topics"),
        ("d.csv", "Thema,Wort\ntax,a\ntax,b\ntax,c\n", "'Thema', 'tax', 'tax' is not"),
        ("d.csv", 'tax,"a, b"\nguns,"c, d"\n', "is not a topic's name"),
    ],
)
def test_read_dictionary_names_the_cause_of_an_error(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read_dictionary(write_file(tmp_path, name, content), None)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.txt", "\ufeff# comment\r\n#tag\r\n\r\n word \r\nSmith, Inc\r\n"),
        ("t.csv", '#tag\nword\n"Smith, Inc"\n'),
        ("t.csv", 'term\n#tag\nword\n"Smith, Inc"\n'),
        ("t.csv", 'Group,Term\nA,#tag\nA,word\nB,"Smith, Inc"\n'),
    ],
)
def test_read_terms_reads_lines_and_tables(tmp_path, name, content):
    terms = read_terms(write_file(tmp_path, name, content), "ignore_terms", None)
    assert terms == ["#tag", "word", "Smith, Inc"]


def test_read_terms_rejects_empty_column_of_terms(tmp_path):
    with pytest.raises(InputError, match="no terms under the header"):
        read_terms(write_file(tmp_path, "t.csv", "term,note\n,a\n"), "ignore_terms", None)
