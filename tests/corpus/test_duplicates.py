import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from polar_tf.config.data import DataOptions
from polar_tf.corpus.corpus import Corpus
from polar_tf.corpus.duplicates import merge_duplicate_accounts
from polar_tf.corpus.ledger import Ledger
from polar_tf.corpus.load import load_corpus
from polar_tf.corpus.matching import match_accounts
from polar_tf.data.folds import get_person_indices
from polar_tf.studies.prepare import read_corpus

# The first code point, the number of letters, the word length and the separator.
SCRIPTS = {
    "latin": (0x61, 26, 5, " "),
    "cyrillic": (0x430, 32, 6, " "),
    "han": (0x4E00, 900, 2, ""),
}
EDITS = {
    "none": lambda text: text,
    "mention": lambda text: f"@someone_{len(text)} {text}",
    "link": lambda text: f"{text} https://example.org/articles/{len(text)}/about-a-subject",
    "leading link": lambda text: f"https://example.org/{'a-long-path/' * 9} {text}",
    "case": str.upper,
    "punctuation": lambda text: f"«{text[:9]}、{text[9:].replace(' ', ', ')}»!",
    "word": lambda text: f"{text[: len(text) // 2]}other{text[len(text) // 2 + 3 :]}",
}


def generate_posts(seed, count=20, script="latin"):
    first, letter_count, length, separator = SCRIPTS[script]
    codes = first + np.random.default_rng(seed).integers(letter_count, size=(count, 16, length))
    return [separator.join("".join(map(chr, word)) for word in post) for post in codes]


def make_corpus(texts, **columns):
    """Returns a corpus of `texts` by account id, whose first letter is the group."""
    ids = sorted(texts)
    accounts = pl.DataFrame({"account_id": ids, "group": [x[0] for x in ids], **columns})
    posts = pl.DataFrame({"account_id": ids, "text": [texts[x] for x in ids]}).explode("text")
    posts = posts.with_columns(post_id=pl.int_range(pl.len()).cast(pl.String))
    pictures = posts.select("account_id", "post_id", path="post_id")
    return Corpus(posts, accounts, pictures, ("a", "b"), Ledger(posts.height))


def merge_accounts(texts, **columns):
    return merge_duplicate_accounts(make_corpus(texts, **columns), DataOptions())


@pytest.mark.parametrize("script", SCRIPTS)
@pytest.mark.parametrize("edit", EDITS)
def test_near_copy_in_other_group_is_same_person(script, edit):
    posts = generate_posts(0, script=script)
    texts = {"a0": posts, "a1": generate_posts(1, script=script), "b0": [*map(EDITS[edit], posts)]}
    merged = merge_accounts(texts)
    assert get_person_indices(merged.accounts).tolist() == [0, 1, 0]
    assert merged.repairs == {"duplicate_accounts": 1}


@pytest.mark.parametrize("clone_count", [15, 200])
def test_clones_leave_the_corpus_as_it_was_without_them(clone_count):
    texts = {"a0": generate_posts(0), "b0": generate_posts(1)}
    clones = {f"a0-{n}": [f"{text} @user{n}" for text in texts["a0"]] for n in range(clone_count)}
    merged, expected = merge_accounts(texts | clones), make_corpus(texts)
    assert merged.posts.drop("post_id").equals(expected.posts.drop("post_id"))
    assert merged.accounts["account_id"].to_list() == ["a0", "b0"]
    assert merged.pictures.height == merged.ledger.kept == 40
    assert merged.ledger.dropped == {"duplicate_account": 20 * clone_count}
    assert merged.repairs == {"duplicate_accounts": clone_count}


@pytest.mark.parametrize(("shared_count", "expected"), [(8, ["a0", "a1"]), (13, ["a1"])])
def test_account_is_merged_into_a_larger_one_that_has_most_of_its_posts(shared_count, expected):
    posts = generate_posts(0, 500)
    subset = posts[-shared_count:] + generate_posts(1, 20 - shared_count)
    assert merge_accounts({"a0": subset, "a1": posts}).accounts["account_id"].to_list() == expected


