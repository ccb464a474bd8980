import json
import os
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import polars as pl
import pytest

from polar_tf.config.inputs import IngestOptions, InputOptions
from polar_tf.corpus.load import load_corpus
from polar_tf.errors import InputError
from polar_tf.readers import chunk
from polar_tf.studies.ingest import ingest, ingest_and_print, write_follower_sample

FOLLOWERS = ["A=a.txt", "B=b.txt"]


@pytest.fixture(autouse=True)
def write_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    header = "id,user,label,date,text,images\n"
    Path("1.csv").write_text(header + '1,a,D,2020-01-01,"x\n&amp;amp;",p.jpg|q.jpg\n2,b,R,,y,\n')
    Path("2.csv").write_text(header + "2,b,R,,y,\n3,b,,,RT @a: x,\n4,b,,2020-01-02,z,\n")
    Path("a.txt").write_text("\n".join(map(str, range(1, 101))))
    Path("b.txt").write_text("\n".join(map(str, range(91, 121))))


def test_command_prints_the_ledger_without_tensorflow():
    flags = ["--posts=?.csv", "--out=out/posts.parquet"]
    run = [sys.executable, "-X", "importtime", "-m", "polar_tf.ingest", *flags]
    done = subprocess.run(run, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout) == {
        "read": 5,
        "kept": 3,
        "dropped": {"repost": 1, "duplicate": 1},
    }
    assert "polars" in done.stderr
    assert "tensorflow" not in done.stderr
    assert [path.name for path in Path("out").iterdir()] == ["posts.parquet"]
    assert pl.read_parquet("out/posts.parquet")["group"].to_list() == ["D", "R", "R"]


@pytest.mark.parametrize("out", ["out.parquet", "out.csv", "out.tsv", "out.jsonl"])
def test_posts_table_gives_the_same_corpus_as_its_sources(monkeypatch, out):
    monkeypatch.setattr(chunk, "_MERGED_ROWS", 1)
    monkeypatch.setattr("polar_tf.corpus.spool.MAX_MEMORY_BYTES", 0)
    ingest(InputOptions(posts="?.csv"), Path(out))
    direct, converted = (load_corpus(InputOptions(posts=posts)) for posts in ("?.csv", out))
    assert direct.pictures.height == 2
    for table in ("posts", "accounts", "pictures"):
        assert getattr(converted, table).rows() == getattr(direct, table).rows()


@pytest.mark.parametrize("out", ["out.parquet", "out.csv", "out.jsonl"])
@pytest.mark.parametrize(
    ("options", "names"),
    [({}, "old new lone"), ({"max_posts": 2}, "new lone"), ({"min_posts": 2}, "old new")],
)
def test_image_only_posts_survive_conversion(out, options, names):
    rows = [f"{user}{day},{user},{user},2020-01-0{day},x," for user in "abc" for day in (2, 3)]
    rows += ["1,a,a,2020-01-01,,old.jpg", "2,a,a,2020-01-04,,new.jpg", "3,d,b,,,lone.jpg"]
    rows += ["4,c,c,2020-01-04,,third-group.jpg"]
    Path("1.csv").write_text("\n".join(["id,user,label,date,text,images", *rows]))
    source = InputOptions(posts="1.csv", groups="a,b", **options)
    ledger = ingest(source, Path(out))
    direct, converted = load_corpus(source), load_corpus(InputOptions(posts=out))
    assert {Path(path).stem for path in direct.pictures["path"]} == set(names.split())
    assert converted.pictures.rows() == direct.pictures.rows()
    assert ledger == {"read": 10, "kept": 4, "dropped": {"no_text": 4, "other_group": 2}}
    assert converted.ledger.kept == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"posts": ["1.csv", "a.txt"], "out": "out.csv"}, "No posts"),
        ({"posts": "1.csv", "out": "1.csv"}, "overwrite"),
        ({"posts": ".", "out": "1.csv"}, "overwrite"),
        ({"posts": "1.csv", "out": "out.xlsx"}, "--out must be"),
        ({}, "--posts is missing"),
        ({"followers": ["A=a.txt", "B=a.txt"]}, "in the other list too"),
        ({"followers": ["A=a.txt", "B=1.csv"]}, "one list holds ids and the other handles"),
        ({"followers": ["A=a.txt"]}, "twice"),
        ({"followers": ["a.txt", "b.txt"]}, "NAME=FILE"),
        ({"since": "01/02/2020"}, "--since must be a date"),
        ({"columns": "txt=a"}, "not 'txt'"),
        ({"encoding": "klingon"}, "--encoding"),
    ],
)
def test_invalid_input_writes_nothing(options, message):
    before = sorted(Path().iterdir())
    with pytest.raises(InputError, match=message):
        ingest_and_print(IngestOptions(**options))
    assert sorted(Path().iterdir()) == before


def draw_sample(**options):
    counts = write_follower_sample(InputOptions(followers=FOLLOWERS, **options), Path("s.csv"))
    return counts, pl.read_csv("s.csv")


