import random
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

from polar_tf.config.inputs import InputOptions
from polar_tf.corpus import filters
from polar_tf.corpus.load import load_corpus
from polar_tf.errors import InputError

POSTS = """post_id,account_id,handle,created_at,lang,text
10,1,acct_a,2020-01-01,en,ten
9,1,acct_a,2020-01-01,en-GB,nine
3,1,acct_a,2021-01-01,es,@acct_b three
4,2,acct_b,2020-06-01,en,four
5,2,acct_b,2020-06-02,en,RT @acct_a: ten
6,3,acct_c,2020-06-03,en,six
7,4,acct_d,2020-06-04,en,seven
"""
ACCOUNTS = "account_id,group\n1,Red\n2,Blue\n3,Blue\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(posts=POSTS, accounts=ACCOUNTS, **options):
        for name, content in {"posts": posts, "accounts": accounts}.items():
            if isinstance(content, str):
                Path(f"{name}.csv").write_text(content, encoding="utf-8")
            options[name] = f"{name}.csv" if isinstance(content, str) else content
        return load_corpus(InputOptions(**options))

    return load


def create_files(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


def test_posts_are_sorted_and_every_row_is_accounted_for(load):
    corpus = load()
    assert corpus.posts["post_id"].to_list() == ["9", "10", "3", "4", "6"]
    assert corpus.posts["created_at"][0] == datetime(2020, 1, 1, tzinfo=UTC)
    assert corpus.groups == ("Blue", "Red")
    dropped = {"repost": 1, "account_in_no_group": 1}
    assert corpus.ledger.as_dict() == {"read": 7, "kept": 5, "dropped": dropped}


@pytest.mark.parametrize(
    ("options", "kept", "dropped"),
    [
        ({"since": "2020-01-01T00:00:01"}, "3 4 6", {"before_since": 2}),
        ({"until": "2021-01-01"}, "9 10 4 6", {"after_until": 1}),
        ({"languages": "EN"}, "9 10 4 6", {"other_language": 1}),
        ({"replies": False}, "9 10 4 6", {"reply": 1}),
        ({"max_posts": 2}, "10 3 4 6", {"over_max_posts": 1}),
        ({"min_posts": 2, "reposts": True}, "9 10 3 4 5", {"too_few_posts": 1}),
        ({"exclude_accounts": "bots.txt"}, "9 10 3 4", {"excluded_account": 1}),
    ],
)
def test_each_filter_is_a_line_of_the_ledger(load, monkeypatch, options, kept, dropped):
    monkeypatch.setattr(filters, "_PARTITION_ROWS", 2)
    Path("bots.txt").write_text("# bots\n@ACCT_C\n")
    corpus = load(**options)
    assert corpus.posts["post_id"].to_list() == kept.split()
    assert dropped.items() <= corpus.ledger.dropped.items()
    assert corpus.ledger.kept == corpus.posts.height
    assert corpus.accounts["account_id"].to_list() == sorted(set(corpus.posts["account_id"]))


def test_order_of_files_and_rows_changes_nothing(load):
    header, *rows = POSTS.splitlines()
    rows += ["4,2,acct_b,2020-06-01,en,four in full", ",1,,2020-02-02,,x", ",1,,2020-02-02,,y"]
    results = []
    for seed in range(4):
        random.Random(seed).shuffle(rows)
        for name, part in (("a.csv", rows[:4]), ("b.csv", rows[4:])):
            Path(name).write_text("\n".join([header, *part]))
        corpus = load(["b.csv", "a.csv", "*a.csv"])
        results.append((corpus.posts.rows(), list(corpus.ledger.dropped.items())))
    assert all(result == results[0] for result in results)
    assert "four in full" in corpus.posts["text"]
    assert corpus.ledger.dropped["duplicate"] == 1


def test_posts_without_ids_or_dates_keep_the_order_of_the_file(load):
    texts = ["same", "same", *"zyxwvutsrqp"]
    corpus = load("user,tweet\n2,b\n" + "".join(f"1,{text}\n" for text in texts))
    assert corpus.posts["text"].to_list() == [*texts, "b"]
    assert corpus.posts["post_id"].is_unique().all()


def test_accounts_match_by_handle_and_groups_in_any_case(load):
    accounts = "Party;Screen Name\nRed;@ACCT_A\n blue ;https://x.com/acct_b\nBlue;acct_c\nBlue;z\n"
    corpus = load(accounts=accounts, groups="red,BLUE")
    assert corpus.groups == ("Red", "Blue")
    assert corpus.posts.join(corpus.accounts, on="account_id")["group"].sort().to_list() == [
        *["Blue"] * 2,
        *["Red"] * 3,
    ]
    assert corpus.accounts.height == 4


def test_pandas_categories_may_be_ids_and_bands(load):
    ids, ages = pd.Categorical([1, 2]), pd.cut([20, 70], [0, 50, 100])
    corpus = load(accounts=pd.DataFrame({"user_id": ids, "group": ["A", "B"], "age": ages}))
    assert corpus.accounts["account_id", "age"].rows() == [("1", "(0, 50]"), ("2", "(50, 100]")]


def test_corpus_accounts_round_trip(load):
    accounts = load().accounts
    assert load(accounts=accounts).accounts.equals(accounts)


def test_handle_of_digits_is_not_taken_for_an_id(load):
    assert load(POSTS.replace("acct_d", "1")).posts.height == 5


def test_groups_may_come_from_the_posts(load):
    posts = "user,label,text\nAcct,D,a\n@acct,,b\nb,R,c\nc,I,d\nd,,e\n"
    corpus = load(posts, None, groups="R,D")
    assert corpus.accounts.rows() == [("@acct", "D"), ("b", "R")]
    assert corpus.posts["account_id"].to_list() == ["@acct", "@acct", "b"]
    assert corpus.ledger.dropped == {"account_in_no_group": 1, "other_group": 1}


def test_accounts_table_keeps_optional_columns(load, tmp_path):
    table = "account_id,group,sex,fold,user_id,profile_image\n1,A,F,1.0,x,p/1.jpg\n2,A,M,2,y,\n"
    corpus = load(accounts=table, columns="group=sex")
    assert corpus.accounts.to_dict(as_series=False) == {
        "account_id": ["1", "2"],
        "group": ["F", "M"],
        "fold": ["1", "2"],
        "profile_image": [str(tmp_path / "p/1.jpg"), None],
        "user_id": ["x", "y"],
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"posts": Path("nowhere")}, "nowhere does not exist"),
        ({"posts": ()}, "--posts is missing"),
        ({"accounts": Path("nowhere.csv")}, "nowhere.csv does not exist"),
        ({"accounts": None}, "No account has a group"),
        ({"accounts": ""}, "no account_id column"),
        ({"accounts": "account_id,side\n1,a\n"}, "no group column .found: account_id, side"),
        ({"accounts": "account_id,group\n"}, "holds no accounts"),
        ({"accounts": "account_id,group\n1,a\n2,A\n"}, "only one group"),
        ({"accounts": ACCOUNTS + "4,Green\n"}, "3 groups: Blue, Green, Red.*--groups"),
        ({"accounts": ACCOUNTS + "1,Blue\n"}, "account 1 is in both Blue and Red"),
        ({"accounts": ACCOUNTS + "acct_a,Blue\n"}, "account 1 is in both groups"),
        ({"accounts": ACCOUNTS + "4,Blue,x\n"}, "line 5: 3 fields"),
        ({"accounts": ACCOUNTS + ",Blue\n"}, "line 5: account_id is empty"),
        ({"accounts": ACCOUNTS + "9.06E+17,Blue\n"}, "line 5.*rounded"),
        ({"accounts": "account_id,group,fold\n1,a,0\n1,a,1\n"}, "different fold"),
        ({"accounts": "account_id,group\n8,a\n9,b\n"}, "No account of the posts"),
        ({"accounts": "account_id,group\n1,a\n9,b\n"}, "No post of the group b"),
        ({"posts": "user,group,text\n1,a,x\n1,b,y\n", "accounts": None}, "in both a and b"),
        ({"groups": "Red,Green"}, "names Green, but the groups are Blue, Red"),
        ({"since": "2030-01-01"}, "No post is left.*5 before_since"),
        ({"posts": pl.DataFrame({"user": [9.06e17], "text": ["a"]})}, "rounded"),
        ({"posts": 5}, "path or a data frame"),
    ],
)
def test_invalid_input_raises_with_the_cause(load, options, message):
    with pytest.raises(InputError, match=message):
        load(**options)


