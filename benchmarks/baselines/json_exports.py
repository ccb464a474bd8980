"""Synthetic JSON exports, and for each a `json.loads` loop that takes the same fields.

The filler keys stand for the fields that polar_tf does not read.
"""

import itertools
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl


class Row(NamedTuple):
    id: str
    user: str
    text: str
    unix: int
    iso: str
    twitter: str


@dataclass(frozen=True)
class Export:
    """How to write and read one format.

    Attributes:
        wrap, unwrap: Convert between records and a page or document. None is JSON Lines.
        page_size: Records on each line. None is a single indented document.
    """

    build: Callable[[Row], dict[str, Any]]
    extract: Callable[[dict[str, Any]], tuple]
    wrap: Callable[[list], Any] | None = None
    unwrap: Callable[[Any], list] | None = None
    page_size: int | None = None
    is_in_0_1: bool = False  # whether polar_tf 0.1.0 reads it


def build_filler(count: int) -> dict[str, Any]:
    return {f"other_field_{n}": [f"value {n}", n, False][n % 3] for n in range(count)}


FILLER = {count: build_filler(count) for count in (2, 8, 20, 45)}
LINK = {"url": "https://t.co/a1B2c3D4e5", "expanded_url": "https://example.org/" + "a" * 60}
ENTITIES = {"entities": {"urls": [LINK | {"indices": [10, 33]}] * 2, "hashtags": []}}


def build_tweet_v1(row: Row) -> dict[str, Any]:
    """As in a real stream, half are retweets and hold a second tweet."""
    user = {"id_str": row.user, "screen_name": f"u{row.user[-5:]}"} | FILLER[45]
    tweet = {"created_at": row.twitter, "id_str": row.id, "full_text": row.text, "lang": "en"}
    tweet |= {"user": user} | FILLER[20] | ENTITIES
    return tweet | ({"retweeted_status": tweet} if int(row.id) % 2 else {})


def build_tweet_x(row: Row) -> dict[str, Any]:
    user = {"core": {"screen_name": f"u{row.user[-5:]}"}, "legacy": FILLER[45]}
    legacy = {"user_id_str": row.user, "created_at": row.twitter, "full_text": row.text}
    legacy |= {"lang": "en"} | FILLER[20] | ENTITIES
    tweet = {"rest_id": row.id, "core": {"user_results": {"result": user}}, "legacy": legacy}
    return {"data": tweet | FILLER[8]} | FILLER[8]


def extract_tweet_x(record: dict[str, Any]) -> tuple:
    tweet, legacy = record["data"], record["data"]["legacy"]
    handle = tweet["core"]["user_results"]["result"]["core"]["screen_name"]
    flags = "retweeted_status_result" in legacy, "in_reply_to_status_id_str" in legacy
    fields = legacy["user_id_str"], legacy["created_at"], legacy["full_text"], legacy["lang"]
    return tweet["rest_id"], handle, *fields, *flags


def extract_youtube_thread(thread: dict[str, Any]) -> tuple:
    snippet = (comment := thread["snippet"]["topLevelComment"])["snippet"]
    author = snippet["authorChannelId"]["value"], snippet["authorDisplayName"]
    return comment["id"], *author, snippet["publishedAt"], snippet["textOriginal"]


def get_values(record: dict[str, Any], *keys: str) -> tuple:
    return tuple(map(record.get, keys))


