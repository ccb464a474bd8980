"""Each collector's export, with invented content."""

import json
from datetime import UTC, datetime

import pandas as pd
import pytest

from polar_tf.errors import InputError

TIME = datetime(2023, 6, 2, 9, 15, tzinfo=UTC)
ISO, UNIX, TWITTER = "2023-06-02T09:15:00Z", 1685697300, "Fri Jun 02 09:15:00 +0000 2023"
TEXT, OTHER = "Plant oaks & elms on Mill Road", "Someone else wrote this"
ESCAPED = TEXT.replace("&", "&amp;")


def to_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def wrap_zeeschuimer(*items):
    return to_lines(*({"id": 1, "timestamp_collected": 1, "data": item} for item in items))


def build_x_tweet(text, protected=False, **legacy):
    user = {"core": {"screen_name": "wren"}, "privacy": {"protected": protected}}
    legacy |= {"user_id_str": "71", "created_at": TWITTER, "full_text": text}
    return {"rest_id": "5", "core": {"user_results": {"result": user}}, "legacy": legacy}


def build_youtube_comment(comment_id, **snippet):
    author = {"authorChannelId": {"value": "UC71"}, "authorDisplayName": "@wren"}
    snippet |= author | {"publishedAt": ISO, "textDisplay": ESCAPED, "channelId": "UC9"}
    return {"id": comment_id, "snippet": snippet}


NOTE = {"note_tweet": {"note_tweet_results": {"result": {"text": TEXT}}}}
APIFY = {"id": "5", "createdAt": TWITTER, "author": {"id": "71", "userName": "wren"}}
APIFY |= {"isReply": False, "isRetweet": False, "entities": {"urls": []}}
APIFY_TWEETS = [
    APIFY | {"fullText": "Plant oaks…", "text": ESCAPED},
    APIFY | {"fullText": OTHER, "text": OTHER, "isRetweet": True},
]
TELEGRAM = {"id": 2, "type": "message", "from_id": "user71", "date": "2023-06-02T12:15:00"}
TELEGRAM |= {"date_unixtime": str(UNIX), "text": OTHER}
ENTITIES = ["Plant ", {"type": "bold", "text": "oaks"}, " & elms on Mill Road"]
CHAT = {"id": 8, "type": "public_supergroup", "messages": [TELEGRAM | {"text": ENTITIES}]}
CHAT["messages"] += [TELEGRAM | {"forwarded_from": None}, {"id": 1, "type": "service", "text": ""}]
TELETHON = {"_": "Message", "id": 2, "peer_id": {"channel_id": 8}, "date": ISO, "post": False}
TELETHON |= {"from_id": {"user_id": 71}, "fwd_from": None, "message": TEXT}
TELETHON_MESSAGES = [TELETHON, TELETHON | {"fwd_from": {"date": ISO}, "message": OTHER}]
TIKTOK = {"id": 7240000000000000123, "username": "wren", "create_time": UNIX}
TIKTOK |= {"video_description": TEXT}
TIKTOK_WEB = {"id": "5", "desc": TEXT, "createTime": str(UNIX)}
INSTAGRAM = {"code": "Cx1", "pk": "5", "taken_at": UNIX, "caption": {"text": TEXT}}
INSTAGRAM_GRAPH = {"shortcode": "Cx1", "owner": {"id": "71"}, "taken_at_timestamp": UNIX}
INSTAGRAM_GRAPH["edge_media_to_caption"] = {"edges": [{"node": {"text": TEXT}}]}
META = {"id": "5", "creation_time": ISO, "text": TEXT, "post_owner": {"id": "71"}}
CROWDTANGLE = {"platformId": "71_5", "date": "2023-06-02 09:15:00", "platform": "Facebook"}
CROWDTANGLE |= {"account": {"id": 3, "platformId": "71"}, "description": OTHER}
V2 = {"id": "5", "author_id": "71", "text": ESCAPED, "created_at": ISO, "conversation_id": "5"}
STATUS = {"uri": "https://m.example/5", "created_at": ISO, "account": {"url": "u71", "id": "1"}}

