import json
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import pytest

from polar_tf.errors import InputError

NOON = datetime(2021, 3, 14, 12, 30, tzinfo=UTC)
TWITTER_NOON = "Sun Mar 14 12:30:00 +0000 2021"


def to_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_read_twitter_v1(read):
    user = {"id": 906000000000000100, "id_str": "906000000000000123", "screen_name": "acct_a"}
    tweet = {"created_at": TWITTER_NOON, "user": user, "text": "cut…"}
    result = read(
        to_lines(
            {"limit": {"track": 3}},
            {**tweet, "id_str": "1", "extended_tweet": {"full_text": "a &amp; b &lt;3"}},
            {**tweet, "id_str": "2", "full_text": "full", "in_reply_to_status_id_str": "1"},
            {**tweet, "id_str": "3", "retweeted_status": {"text": "theirs"}},
            {"delete": {"status": {"id": 4}}},
            {**tweet, "id_str": 4},
            {**tweet, "id_str": "5", "user": {**user, "protected": True}},
            {"something": "else"},
        ),
        "a.json",
    )
    assert result.posts.select("account_id", "created_at", "text", "is_reply").rows() == [
        ("906000000000000123", NOON, "a & b <3", False),
        ("906000000000000123", NOON, "full", True),
    ]
    assert result.dropped == {
        "broken": 1,
        "not_a_post": 2,
        "not_public": 1,
        "repost": 1,
        "deleted": 1,
    }


def test_read_twitter_v2(read_path, tmp_path):
    def build_tweet(number, text, **more):
        return {"id": str(number), "author_id": "5", "text": text, **more}

    page = {
        "data": [
            build_tweet(10, "edited", edit_history_tweet_ids=["9", "10"]),
            build_tweet(9, "the first draft", edit_history_tweet_ids=["9"]),
            build_tweet(
                11, "cut…", note_tweet={"text": "long"}, attachments={"media_keys": ["3_1"]}
            ),
            build_tweet(12, "RT @x: y", referenced_tweets=[{"type": "retweeted", "id": "2"}]),
        ],
        "includes": {
            "tweets": [{"id": "2", "author_id": "6", "text": "theirs"}],
            "users": [{"id": "5", "username": "acct_a"}],
            "media": [{"media_key": "3_1", "url": "https://example.org/media/Ab-c.jpg"}],
        },
    }
    content = to_lines(page, {"data": build_tweet(13, "one")}, {"meta": {"result_count": 0}})
    (tmp_path / "a.jsonl").write_text(content)
    (tmp_path / "media").mkdir()
    (tmp_path / "media/Ab-c.jpg").touch()
    result = read_path(tmp_path)
    assert result.posts.select("text", "handle", "images").rows() == [
        ("edited", "acct_a", None),
        ("long", "acct_a", str(tmp_path / "media/Ab-c.jpg")),
        ("one", None, None),
    ]
    assert result.dropped == {"not_a_post": 1, "repost": 1, "duplicate": 1}


def test_v2_repost_is_known_without_its_references(read):
    tweets = [{"id": x, "author_id": "5", "text": x} for x in ("mine", "RT @x: theirs")]
    result = read(to_lines({"data": tweets}), "a.jsonl")
    assert (result["text"], result.dropped) == (["mine"], {"repost": 1})


def test_counts_of_tweets_are_refused(read):
    with pytest.raises(InputError, match=r"No posts.*tweet_count"):
        read(to_lines({"data": [{"start": "2021", "tweet_count": 3}], "meta": {}}), "a.jsonl")