# fmt: off
EXPORTS = {
    "Twitter v1.1": Export(
        build_tweet_v1,
        lambda x: (x["id_str"], x["user"]["id_str"], x["created_at"], x["full_text"], x["lang"],
                   "retweeted_status" in x),
        is_in_0_1=True,
    ),
    "Twitter v2": Export(
        lambda r: {"id": r.id, "author_id": r.user, "created_at": r.iso, "text": r.text,
                   "lang": "en", "edit_history_tweet_ids": [r.id]} | ENTITIES | FILLER[8],
        lambda x: get_values(x, "id", "author_id", "created_at", "text", "lang",
                             "referenced_tweets"),
        lambda xs: {"data": xs, "meta": {}}, lambda x: x["data"], 100, is_in_0_1=True,
    ),
    "Bluesky Jetstream": Export(
        lambda r: {"did": f"did:plc:{r.user}", "time_us": r.unix * 10**6, "kind": "commit",
                   "commit": {"operation": "create", "collection": "app.bsky.feed.post",
                              "rkey": r.id, "record": {"createdAt": r.iso, "langs": ["en"],
                                                       "text": r.text}} | FILLER[2]},
        lambda x: (x["did"], x["commit"]["rkey"],
                   *get_values(x["commit"]["record"], "createdAt", "text", "langs", "reply")),
        is_in_0_1=True,
    ),
    "Reddit": Export(
        lambda r: {"id": r.id, "author": r.user, "created_utc": r.unix, "body": r.text,
                   "parent_id": "t1_a"} | FILLER[45],
        lambda x: get_values(x, "id", "author", "created_utc", "body", "parent_id"),
        is_in_0_1=True,
    ),
    "Mastodon": Export(
        lambda r: {"uri": f"https://m.example/{r.id}", "created_at": r.iso, "language": "en",
                   "content": f"<p>{r.text}</p>", "visibility": "public",
                   "account": {"url": f"https://m.example/@{r.user}", "acct": r.user} | FILLER[20]}
                  | FILLER[20],
        lambda x: (*get_values(x, "uri", "created_at", "content", "language"), x["account"]["url"]),
        is_in_0_1=True,
    ),
    "academictwitteR": Export(
        lambda r: {"id": r.id, "author_id": r.user, "created_at": r.iso, "text": r.text,
                   "lang": "en", "referenced_tweets": {}, "attachments": {"media_keys": {}}}
                  | ENTITIES | FILLER[8],
        lambda x: get_values(x, "id", "author_id", "created_at", "text", "lang",
                             "referenced_tweets"),
        list, list,
    ),
    "Zeeschuimer X": Export(build_tweet_x, extract_tweet_x),
    "Zeeschuimer TikTok": Export(
        lambda r: {"data": {"id": r.id, "desc": r.text, "createTime": r.unix,
                            "author": {"id": r.user, "uniqueId": f"u{r.user}"} | FILLER[20],
                            "video": FILLER[45], "music": FILLER[8]} | FILLER[20]} | FILLER[8],
        lambda x: (*get_values(x["data"], "id", "desc", "createTime"),
                   *get_values(x["data"]["author"], "id", "uniqueId")),
    ),
    "Zeeschuimer Instagram": Export(
        lambda r: {"data": {"code": f"C{r.id}", "pk": r.id, "taken_at": r.unix,
                            "caption": {"text": r.text} | FILLER[8],
                            "user": {"pk": r.user, "username": f"u{r.user}"} | FILLER[20]}
                           | FILLER[45]} | FILLER[8],
        lambda x: (*get_values(x["data"], "code", "taken_at"), x["data"]["caption"]["text"],
                   *get_values(x["data"]["user"], "pk", "username")),
    ),
    "Apify": Export(
        lambda r: {"id": r.id, "text": r.text, "fullText": r.text, "createdAt": r.twitter,
                   "lang": "en", "isReply": False, "isRetweet": False,
                   "author": {"id": r.user, "userName": f"u{r.user[-5:]}"} | FILLER[20]}
                  | ENTITIES | FILLER[20],
        lambda x: (*get_values(x, "id", "fullText", "createdAt", "lang", "isReply", "isRetweet"),
                   *get_values(x["author"], "id", "userName")),
        list, list,
    ),
    "Telegram Desktop": Export(
        lambda r: {"id": int(r.id[-9:]), "type": "message", "date": r.iso[:19],
                   "date_unixtime": str(r.unix), "from": "A", "from_id": f"user{r.user}",
                   "text": r.text, "text_entities": [{"type": "plain", "text": r.text}]},
        lambda x: get_values(x, "id", "type", "from_id", "date_unixtime", "text", "forwarded_from",
                             "reply_to_message_id"),
        lambda xs: {"type": "public_supergroup", "id": 1, "messages": xs}, lambda x: x["messages"],
    ),
    "Telethon": Export(
        lambda r: {"_": "Message", "id": int(r.id[-9:]), "date": r.iso, "message": r.text,
                   "peer_id": {"_": "PeerChannel", "channel_id": int(r.user[-9:])},
                   "from_id": None, "fwd_from": None, "reply_to": None} | FILLER[20],
        lambda x: (*get_values(x, "id", "date", "message", "from_id", "fwd_from", "reply_to"),
                   x["peer_id"]["channel_id"]),
        list, list,
    ),
    "TikTok Research API": Export(
        lambda r: {"id": int(r.id), "username": f"u{r.user}", "create_time": r.unix,
                   "video_description": r.text} | FILLER[8],
        lambda x: get_values(x, "id", "username", "create_time", "video_description"),
        lambda xs: {"data": {"videos": xs}}, lambda x: x["data"]["videos"], 100,
    ),
    "YouTube Data API": Export(
        lambda r: {"snippet": {"topLevelComment": {"id": f"U{r.id}", "snippet": {
            "authorChannelId": {"value": f"UC{r.user}"}, "authorDisplayName": f"@u{r.user}",
            "publishedAt": r.iso, "textOriginal": r.text, "textDisplay": r.text,
        } | FILLER[8]} | FILLER[2]} | FILLER[2]} | FILLER[2],
        extract_youtube_thread,
        lambda xs: {"items": xs}, lambda x: x["items"], 100,
    ),
    "Meta Content Library": Export(
        lambda r: {"id": r.id, "creation_time": r.iso, "text": r.text, "lang": "en",
                   "post_owner": {"id": r.user, "username": f"u{r.user}"} | FILLER[2],
                   "statistics": FILLER[8]} | FILLER[8],
        lambda x: (*get_values(x, "id", "creation_time", "text", "lang", "shared_post_id"),
                   *get_values(x["post_owner"], "id", "username")),
        lambda xs: {"data": xs}, lambda x: x["data"], 100,
    ),
    "CrowdTangle API": Export(
        lambda r: {"platformId": f"1_{r.id}", "date": r.iso, "message": r.text,
                   "account": {"platformId": r.user, "handle": f"u{r.user}"} | FILLER[8],
                   "statistics": FILLER[20]} | FILLER[8],
        lambda x: (*get_values(x, "platformId", "date", "message"),
                   *get_values(x["account"], "platformId", "handle")),
        lambda xs: {"result": {"posts": xs}}, lambda x: x["result"]["posts"], 100,
    ),
    "ConvoKit": Export(
        lambda r: {"id": r.id, "conversation_id": r.id, "text": r.text, "speaker": f"u{r.user}",
                   "meta": FILLER[8], "reply-to": None, "timestamp": r.unix, "vectors": []},
        lambda x: get_values(x, "id", "speaker", "timestamp", "text", "reply-to"),
    ),
}
# fmt: on


def write_export(export: Export, batches: Iterable[pl.DataFrame], path: Path) -> None:
    time = pl.col("created_at").dt
    columns = (
        *("post_id", "account_id", "text", time.epoch("s").alias("unix")),
        time.to_string("%Y-%m-%dT%H:%M:%SZ").alias("iso"),
        time.to_string("%a %b %d %H:%M:%S +0000 %Y").alias("twitter"),
    )
    values = (export.build(Row(*row)) for batch in batches for row in batch.select(columns).rows())
    with path.open("w") as file:
        if export.wrap and not export.page_size:
            file.write(json.dumps(export.wrap(list(values)), indent=1))
            return
        if export.wrap:
            values = map(export.wrap, itertools.batched(values, export.page_size, strict=False))
        file.writelines(json.dumps(value) + "\n" for value in values)


def read_with_json_loop(name: str, path: Path) -> int:
    export = EXPORTS[name]
    with path.open(encoding="utf-8") as file:
        values = (
            [json.load(file)] if export.wrap and not export.page_size else map(json.loads, file)
        )
        records = (
            itertools.chain.from_iterable(map(export.unwrap, values)) if export.unwrap else values
        )
        return len(list(map(export.extract, records)))
