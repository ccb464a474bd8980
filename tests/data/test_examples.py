"""`ExampleTables` and its views, against a reference of plain Python lists."""

from collections import Counter
from itertools import groupby, pairwise

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polar_tf.config.data import DataOptions
from polar_tf.corpus.corpus import Corpus
from polar_tf.corpus.ledger import Ledger
from polar_tf.data import ngrams, storage
from polar_tf.data.examples import build_example_tables, release_text
from polar_tf.data.validation import validate_group_sizes
from polar_tf.errors import InputError

GROUPS = ("C", "A", "B")
POSTS = st.lists(st.lists(st.sampled_from("abcde"), max_size=9), max_size=14)


def build_tables(posts_by_account, posts_per_example, images=(), groups=GROUPS, **user_columns):
    """Accounts cycle through `groups`. An image is (account_id, post_id, digest)."""
    rows = [
        (f"{account}-{position}", f"{account:02}", " ".join(words))
        for account, posts in enumerate(posts_by_account)
        for position, words in enumerate(posts)
    ]
    schema = dict.fromkeys(["post_id", "account_id", "text"], pl.String)
    posts = pl.DataFrame(rows, schema, orient="row").with_columns(created_at=None, lang=None)
    posts = posts.hstack([pl.Series(name, values) for name, values in user_columns.items()])
    accounts = pl.DataFrame(
        [(f"{index:02}", groups[index % len(groups)]) for index in range(len(posts_by_account))],
        ["account_id", "group"],
        orient="row",
    )
    schema = dict.fromkeys(["account_id", "post_id", "path"], pl.String)
    image_table = pl.DataFrame(images, schema, orient="row")
    corpus = Corpus(posts, accounts, image_table, groups, Ledger(len(rows)))
    digests = {path: path for *_, path in images if path != "unreadable"}
    options = DataOptions(posts_per_example=posts_per_example, min_tokens=5 * posts_per_example)
    return build_example_tables(corpus, digests, options)


def list_ngrams(words):
    return [*words, *map(" ".join, pairwise(words))]


def find_shared_ngrams(post_indices, words, accounts):
    uses = {(accounts[index], name) for index in post_indices for name in list_ngrams(words[index])}
    return {name for name, count in Counter(name for _, name in uses).items() if count >= 2}


def group_posts(post_indices, accounts, size):
    runs = [list(run) for _, run in groupby(sorted(post_indices), accounts.__getitem__)]
    if size is None:
        return runs
    return [run[i : i + size] for run in runs for i in range(0, len(run) - size + 1, size)]


def get_names(tables):
    return tables.ngrams.get_names(tables.tokens.vocabulary).to_list()


def assert_matches_reference(tables, examples, words, accounts):
    assert tables.examples["account"].to_list() == [accounts[posts[0]] for posts in examples]
    assert tables.examples["first_post"].to_list() == [posts[0] for posts in examples]
    ids, offsets = tables.get_example_token_ids()
    assert [tables.tokens.vocabulary.gather(ids[a:b]).to_list() for a, b in pairwise(offsets)] == [
        [word for index in posts for word in words[index]] for posts in examples
    ]
    names, result = get_names(tables), tables.count_ngrams()
    expected = np.zeros((2, len(examples), len(names)), int)
    for row, posts in enumerate(examples):
        for position, index in enumerate(posts):
            for column in (names.index(n) for n in list_ngrams(words[index]) if n in names):
                expected[0, row, column] += 1
                expected[1, row, column] |= 1 << position * min(len(posts), 5) // len(posts)
    assert result.counts.toarray().tolist() == expected[0].tolist()
    assert result.part_masks.tolist() == expected[1][expected[0] > 0].tolist()
    assert (result.counts.dtype, result.counts.indices.dtype) == (np.uint8, np.int32)


@given(st.lists(POSTS, min_size=3, max_size=6), st.integers(1, 7), st.randoms(), st.data())
def test_chained_views_match_reference(posts_by_account, size, random, data):
    words = [post for posts in posts_by_account for post in posts]
    accounts = [account for account, posts in enumerate(posts_by_account) for _ in posts]
    tables = original = build_tables(posts_by_account, size)
    examples = group_posts(range(len(words)), accounts, size)
    examples = [posts for posts in examples if sum(len(words[i]) for i in posts) >= 5 * size]
    names = find_shared_ngrams(range(len(words)), words, accounts)
    operations = st.sampled_from(["rows", "pair", "regroup", "clear", "hide", "refit"])
    for operation in data.draw(st.lists(operations, max_size=4)):
        used_posts = [index for posts in examples for index in posts]
        if operation == "rows":
            rows = random.sample(range(len(examples)), random.randint(0, len(examples)))
            tables, examples = tables.select_rows(np.array(rows, int)), [examples[i] for i in rows]
        elif operation == "pair":
            pair = random.sample(tables.groups, 2)
            tables = tables.select_pair(*pair)
            examples = [posts for posts in examples if GROUPS[accounts[posts[0]] % 3] in pair]
        elif operation == "regroup":
            size = random.choice([None, 1, 2, 3, 7])
            tables, examples = tables.regroup_posts(size), group_posts(used_posts, accounts, size)
        elif operation == "clear":
            mask = np.array([random.random() < 0.3 for _ in words], bool)
            tables = tables.clear_posts(mask)
            words = [[] if masked else post for masked, post in zip(mask, words, strict=True)]
        elif operation == "hide":
            hidden = {word for word in tables.tokens.vocabulary if random.random() < 0.3}
            names = {name for name in names if hidden.isdisjoint(name.split())}
            tables = tables.hide_tokens(tables.tokens.vocabulary.is_in(hidden).to_numpy())
        else:
            tables, names = tables.refit_ngrams(), find_shared_ngrams(used_posts, words, accounts)
    assert sorted(get_names(tables)) == sorted(names)
    assert_matches_reference(tables, examples, words, accounts)
    assert [tables.groups[label] for label in tables.get_units()["label"]] == [
        GROUPS[accounts[posts[0]] % 3] for posts in examples
    ]
    assert tables.accounts.drop("label").equals(original.accounts.drop("label"))
    assert tables.tokens is original.tokens