@pytest.mark.parametrize("read_csv", [pl.read_csv, pd.read_csv])
def test_data_frames_equal_files(load, read_csv):
    from_files = load()
    from_frames = load(read_csv("posts.csv"), read_csv("accounts.csv"))
    assert from_frames.posts.equals(from_files.posts)
    assert from_frames.accounts.equals(from_files.accounts)


def test_pandas_nulls_mixed_types_and_surrogates_are_read(load):
    text = pd.Series(["a\ud83d", 7, "c"], dtype=object)
    corpus = load(pd.DataFrame({"user": [1.0, 2.0, None], "text": text}))
    assert corpus.posts.select("account_id", "text").rows() == [("1", "a\ufffd"), ("2", "7")]


def test_directory_may_hold_other_files(load, capsys):
    Path("notes.txt").write_text("Collected in spring.\n")
    Path("empty.csv").write_text("user,text\n")
    Path("posts.csv").write_text(POSTS + "8,1\n")
    corpus = load(Path())
    assert corpus.posts.height == 5
    assert ["notes.txt" in corpus.parse_errors[0], "line 9" in corpus.parse_errors[1]] == [
        True,
        True,
    ]
    assert "posts.csv, line 9: 2 fields" in capsys.readouterr().err


def test_images_are_assigned_to_posts_and_accounts(load, tmp_path):
    create_files(
        "i/10.jpg", "i/10-b.PNG", "i/acct_b/4.jpg", "i/3/9.jpg", "i/2/x.jpg", "i/notes.txt"
    )
    create_files("i/5.jpg", "i/2/5-repost.jpg", "i/7.jpg", "i/4/x.jpg", "i/8.jpg")
    corpus = load(POSTS + "8,3,acct_c,2020-06-05,en,\n", images="i")
    assert {(a, p, str(Path(x).relative_to(tmp_path))) for a, p, x in corpus.pictures.rows()} == {
        ("1", "10", "i/10.jpg"),
        ("1", "10", "i/10-b.PNG"),
        ("2", "4", "i/acct_b/4.jpg"),
        ("2", None, "i/2/x.jpg"),
        ("3", None, "i/3/9.jpg"),  # post 9 is another account's
        ("3", "8", "i/8.jpg"),
    }