# By name: the content, the account of its one kept post, and the dropped records.
EXPORTS = {
    "x.ndjson": (
        wrap_zeeschuimer(
            build_x_tweet("Plant oaks…") | NOTE,
            build_x_tweet(OTHER, retweeted_status_result={"result": {"rest_id": "4"}}),
            build_x_tweet(OTHER, protected=True),
            None,
        ),
        "71",
        {"broken": 1, "not_public": 1, "repost": 1},
    ),
    "x-4cat.ndjson": (to_lines(build_x_tweet(ESCAPED)), "71", {}),
    "tiktok.ndjson": (wrap_zeeschuimer(TIKTOK_WEB | {"author": {"id": "71"}}), "71", {}),
    "tiktok-embedded.ndjson": (wrap_zeeschuimer(TIKTOK_WEB | {"author": "wren"}), "wren", {}),
    "tiktok-comments.ndjson": (
        wrap_zeeschuimer({"cid": "5", "text": TEXT, "create_time": UNIX, "user": {"uid": "71"}}),
        "71",
        {},
    ),
    "instagram.ndjson": (
        wrap_zeeschuimer(
            INSTAGRAM | {"id": "5_71"},
            INSTAGRAM | {"user": {"pk": 71}, "caption": None},
            INSTAGRAM | {"product_type": "ad"},
        ),
        "71",
        {"no_text": 1, "not_a_post": 1},
    ),
    "instagram-graph.ndjson": (wrap_zeeschuimer(INSTAGRAM_GRAPH), "71", {}),
    "apify.json": (
        json.dumps([{"noResults": True}, *APIFY_TWEETS], indent=2),
        "71",
        {"not_a_post": 1, "repost": 1},
    ),
    "apify.csv": (pd.json_normalize(APIFY_TWEETS, sep="/").to_csv(), "71", {"repost": 1}),
    "telegram.json": (json.dumps(CHAT, indent=1), "user71", {"not_a_post": 1, "repost": 1}),
    "telegram-account.json": (
        json.dumps(
            {
                "chats": {"list": [{"id": 9, "type": "personal_chat", "messages": [TELEGRAM]}]},
                "left_chats": {"list": [CHAT]},
            }
        ),
        "user71",
        {"not_a_post": 1, "not_public": 1, "repost": 1},
    ),
    "telethon.json": (json.dumps(TELETHON_MESSAGES), "71", {"repost": 1}),
    "telethon.csv": (pd.DataFrame(TELETHON_MESSAGES).to_csv(), "71", {"repost": 1}),
    "tiktok-research.jsonl": (
        to_lines({"data": {"videos": [TIKTOK]}}, {"data": {"videos": []}}),
        "wren",
        {},
    ),
    "tiktok-research.csv": (pd.DataFrame([TIKTOK]).to_csv(), "wren", {}),
    "youtube-threads.json": (
        json.dumps({"items": [{"snippet": {"topLevelComment": build_youtube_comment("U1")}}]}),
        "UC71",
        {},
    ),
    "youtube-comments.json": (json.dumps({"items": [build_youtube_comment("U1")]}), "UC71", {}),
    "youtube-tools.csv": (
        f"id,publishedAt,authorName,text,authorChannelId,isReply\nU1,{ISO},W,{ESCAPED},UC71,0\n",
        "UC71",
        {},
    ),
    "youtube-downloader.jsonl": (
        to_lines(
            {"cid": "U1", "text": TEXT, "time": "1 day ago", "channel": "UC71", "time_parsed": UNIX}
        ),
        "UC71",
        {},
    ),
    "meta.json": (json.dumps({"data": [META]}), "71", {}),
    "meta.csv": (
        pd.json_normalize([META, META | {"shared_post_id": "4"}]).to_csv(),
        "71",
        {"repost": 1},
    ),
    "crowdtangle.csv": (
        "User Name,Facebook Id,Page Created,Post Created,Message,Description\n"
        f",71,2011-01-01 00:00:00,2023-06-02 04:15:00 CDT,{TEXT},{OTHER}\n",
        "71",
        {},
    ),
    "crowdtangle-instagram-from-r.csv": (
        "Account,User.Name,Post.Created,Title,Description\n"
        f"Wren Hall,wren,2023-06-02 10:15:00 BST,,{TEXT}\n",
        "wren",
        {},
    ),
    "crowdtangle.json": (
        json.dumps({"result": {"posts": [CROWDTANGLE | {"message": TEXT}, CROWDTANGLE]}}),
        "71",
        {"no_text": 1},
    ),
    "crowdtangle-instagram.json": (
        json.dumps([CROWDTANGLE | {"platform": "Instagram", "description": TEXT}]),
        "71",
        {},
    ),
    "convokit.jsonl": (
        to_lines(
            *(
                {"id": x, "conversation_id": "a", "speaker": "wren", "text": x, "timestamp": UNIX}
                for x in (TEXT, "[deleted]")
            )
        ),
        "wren",
        {"no_text": 1},
    ),
    "academictwitter.json": (
        json.dumps([V2 | {"referenced_tweets": {}, "lang": {}, "attachments": {"media_keys": {}}}]),
        "71",
        {},
    ),
    "academictwitter-tidy.csv": (
        "tweet_id,author_id,created_at,text,sourcetweet_type,user_protected\n"
        f"5,71,{ISO},{TEXT},quoted,FALSE\n6,71,{ISO},{OTHER},retweeted,FALSE\n7,72,{ISO},x,NA,TRUE\n",
        "71",
        {"not_public": 1, "repost": 1},
    ),
    "v2-compliance.jsonl": (
        to_lines(
            {"data": V2}, {"data": V2 | {"id": "6"}}, {"data": {"delete": {"tweet": {"id": "6"}}}}
        ),
        "71",
        {"not_a_post": 1, "deleted": 1},
    ),
    "rtweet.csv": (
        f"user_id,status_id,created_at,text,is_retweet\nx7100,x5000,{ISO},{ESCAPED},FALSE\n",
        "7100",
        {},
    ),
    "twint.csv": (
        "id,created_at,date,time,timezone,user_id,tweet,retweet\n"
        f"5,2023-06-02 17:15:00 CST,2023-06-02,17:15:00,+0800,71,{TEXT},False\n"
        f"6,2023-06-02 17:15:00 CST,2023-06-02,17:15:00,+0800,71,{OTHER},True\n",
        "71",
        {"repost": 1},
    ),
    "4cat-telegram.csv": (
        "author,body,timestamp,unix_timestamp,author_forwarded_from_name\n"
        f"71,{TEXT},2023-06-02 11:15:00,{UNIX},\n71,{OTHER},2023-06-02 11:15:00,{UNIX},Heron\n",
        "71",
        {"repost": 1},
    ),
    "mastodon-thread.json": (
        json.dumps(
            {
                "ancestors": [STATUS | {"content": "x", "visibility": "private"}],
                "descendants": [
                    STATUS | {"content": f'<p class="quote-inline">RE: link</p><p>{ESCAPED}</p>'}
                ],
            }
        ),
        "u71",
        {"not_public": 1},
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_export_gives_account_time_and_text(read, name):
    content, account_id, dropped = EXPORTS[name]
    result = read(content, name)
    assert result.posts["account_id", "created_at", "text"].rows() == [(account_id, TIME, TEXT)]
    assert result.dropped == dropped


@pytest.mark.parametrize(
    "record",
    [
        {"id": 5, "user": {"id_str": 71}, "text": "RT @heron: Pla…"}
        | {"retweeted_status": {"id": 4, "text": "Pl…", "extended_tweet": {"full_text": ESCAPED}}},
        {"data": [V2 | {"text": "RT @heron: Pla…", "referenced_tweets": [{"type": "retweeted"}]}]}
        | {"includes": {"tweets": [{"text": ESCAPED}]}},
        build_x_tweet("RT @heron: Pla…", retweeted_status_result={"result": NOTE}),
    ],
)
def test_kept_retweet_has_the_whole_text(read, record):
    assert read(to_lines(record), "a.jsonl", reposts=True)["text"] == [f"RT @heron: {TEXT}"]


@pytest.mark.parametrize(
    "content",
    [
        to_lines(V2, V2 | {"id": "6", "in_reply_to_user_id": "9"}),
        "user,text,in_reply_to_user_id\n1,a,\n1,b,9\n",
        to_lines(
            {
                "snippet": {"topLevelComment": build_youtube_comment("U1")},
                "replies": {"comments": [build_youtube_comment("U1.2", parentId="U1")]},
            }
        ),
        to_lines(*({"speaker": "a", "text": "x", "root": "r", "reply-to": x} for x in (None, "r"))),
    ],
)
def test_noreplies_drops_the_reply(read, content):
    result = read(content, "posts", replies=False)
    assert result.ledger == {"read": 2, "kept": 1, "dropped": {"reply": 1}}


def test_telegram_message_ids_are_local_to_their_chat(read):
    chats = [{"id": n, "type": "public_supergroup", "messages": [TELEGRAM]} for n in (8, 9)]
    assert read(to_lines(*chats), "a.jsonl")["post_id"] == ["8/2", "9/2"]


def test_academictwitter_includes_are_not_posts(read_path, tmp_path):
    includes = {"users": [{"id": "9", "username": "heron"}], "tweets": [V2 | {"id": "4"}]}
    for name, value in {"data_": {}, "data_5": [V2], "users_5": includes}.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(value))
    assert read_path(tmp_path)["post_id"] == ["5"]


def test_mastodon_content_warning_precedes_the_text(read):
    status = STATUS | {"spoiler_text": "Trees <3", "content": f"<p>{ESCAPED}</p>"}
    assert read(to_lines(status), "a.jsonl")["text"] == [f"Trees <3\n\n{TEXT}"]


def test_bluesky_links_and_sdk_images_are_restored(read, tmp_path):
    def build_facet(start, end):
        feature = {"uri": "https://trees.example/oak/planting"}
        return {"index": {"byte_start": start, "byte_end": end}, "features": [feature]}

    record = {"text": "é trees.example/oak... here", "facets": [build_facet(3, 23)]}
    record["facets"].append(build_facet(24, 28))
    record["embed"] = {"images": [{"image": {"ref": {"link": "bafk2"}}}]}
    (tmp_path / "bafk2.png").touch()
    post = {"uri": "at://a/1", "author": {"did": "a"}, "record": record}
    result = read(to_lines(post), "a.jsonl", images=tmp_path)
    expected = ("é https://trees.example/oak/planting here", str(tmp_path / "bafk2.png"))
    assert result.posts["text", "images"].rows() == [expected]


@pytest.mark.parametrize(
    ("record", "columns"),
    [
        ({"a": {"b": {"c": {"words": TEXT, "by": 71}}}}, "text=a.b.c.words,account_id=a.b.c.by"),
        ({"by": 71, "a": {"list": [{"b": {"c": TEXT}}]}}, "text=a.list.b.c,account_id=by"),
        ({"data": build_x_tweet(OTHER) | {"en": TEXT}}, "text=data.en"),
        (V2 | {"text": OTHER, "extra": {"en": TEXT}}, "text=extra.en"),
    ],
)
def test_columns_flag_reaches_any_depth(read, record, columns):
    result = read(to_lines(record), "a.jsonl", columns=columns)
    assert result.posts["account_id", "text"].rows() == [("71", TEXT)]


@pytest.mark.parametrize(
    ("record", "path"),
    [
        ({"user": 1, "text": "a", "a": {"b": {"c": 7}}}, "a.b.c"),
        ({"data": [V2 | {"public_metrics": {"like_count": 7}}]}, "public_metrics.like_count"),
        ({"id": "a", "author": "b", "created_utc": UNIX, "body": "c", "score": 7}, "score"),
        ({"data": build_x_tweet("a", favorite_count=7)}, "data.legacy.favorite_count"),
        ({"data": build_x_tweet("a", favorite_count=7)}, "legacy.favorite_count"),
        ({"name": "7", "type": "public_channel", "messages": [TELEGRAM]}, "name"),
    ],
)
def test_post_columns_are_paths_in_json(read, record, path):
    assert read(to_lines(record), "a.jsonl", post_columns=path)[path] == ["7"]
    with pytest.raises(InputError, match=r"--post_columns=no\.such was not used"):
        read(to_lines(record), "a.jsonl", post_columns="no.such")


def test_summary_names_format_columns_and_absent_fields_once(read_path, tmp_path, capsys):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(EXPORTS["crowdtangle.csv"][0])
    read_path(tmp_path)
    log = capsys.readouterr().err
    assert log.count("a.csv and 1 more: read as CrowdTangle, Facebook") == 1
    assert "account_id: Facebook Id\n  handle: User Name\n  created_at: Post Created" in log
    assert "No column for post_id, lang" in log


@pytest.mark.parametrize("options", [{"languages": "en"}, {"since": "2020-01-01"}])
def test_filter_on_a_missing_field_is_an_error(read_path, tmp_path, options):
    (tmp_path / "a.csv").write_text(f"user,text,language_guess,creation_time\n1,a,en,{ISO}\n")
    assert read_path(tmp_path, **options)["text"] == ["a"]
    (tmp_path / "b.csv").write_text("user,text\n1,b\n")
    with pytest.raises(InputError, match=r"needs \w+, but .*b\.csv has none"):
        read_path(tmp_path, **options)


def test_columns_flag_for_the_accounts_table_leaves_a_known_export_alone(read):
    accounts = pd.DataFrame({"id": ["71"], "group": ["A"]})
    result = read(to_lines(V2), "a.jsonl", accounts=accounts, columns="account_id=id")
    assert result.posts["account_id", "group"].rows() == [("71", "A")]


def test_youtube_pages_give_every_reply_and_count_a_thread_without_a_comment(read):
    def build_comment(name, **snippet):
        snippet |= {"authorChannelId": {"value": "UC1"}, "textOriginal": name}
        return {"id": name, "snippet": snippet}

    replies = {"comments": [build_comment(name, parentId="b") for name in "cd"]}
    threads = [
        {"snippet": {"topLevelComment": build_comment("a")}},
        {"snippet": {"topLevelComment": build_comment("b")}, "replies": replies},
        {"snippet": {}},
    ]
    result = read("".join(json.dumps({"items": x}) + "\n" for x in (threads, [])), "a.jsonl")
    assert (result["text"], result["is_reply"]) == (list("abcd"), [False, False, True, True])
    assert result.dropped == {"broken": 1}