@pytest.mark.parametrize("packed", [False, True])
def test_read_x_archive(read_path, tmp_path, monkeypatch, packed):
    def build_script(key, *items):
        return f"window.YTD.{key}.part0 = " + json.dumps([{key: x} for x in items], indent=2)

    start = "Words that go on for longer than a tweet may & "
    cut = start.replace("&", "&amp;") + "… https://t.co/x"
    tweets = [
        {"id_str": str(n), "created_at": TWITTER_NOON, "full_text": text}
        for n, text in enumerate(["a &amp; b", "RT @x: y", cut])
    ]
    note = {"createdAt": "2021-03-14T12:30:00.000Z", "core": {"text": start + "end"}}
    files = {
        "data/account.js": build_script("account", {"accountId": "5", "username": "acct_a"}),
        "data/tweets.js": build_script("tweet", *tweets[:2]),
        "data/tweets-part1.js": build_script("tweet", tweets[2]),
        "data/note-tweet.js": build_script("noteTweet", note),
        "data/tweets_media/0-abc.jpg": "picture",
        "data/direct-messages.js": to_lines({"user": "5", "text": "secret"}),
        "assets/strings.json": to_lines({"user": "5", "text": "not a post"}),
    }
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
        archive.extractall(tmp_path / "a")
    result = read_path(tmp_path / ("a.zip" if packed else "a"))
    posts = result.posts.sort("post_id")
    assert posts.select("account_id", "text").rows() == [("5", "a & b"), ("5", start + "end")]
    assert Path(posts["images"][0]).read_text() == "picture"
    assert result.ledger == {"read": 3, "kept": 2, "dropped": {"repost": 1}}


def test_read_bluesky_feed(read):
    post = {
        "uri": "at://did:plc:a/app.bsky.feed.post/1",
        "author": {"did": "did:plc:a", "handle": "a.example"},
        "record": {"text": "&amp;", "createdAt": "2999-01-01T00:00:00Z", "embed": {"media": []}},
        "indexedAt": "2021-03-14T12:30:00Z",
    }
    feed = [{"post": post, "reason": {"by": {"did": "did:plc:b"}}}, {"post": post, "reason": {}}]
    result = read(json.dumps({"feed": feed}), "a.json", reposts=True)
    assert result.posts.select("account_id", "is_repost", "text").rows() == [
        ("did:plc:b", True, "&amp;"),
        ("did:plc:a", False, "&amp;"),
    ]
    assert result["created_at"][1] == NOON


def test_bluesky_as_its_python_sdk_saves_it_keeps_its_dates(read):
    post = {"uri": "at://a/1", "author": {"did": "a"}, "record": {"text": "x"}}
    noon = NOON.isoformat()
    content = to_lines(
        {"post": {**post, "record": {"text": "x", "created_at": noon}}},
        {"post": {**post, "uri": "at://a/2", "indexed_at": noon}},
        {"post": post, "reason": {"by": {"did": "b"}, "indexed_at": noon}},
    )
    assert read(content, "a.jsonl", reposts=True)["created_at"] == [NOON] * 3


def test_read_bluesky_jetstream(read, tmp_path):
    def build_event(collection, operation="create", rkey="1", **record):
        commit = {"operation": operation, "collection": f"app.bsky.{collection}", "rkey": rkey}
        stamp = {"did": "did:plc:a", "kind": "commit", "time_us": 1615725000000000}
        return {**stamp, "commit": {**commit, "record": record}}

    (tmp_path / "bafk1.jpg").touch()
    embed = {"images": [{"image": {"$type": "blob", "ref": {"$link": "bafk1"}}}]}
    content = to_lines(
        build_event("feed.like"),
        build_event(
            "feed.post", text="hi", createdAt="0001-01-01T00:00:00Z", langs=["de"], embed=embed
        ),
        build_event("feed.post", rkey="2", text="retracted"),
        build_event("feed.post", "delete", rkey="2"),
        build_event("feed.repost"),
        {"did": "did:plc:a", "kind": "identity"},
    )
    result = read(content, "a.jsonl", images=tmp_path)
    row = ("hi", NOON, "de", str(tmp_path / "bafk1.jpg"))
    assert result.posts.select("text", "created_at", "lang", "images").rows() == [row]
    assert result.dropped == {"not_a_post": 3, "repost": 1, "deleted": 1}