def test_images_named_in_a_table_are_kept_even_if_missing(load, tmp_path):
    cells = ["a b.jpg, c.png", "['d.jpg', 'e.jpg']", "f|https://example.org/g.jpg", "[]"]
    corpus = load("user,text,images\n2,x,\n" + "".join(f'1,x,"{cell}"\n' for cell in cells))
    names = ["a b.jpg", "c.png", "d.jpg", "e.jpg", "f"]
    assert sorted(corpus.pictures["path"]) == [str(tmp_path / name) for name in names]


@pytest.mark.parametrize("name", ["i/cat.jpg", "i/notes.txt"])
def test_image_directory_without_matches_raises(load, name):
    create_files(name)
    with pytest.raises(InputError, match="no picture in"):
        load(images="i")


@pytest.mark.parametrize("spell", [str, {1: "acct_a", 2: "@Acct_B", 3: "acct_c", 9: "z"}.get])
def test_followers_of_both_are_left_out(load, spell):
    Path("a.txt").write_text("\n".join(map(spell, [1, 3, 9, 1])))
    Path("b.csv").write_text("\n".join(["user_id", *map(spell, [3, 2])]), encoding="utf-16")
    corpus = load(accounts=None, followers=["A=a.txt", "B=b.csv"])
    assert corpus.accounts["account_id", "group"].rows() == [("1", "A"), ("2", "B")]
    assert corpus.ledger.dropped["follows_both"] == 1
    counts = {"listed": {"A": 3, "B": 2}, "both": 1, "only": {"A": 2, "B": 1}}
    assert corpus.followers.as_dict() == counts