def test_slogans_greetings_and_templates_merge_nothing():
    slogan, other_slogan = generate_posts(0, 2)
    texts = {f"a{n}": [slogan] for n in range(100)}
    texts |= {f"a{n}": [slogan, other_slogan] * 5 for n in range(100, 200)}
    texts |= {f"b{n}": ["Good morning, everyone!"] for n in (0, 1)}
    texts |= {f"b{n}": [f"{slogan} @user{x}" for x in range(30)] for n in (2, 3)}
    texts |= {f"b{n}": ["", "\0", "yes", "no", "https://example.org/a-link"] * 9 for n in (4, 5)}
    texts |= {"b6": generate_posts(1), "b7": generate_posts(1)[:1]}
    corpus = make_corpus(texts)
    assert merge_duplicate_accounts(corpus, DataOptions()) is corpus


@pytest.mark.parametrize("post_count", [10, 200])
def test_template_with_varying_words_merges_nothing(post_count):
    [template] = generate_posts(0, 1)
    texts = {
        f"a{n}": [f"{template} {post[:30]}" for post in generate_posts(n + 1, post_count)]
        for n in range(40)
    }
    assert not merge_accounts(texts).repairs


def test_posts_that_only_begin_alike_merge_nothing():
    starts = generate_posts(0, 20)
    texts = {
        f"a{n}": [" ".join([x, *generate_posts([n, i], 8)]) for i, x in enumerate(starts)]
        for n in (1, 2)
    }
    assert not merge_accounts(texts).repairs


def test_two_small_accounts_with_the_same_otherwise_unseen_posts_are_merged():
    assert merge_accounts({"a0": generate_posts(0, 1), "a1": generate_posts(0, 1)}).repairs


def test_small_account_does_not_connect_two_large_ones():
    shared = generate_posts(0, 10)
    texts = {"a0": shared + generate_posts(1), "a1": shared + generate_posts(2), "b0": shared}
    assert get_person_indices(merge_accounts(texts).accounts).tolist() == [0, 1, 0]


def test_duplicates_join_given_people_and_folds():
    texts = {x: generate_posts(n) for n, x in enumerate(["a0", "a1", "b1", "b2"])}
    texts["b0"] = texts["a0"][:15]
    merged = merge_accounts(texts, person_id=[None, "q", "p", "p", None], fold=list("01223"))
    assert get_person_indices(merged.accounts).tolist() == [0, 1, 0, 0, 4]
    assert merged.accounts["fold"].to_list() == list("01003")
    assert merged.repairs == {"duplicate_accounts": 1, "duplicate_accounts_moved": 2}


def test_duplicates_join_matched_pairs():
    texts = {"a0": generate_posts(0), "a1": generate_posts(1), "b0": generate_posts(2)}
    merged = merge_accounts(texts | {"b1": texts["a0"]}, region=list("xyxy"))
    matched = match_accounts(merged, DataOptions(match_on="region", posts_per_example=5))
    assert get_person_indices(matched.accounts).tolist() == [0, 0, 0, 0]


@pytest.mark.parametrize(("is_enabled", "account_count"), [(True, 2), (False, 3)])
def test_read_corpus_obeys_merge_duplicates(is_enabled, account_count):
    corpus = make_corpus({"a0": generate_posts(0), "a1": generate_posts(0), "b": generate_posts(1)})
    options = DataOptions(posts=corpus.posts, accounts=corpus.accounts, merge_duplicates=is_enabled)
    assert read_corpus(options).accounts.height == account_count


@settings(max_examples=20)
@given(
    st.lists(
        st.tuples(st.integers(0, 3), st.sampled_from("ab"), st.sampled_from([*EDITS])), min_size=1
    ),
    st.randoms(),
)
def test_one_account_per_author_and_group_remains_in_any_post_order(specifications, random):
    texts = {
        f"{group}{author}-{index}": [*map(EDITS[edit], generate_posts(author))]
        for index, (author, group, edit) in enumerate(specifications)
    }
    accounts = merge_accounts(texts).accounts
    assert [x[:2] for x in accounts["account_id"]] == sorted({x[:2] for x in texts})
    authors = [x[1] for x in accounts["account_id"]]
    assert get_person_indices(accounts).tolist() == [*map(authors.index, authors)]
    shuffled = {x: random.sample(posts, len(posts)) for x, posts in texts.items()}
    assert merge_accounts(shuffled).accounts.equals(accounts)


def test_members_of_congress_who_share_talking_points_are_not_merged(real_data):
    directory = real_data / "corpora/congress-covid"
    options = DataOptions(posts=directory / "posts.parquet", accounts=directory / "accounts.csv")
    corpus = load_corpus(options)
    assert merge_duplicate_accounts(corpus, options) is corpus