def test_read_mastodon(read):
    def build_status(number, host, **more):
        account = {"id": "1", "acct": "a", "url": f"https://{host}/@a"}
        html = '<p>a &amp; b<br>c <a href="x">#<span>tag</span></a></p><p>d</p>'
        return {"uri": f"https://{host}/{number}", "account": account, "content": html, **more}

    statuses = [
        build_status(1, "one.example"),
        build_status(1, "two.example", visibility="unlisted"),
    ]
    statuses += [build_status(2, "one.example", visibility=x) for x in ("private", "direct")]
    result = read(json.dumps([*statuses, build_status(3, "x", reblog=statuses[0])]), "a.json")
    assert result["text"] == ["a & b\nc #tag\n\nd"] * 2
    assert result["handle"] == ["a@one.example", "a@two.example"]
    assert result.dropped == {"not_public": 2, "repost": 1}


def test_read_reddit(read):
    base = {"author": "acct_a", "created_utc": 1615725000}
    content = to_lines(
        {**base, "id": "3e12", "body": "&gt; a", "created_utc": "1615725000"},
        {**base, "id": "b", "title": "Title", "selftext": "more"},
        {**base, "id": "c", "title": "Only", "selftext": "[removed]"},
        {**base, "id": "d", "body": "[removed]"},
        {**base, "id": "e", "body": "x", "author": "[deleted]"},
    )
    result = read(content, "RC_2021-03")
    assert result["text"] == ["> a", "Title\n\nmore", "Only"]
    assert result["created_at"] == [NOON] * 3
    assert result.dropped == {"no_author": 1, "no_text": 1}


@pytest.mark.parametrize(
    ("name", "good", "reposts", "accounts", "broken"),
    [
        ("twitter-v1-stream.json", 6, 3, 6, 1),
        ("twitter-v1-timeline.json", 3, 1, 1, 0),
        ("twitter-v2-page.jsonl", 100, 47, 96, 0),
        ("twitter-v2-flat.jsonl", 100, 47, 96, 0),
        ("twitter-v2-twarc.csv", 100, 47, 96, 0),
        ("twitter-v2-media.jsonl", 1, 0, 1, 0),
        ("twitter-v2-stream-cut.jsonl", 7, 0, 7, 1),
        ("twitter-minet.csv", 4, 1, 4, 0),
        ("bluesky-feed.json", 123, 2, 97, 0),
        ("bluesky-jetstream.json", 9, 0, 9, 0),
        ("mastodon-2017.json", 20, 0, 19, 0),
        ("mastodon-2025.json", 20, 0, 20, 0),
        ("reddit-comments.zst", 769, 0, 577, 0),
    ],
)
def test_read_real_exports(read_path, real_data, name, good, reposts, accounts, broken):
    result = read_path(real_data / "formats" / name, reposts=True)
    assert (result.ledger["read"] - broken, len(result.errors)) == (good, broken)
    assert sum(result["is_repost"]) == reposts
    assert len(set(result["account_id"])) == accounts
    assert result["created_at"].count(None) == (name == "bluesky-feed.json")  # one from year 0


def test_same_real_tweets_in_three_forms_give_the_same_posts(read_path, real_data):
    names = ("page.jsonl", "flat.jsonl", "twarc.csv")
    page, flat, table = (read_path(real_data / f"formats/twitter-v2-{x}").posts for x in names)
    assert page.height == 53
    assert page.rows() == flat.rows() == table.rows()


def test_real_counts_of_tweets_are_refused(read_path, real_data):
    with pytest.raises(InputError, match=r"No posts.*tweet_count"):
        read_path(real_data / "formats/twitter-v2-counts.jsonl")


def test_real_bluesky_feed_keeps_each_pair_of_post_and_account_once(read_path, real_data):
    result = read_path(real_data / "formats/bluesky-feed.json", reposts=True)
    assert result.posts.select("post_id", "account_id").is_unique().all()
    assert result.dropped["duplicate"] == 123 - 119