def test_congress_as_published_needs_no_accounts_table(real_data):
    corpus = load_corpus(InputOptions(posts=real_data / "congress/as-published", reposts=True))
    assert corpus.ledger.as_dict() == {"read": 22_302, "kept": 22_302, "dropped": {}}
    assert (corpus.accounts.height, corpus.groups) == (12, ("D", "R"))
    assert (
        "Scarlet & Gray\rCongressional"
        in corpus.posts.filter(post_id="857216634305605633")["text"][0]
    )


@pytest.mark.parametrize("pattern", [".", "**/*.csv", "*", "{root}", "{root}/**"])
@pytest.mark.parametrize("run_directory", [".", "runs/ngram-0123abcd"])
def test_search_skips_own_outputs_with_a_message(load, tmp_path, capsys, pattern, run_directory):
    outputs = ["report/tables", "earlier/1/private", "synthetic_corpus"]
    outputs = [f"{run_directory}/{x}" for x in outputs] + [f"d/super_tweets/{'0a' * 8}/tables"]
    for directory in [*outputs, f"{run_directory}/mine", "other/report"]:
        create_files(f"{directory}/posts.csv")
        Path(directory, "posts.csv").write_text(f"user,text\n1,{directory}\n2,x\n")
    Path(run_directory, "run.json").write_text('{"format_version": 1, "fingerprint": "0"}')
    texts = set(load([pattern.format(root=tmp_path)]).posts["text"])
    assert texts == {f"{run_directory}/mine", "other/report", "x"}
    assert "synthetic_corpus" in capsys.readouterr().err
    for named in ("synthetic_corpus", "synthetic_corpus/posts.csv", "synthetic_corpus/*.csv"):
        assert load([f"{run_directory}/{named}"]).posts.height == 2


def test_image_search_skips_a_work_directory(load):
    create_files("i/10.jpg", "i/run/report/9.png")
    Path("i/run/run.json").write_text('{"format_version": 1, "fingerprint": "0"}')
    Path("i/run").rename("i/1")
    assert load(images="i").pictures["post_id"].to_list() == ["10"]


def test_post_columns_follow_the_fixed_columns_as_text(load):
    posts = pl.DataFrame({"user": [2, 1], "text": ["b", "a"], "Rank": [7, None], "x": ["p", "q"]})
    corpus = load(posts, post_columns="x,rank")
    assert corpus.posts.columns[5:] == ["x", "rank"]
    assert corpus.posts["text", "x", "rank"].rows() == [("a", "q", None), ("b", "p", "7")]
    assert load(posts).posts.equals(corpus.posts[:, :5])
    with pytest.raises(InputError, match="--post_columns=topic was not used"):
        load(posts, post_columns="topic")


@pytest.mark.parametrize(("groups", "expected"), [("", "ABCD"), ("d,A,B", "DAB")])
def test_load_corpus_keeps_any_number_of_groups_on_request(groups, expected):
    posts = pl.DataFrame({"user": list("abcd"), "group": list("ABCD"), "text": "x"})
    options = InputOptions(posts=posts, groups=groups)
    corpus = load_corpus(options, pair_only=False)
    assert (corpus.groups, corpus.posts.height) == (tuple(expected), len(expected))
    with pytest.raises(InputError, match="two"):
        load_corpus(options)


def test_accounts_match_in_any_unicode_form(load):
    accounts = "account_id,group,fold\nmu\u0308ller,Red,１\n2,Ｒｅｄ,1\n3,Blue,0\n"
    corpus = load("user,text\nmüller,a\n2,b\n3,c\n", accounts)
    assert (corpus.posts.height, corpus.groups) == (3, ("Blue", "Red"))
    assert set(corpus.accounts["fold"]) == {"0", "1"}


def test_excluded_handle_that_resembles_a_header_hides_no_other(load):
    Path("bots.txt").write_text("acct_c\ntitle\n")
    assert load(exclude_accounts="bots.txt").ledger.dropped["excluded_account"] == 1
