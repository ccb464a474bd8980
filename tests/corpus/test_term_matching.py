import fnmatch
import unicodedata

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from polar_tf.config.data import DataOptions
from polar_tf.corpus import term_matching
from polar_tf.corpus.term_matching import TermMatcher
from polar_tf.errors import InputError
from polar_tf.report.repairs import describe_keywords, describe_repairs
from polar_tf.studies.prepare import read_corpus
from polar_tf.studies.provenance import build_provenance

# A term, the texts that match it, and the texts that do not.
MATCHES = [
    (
        "tax",
        ["TAX!", "#Tax", "anti-tax", "ｔａｘ", "the tax’s", "a\ntax"],
        ["taxi", "@tax", "syntax"],
    ),
    ("flücht*", [unicodedata.normalize("NFD", "FLÜCHTLINGE"), "#Flüchtling"], ["geflüchtet"]),
    ("*gun*", ["shotguns"], ["https://t.co/agunb", "@shotgun"]),
    ("wom?n", ["women"], ["womn", "womxxn"]),
    ("questions?", ["Questions? Call"], ["questions"]),
    ("de*ion", ["deportation"], ["deportations", "de portation"]),
    ("health care", ["Health-care", "health \n care", "#HealthCare"], ["health. Care", "health"]),
    ("build * wall", ["build the wall"], ["build wall", "build the big wall"]),
    ("#metoo", ["#MeToo", "#me_too"], ["metoo"]),
    ("@*", ["hi @jo"], ["hi jo"]),
    ("http*", ["see https://t.co/x"], ["see"]),
    ("straße", ["STRASSE"], []),
    ("οδός", ["ΟΔΌΣ"], []),
    ("iklim", ["İKLİM"], []),
    ("asile", ["d'asile", "l’asile"], []),
    ("can", ["can"], ["can't"]),
    ("bürger", ["Bürger*innen", "Bürger:innen"], ["Bürgerin"]),
    ("शरण", ["शरण दो"], ["शरणार्थी"]),
    ("移民*", ["反对移民政策", "#移民#"], ["移动民"]),
    ("コロナ＊", ["新型コロナウイルス", "ｺﾛﾅ"], []),
    ("covid", ["新型COVID対策"], []),
    ("ภาษี", ["ขึ้นภาษีอีก"], ["ภาษา"]),
    ("👍", ["yes👍🏽"], []),
    ("u.s.", ["the U.S. is"], ["ups!"]),
    ("(a|b)+", ["(a|b)+"], ["a", "ab"]),
    ("^[x$", ["^[x$"], ["x"]),
]

REMOVALS = [
    ("Vote today. Paid for by Team Voss.", "Vote today."),
    ("Vote today - Team Voss", "Vote today"),
    ("Vote\n\nTEAM VOSS\n\ntoday", "Vote\n\ntoday"),
    ("Vote (Team Voss) today #TeamVoss #now", "Vote today #now"),
    ("“Voss’s” plan, anti-voss-led too", "plan, too"),
    ("Voss: we  vote", "we  vote"),
    ("你好。转发微博", "你好。"),
    ("你转发微博好", "你好"),
    (" Vossberg  stays ", " Vossberg  stays "),
    ("Voss!", ""),
]


def test_find_terms_follows_the_documented_rules():
    texts = [text for _, matching, other in MATCHES for text in matching + other]
    matches = TermMatcher([term for term, *_ in MATCHES], "test").find_terms(pl.Series(texts))
    pairs = {(MATCHES[term][0], texts[post]) for post, term in matches.iter_rows()}
    assert {(term, text) for term, matching, _ in MATCHES for text in matching} - pairs == set()
    assert {(term, text) for term, _, other in MATCHES for text in other} & pairs == set()


@settings(max_examples=10)
@given(
    st.lists(st.lists(st.text("ab", min_size=1, max_size=3), max_size=5), min_size=1, max_size=6),
    st.lists(
        st.lists(
            st.sampled_from(["a", "ab", "a*", "*b", "a*a", "*ab*", "?b"]), min_size=1, max_size=3
        ),
        min_size=1,
        max_size=4,
    ),
)
def test_find_terms_agrees_with_fnmatch(posts, terms):
    expected = {
        (post_index, term_index)
        for post_index, words in enumerate(posts)
        for term_index, globs in enumerate(terms)
        for start in range(len(words) - len(globs) + 1)
        if all(map(fnmatch.fnmatchcase, words[start:], globs, strict=False))
    }
    matcher = TermMatcher(list(map(" ".join, terms)), "test")
    assert set(matcher.find_terms(pl.Series(list(map(" ".join, posts)))).rows()) == expected


def test_remove_terms_leaves_no_trace(monkeypatch):
    monkeypatch.setattr(term_matching, "_BATCH_SIZE", 4)
    matcher = TermMatcher(["paid for by", "team voss", "voss", "转发微博"], "test")
    texts, expected = zip(*REMOVALS, strict=True)
    assert matcher.remove_terms(pl.Series(texts)).to_list() == list(expected)
    assert set(matcher.find_terms(pl.Series(texts))["post"]) == set(range(10)) - {8}


@pytest.mark.parametrize("term", ["*", " - ", "移*民"])
def test_matcher_rejects_term_that_cannot_match_as_intended(term):
    with pytest.raises(InputError, match="--keywords"):
        TermMatcher([term], "--keywords")


def build_options(texts_by_group, **options):
    rows = [
        (f"{group}{account}", group, f"{text} {group}{account}x{index}" if index else text)
        for group, texts in texts_by_group.items()
        for account in range(14)
        for index, text in enumerate(texts)
    ]
    posts = pl.DataFrame(rows, ["account_id", "group", "text"], orient="row")
    return DataOptions(posts=(posts,), merge_duplicates=False, **options)


def test_ignored_terms_are_removed_before_keywords_are_matched(tmp_path):
    (tmp_path / "ignore.txt").write_text("Asylum Office\n")
    texts = ["Asylum Office", "the Asylum Office says", "asylum now", "no match"]
    options = build_options(
        {"A": texts, "B": texts}, keywords="asyl*,flücht*", ignore_terms=tmp_path / "ignore.txt"
    )
    corpus = read_corpus(options)
    assert corpus.posts["text"].str.starts_with("asylum now").to_list() == [True] * 28
    assert corpus.ledger.dropped == {"only_ignored_terms": 28, "no_keyword": 56}
    assert "(1 in all) were removed from 56 posts" in describe_repairs(corpus.repairs)
    assert "“asyl*” or “flücht*”" in describe_keywords(build_provenance(options, {}))


def test_terms_match_in_group_that_lost_its_accents(tmp_path):
    (tmp_path / "ignore.txt").write_text("schöne\n")
    texts = {
        "A": [f"{start} schöne Flüchtlinge für" for start in "abcdefgh"],
        "B": [f"{start} schone Fluchtlinge fur" for start in "abcdefgh"],
    }
    options = build_options(texts, keywords="flücht*", ignore_terms=tmp_path / "ignore.txt")
    assert read_corpus(options).posts["text"].str.contains("^. Flu?chtlinge").sum() == 2 * 14 * 8


def test_keywords_that_match_nothing_in_a_group_are_an_error():
    with pytest.raises(InputError, match="group 'B' matches --keywords=tax"):
        read_corpus(build_options({"A": ["a tax"], "B": ["taxes"]}, keywords="tax"))