def test_sample_leaves_out_followers_of_both_and_excluded_accounts():
    Path("bots.txt").write_text("120\n")
    counts, table = draw_sample(sample_size=50, exclude_accounts="bots.txt")
    assert counts["followers"] == {
        "listed": {"A": 100, "B": 30},
        "both": 10,
        "only": {"A": 90, "B": 20},
        "sampled": {"A": 50, "B": 19},
    }
    assert set(table.filter(group="A")["account_id"]) < set(range(1, 91))
    assert set(table.filter(group="B")["account_id"]) == set(range(101, 120))
    assert table["account_id"].is_unique().all()


def test_follower_list_skips_title_and_rejects_invalid_line():
    Path("b.txt").write_text("Followers of B\nV1\n200\n201\n")
    assert draw_sample()[0]["followers"]["listed"]["B"] == 2
    Path("b.txt").write_text("200\nrate limit\n201\n")
    with pytest.raises(InputError, match="'rate limit'"):
        draw_sample()


def test_sample_depends_on_the_seed_and_not_on_the_order_of_a_list():
    first = draw_sample(sample_size=10)[1]
    Path("a.txt").write_text(json.dumps({"ids": list(range(100, 0, -1))}))
    assert draw_sample(sample_size=10)[1].equals(first)
    assert not draw_sample(sample_size=10, seed=1)[1].equals(first)


@pytest.mark.parametrize("out", ["out.parquet", "out.csv", "out.tsv", "out.jsonl"])
def test_ingest_can_be_repeated_with_its_output_among_the_inputs(capsys, out):
    for _ in range(2):
        ingest_and_print(IngestOptions(posts=".", out=out))
        assert json.loads(capsys.readouterr().out)["read"] == 5
    assert load_corpus(InputOptions(posts=".")).ledger.read == 5
    assert f"{out}, which ingest wrote" in capsys.readouterr().err


def test_directory_of_only_ingest_outputs_is_read():
    for name in "12":
        ingest(InputOptions(posts=f"{name}.csv"), Path(f"converted/{name}.parquet"))
    assert load_corpus(InputOptions(posts="converted")).ledger.read == 4


def test_ingest_writes_post_columns_last():
    Path("1.csv").write_text("user,text,Row,images\na,x,7,\nb,,8,p.jpg\n")
    ingest(InputOptions(posts="1.csv", post_columns="row"), Path("out.csv"))
    assert pl.read_csv("out.csv")[:, -2:].to_dict(as_series=False) == {
        "is_reply": [False, False],
        "row": [7, 8],
    }


@pytest.mark.skipif(sys.platform != "linux", reason="requires O_TMPFILE")
def test_killed_ingest_leaves_no_files():
    script = """
import os, signal
from pathlib import Path
import polars as pl
from polar_tf.config.inputs import InputOptions
from polar_tf.corpus import spool
from polar_tf.studies.ingest import ingest

def write_and_kill(batch, file, write=pl.DataFrame.write_ndjson):
    write(batch, file)
    os.kill(os.getpid(), signal.SIGKILL)

spool.MAX_MEMORY_BYTES = 0
pl.DataFrame.write_ndjson = write_and_kill
ingest(InputOptions(posts="1.csv"), Path("out/posts.jsonl"))
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -signal.SIGKILL
    assert list(Path("out").iterdir()) == []


@pytest.mark.parametrize("read", [load_corpus, lambda options: ingest(options, Path("out.csv"))])
def test_only_images_of_kept_posts_are_unpacked_and_privately(monkeypatch, read):
    monkeypatch.setenv("XDG_CACHE_HOME", "cache")
    for account in "123":
        tweets = [{"id": f"{account}0", "full_text": "a"}, {"id": "9", "full_text": "RT @x: b"}]
        with zipfile.ZipFile(f"{account}.zip", "w") as archive:
            archive.writestr("data/account.js", json.dumps([{"account": {"accountId": account}}]))
            archive.writestr("data/tweets.js", json.dumps(tweets))
            for tweet in tweets:
                archive.writestr(f"data/tweets_media/{tweet['id']}-a.jpg", tweet["id"])
    Path("accounts.csv").write_text("account_id,group\n1,A\n2,B\n3,B\n")
    Path("withdrew.txt").write_text("3\n")
    previous_umask = os.umask(0o022)
    try:
        read(InputOptions(posts="*.zip", accounts="accounts.csv", exclude_accounts="withdrew.txt"))
    finally:
        os.umask(previous_umask)
    images = list(Path("cache").rglob("*.jpg"))
    assert sorted(path.read_text() for path in images) == ["10", "20"]
    private_paths = [*images, images[0].parent, *Path().glob("out.csv")]
    assert {path.stat().st_mode & 0o077 for path in private_paths} == {0}


def test_post_columns_of_an_output_have_no_role_when_it_is_read():
    record = {"id": "a", "author": "b", "created_utc": 1.6e9, "title": "c", "selftext": "d"}
    Path("1.jsonl").write_text(json.dumps(record | {"user_id": 7}))
    options = {"post_columns": "title,user_id"}
    ingest(InputOptions(posts="1.jsonl", **options), Path("first.csv"))
    ingest(InputOptions(posts="first.csv", **options), Path("second.csv"))
    assert pl.read_csv("second.csv")["account_id", "text", "title"].rows() == [("b", "c\n\nd", "c")]