@pytest.mark.parametrize("block_token_count", [50, 10**6])
def test_count_ngrams_matches_reference_for_any_block_size(monkeypatch, block_token_count):
    monkeypatch.setattr(ngrams, "_BLOCK_TOKEN_COUNT", block_token_count)
    # More examples than 32-bit codes can hold in one block, and enough n-grams to collide.
    words = np.random.default_rng(0).choice(list("abcdefghijklmnopqrst"), (600, 6)).tolist()
    tables = build_tables([words[:300], words[300:]], 1)
    assert_matches_reference(tables, [[i] for i in range(600)], words, [0] * 300 + [1] * 300)


def test_count_ngrams_clips_to_255():
    tables = build_tables([[["a"] * 300]] * 2, 1)
    assert tables.count_ngrams().counts.toarray().tolist() == [[255, 255]] * 2


def test_images_follow_the_examples():
    images = [("00", "0-0", "a"), ("00", "0-2", "leftover"), ("01", "1-1", "b"), ("02", "2-0", "c")]
    tables = build_tables([[list("abcde")] * 3] * 3, 2, images)
    assert tables.select_rows(np.array([2, 0])).images.rows() == [(0, "a", 1), (2, "c", 0)]
    pair = tables.select_pair("B", "C")
    assert pair.images.rows() == [(0, "a", 0), (0, "leftover", -1), (2, "c", 1)]
    assert pair.get_units("picture")["label"].to_list() == [1, 1, 0]
    assert tables.has_images
    assert not tables.regroup_posts(1).has_images


def test_views_reject_repeated_rows_and_unknown_groups():
    tables = build_tables([[list("abcde")]] * 3, 1)
    with pytest.raises(ValueError, match="distinct"):
        tables.select_rows(np.array([1, 1]))
    for pair in ("A", "A"), ("A", "D"):
        with pytest.raises(ValueError, match="two different groups"):
            tables.select_pair(*pair)


def test_folds_are_stratified_for_every_group():
    accounts = build_tables([[list("abcde")]] * 30, 1).accounts
    assert accounts.group_by("label", "fold").len()["len"].to_list() == [2] * 15


def test_user_post_columns_are_stored_under_their_own_names(tmp_path):
    columns = {"example": ["x", "y"], "^user:.*$": ["1", None]}
    storage.save_tables(build_tables([[list("abcde")]] * 2, 1, **columns), tmp_path / "tables")
    tables = storage.load_tables(tmp_path / "tables")
    assert tables.user_post_columns.to_dict(as_series=False) == columns
    assert tables.posts["example"].to_list() == [0, 1]


@given(st.lists(POSTS, min_size=1, max_size=6), st.integers(1, 4))
def test_ledger_counts_leftover_posts_and_short_examples(posts_by_account, size):
    token_counts = [
        sum(map(len, posts[start : start + size]))
        for posts in posts_by_account
        for start in range(0, len(posts) - size + 1, size)
    ]
    short_count = sum(count < 5 * size for count in token_counts)
    ledger = build_tables(posts_by_account, size).ledger
    assert ledger.kept == size * (len(token_counts) - short_count)
    assert ledger.dropped.get("in_short_super_tweet", 0) == size * short_count


def test_example_size_beyond_the_corpus_gives_no_examples():
    tables = build_tables([[list("abcde")] * 3] * 3, 1).regroup_posts(10**12)
    assert tables.count_ngrams().counts.shape[0] == 0


def test_images_are_assigned_by_post_or_round_robin():
    by_post = [("00", "0-2", "second"), ("00", "0-4", "leftover"), ("00", "0-0", "unreadable")]
    by_account = [("01", None, "x"), ("01", None, "y"), ("01", None, "z"), ("02", None, "no posts")]
    post = list("abcde")
    tables = build_tables([[post] * 5, [post] * 4, []], 2, by_post + by_account)
    assert tables.examples["pictures"].to_list() == [[], ["second"], ["x", "z"], ["y"]]
    assert tables.get_units("picture").height == 6
    assert tables.picture_ledger.dropped == {"unreadable": 1}


def test_validate_group_sizes_counts_only_accounts_with_an_example():
    posts_by_account = [[list("abcde")]] * 20
    validate_group_sizes(build_tables(posts_by_account, 1, groups=("A", "B")), "super-tweet")
    posts_by_account[-1] = [["a"]]
    with pytest.raises(InputError, match="'B' has 9 accounts with a super-tweet, of 10"):
        validate_group_sizes(build_tables(posts_by_account, 1, groups=("A", "B")), "super-tweet")


def test_release_text_frees_the_record_batch():
    allocated_bytes = pa.total_allocated_bytes()
    columns = {"post_id": ["an id of over 12 bytes", None], "text": ["word " * 200_000] * 2}
    posts = pl.DataFrame(pa.table(columns))
    corpus = Corpus(posts, pl.DataFrame(), pl.DataFrame(), GROUPS, Ledger(2))
    assert pa.total_allocated_bytes() > allocated_bytes + 1_000_000
    release_text(corpus)
    assert pa.total_allocated_bytes() < allocated_bytes + 1_000_000
    assert corpus.posts.to_dict(as_series=False) == {"post_id": columns["post_id"]}
