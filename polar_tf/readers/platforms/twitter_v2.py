"""Twitter API v2: pages and stream messages as sent, or as twarc and academictwitteR save them."""

from collections.abc import Mapping
from typing import Any

import msgspec

from polar_tf.readers.formats.json_records import get_path
from polar_tf.readers.platforms.post import Platform, Post, build_schema

# Without one of these, a record with `author_id` and `text` is a row of a plain table.
_DISTINCTIVE_KEYS = {
    *("referenced_tweets", "conversation_id", "edit_history_tweet_ids", "public_metrics"),
    *("note_tweet", "attachments", "entities", "reply_settings", "__twarc"),
}


class Absent(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    """The {} that R writes for a missing value."""

    def __bool__(self) -> bool:
        return False


class User(msgspec.Struct, gc=False):
    id: str | int | None = None
    username: str | None = None
    protected: bool | None = None


class Medium(msgspec.Struct, gc=False):
    media_key: str | None = None
    url: str | None = None  # only a photo has one


class Attachments(msgspec.Struct, gc=False):
    media_keys: list[str] | Absent | None = None
    media: list[Medium] | None = None


class Content(msgspec.Struct, gc=False):
    id: str | int | None = None
    text: str | None = None
    note_tweet: Content | None = None
    type: str | None = None  # of a reference

    def get_full_text(self) -> str | None:
        return (self.note_tweet and self.note_tweet.text) or self.text


class Tweet(Content):
    author_id: str | int | None = None
    author: User | None = None
    created_at: str | int | None = None
    lang: str | None = None
    referenced_tweets: list[Content] | Absent | None = None
    in_reply_to_user_id: Any = None
    edit_history_tweet_ids: list[str | int] | str | None = None
    attachments: Attachments | None = None
    delete: dict[str, Any] | None = None  # in a compliance stream


class Includes(msgspec.Struct):
    users: list[User] = []
    media: list[Medium] = []
    tweets: list[Content] = []  # other people's: read only as the text of a retweet


class Record(Tweet):
    data: list[Tweet] | Tweet | None = None
    includes: Includes | None = None
    meta: dict[str, Any] | None = None
    errors: list[Any] | None = None


def matches_record(record: dict[str, Any]) -> bool:
    data = record.get("data")
    tweet = data[0] if isinstance(data, list) and data else data or record
    if not isinstance(tweet, dict) or not {"id", "text"} <= tweet.keys():
        return get_path(data, "delete.tweet.id") is not None
    if tweet is not record:
        return "author_id" in tweet or bool(tweet.keys() & _DISTINCTIVE_KEYS or "meta" in record)
    has_author = "author_id" in tweet or get_path(tweet, "author.username") is not None
    return has_author and bool(tweet.keys() & _DISTINCTIVE_KEYS)


def _convert_record(record: Record) -> list[Post]:
    if not record.data:
        is_notice = record.id is None and (record.meta is not None or record.errors)
        return [Post(is_notice=True) if is_notice else _convert_tweet(record, {}, {}, {})]
    includes = record.includes or Includes()
    users = {user.id: user for user in includes.users}
    urls = {medium.media_key: medium.url for medium in includes.media}
    originals = {tweet.id: tweet for tweet in includes.tweets}
    tweets = record.data if isinstance(record.data, list) else [record.data]
    return [_convert_tweet(tweet, users, urls, originals) for tweet in tweets]


def _convert_tweet(tweet: Any, users: Mapping, urls: Mapping, originals: Mapping) -> Post:
    if tweet.delete:
        return Post(is_notice=True, deleted_id=get_path(tweet.delete, "tweet.id"))
    if tweet.id is None:
        raise ValueError("a tweet has an id")
    text = tweet.get_full_text()
    post = Post(tweet.id, tweet.author_id, None, tweet.created_at, text, lang=tweet.lang)
    if author := tweet.author or users.get(tweet.author_id):
        post.account_id, post.handle = tweet.author_id or author.id, author.username
        post.is_private = bool(author.protected)
    # The API sends references only on request.
    post.is_repost = not tweet.referenced_tweets and (text or "").startswith("RT @")
    post.is_reply = bool(tweet.in_reply_to_user_id)
    for reference in tweet.referenced_tweets or ():
        post.is_reply |= reference.type == "replied_to"
        if reference.type == "retweeted":
            post.is_repost, prefix = True, (text or "").partition(": ")[0]
            if original := originals.get(reference.id, reference).get_full_text():
                post.repost_text = f"{prefix}: {original}" if prefix[:4] == "RT @" else original
    if (ids := tweet.edit_history_tweet_ids) and type(ids) is list and ids[0] != tweet.id:
        post.edit_of = ids[0]
    if (attachments := tweet.attachments) and (attachments.media_keys or attachments.media):
        keys = attachments.media_keys or []
        names = [*map(urls.get, keys), *(x.url for x in attachments.media or ()), *keys]
        post.media = "\n".join(filter(None, names))
    return post


_SCHEMA = build_schema(
    "Twitter API v2", "xml", post_id="id", account_id="author_id", handle="author.username",
    created_at="created_at", text="text", repost_text="retweeted.text", lang="lang",
    media="attachments", is_repost="retweeted", is_reply="replied_to", is_notice="meta",
    is_private="author.protected", deleted_id="delete.tweet.id", edit_of="edit_history_tweet_ids",
)  # fmt: skip
PLATFORM = Platform(_SCHEMA, Record, _convert_record)
