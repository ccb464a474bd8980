"""Bluesky: feeds, searches and the Jetstream, as sent or as the atproto package saves them."""

import contextlib
import re
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec

from polar_tf.readers.platforms.post import Platform, Post, build_schema

_POST, _REPOST = "app.bsky.feed.post", "app.bsky.feed.repost"
_IMAGE_KEY = re.compile(rb'"image"\s*:\s*\{[^}]*?"(?:\$?link|ref)"\s*:\s*"(\w+)"')
_MIN_TIME = datetime(2006, 1, 1, tzinfo=UTC)  # people import their tweets with the old dates
_MAX_CLOCK_SKEW = timedelta(days=1)


class Profile(msgspec.Struct, gc=False):
    did: str | None = None
    handle: str | None = None


class Content(msgspec.Struct, rename="camel", gc=False):
    text: str | None = None
    created_at: Any = None
    sdk_created_at: Any = msgspec.field(default=None, name="created_at")
    langs: list[str] | None = None
    reply: dict[str, msgspec.Raw] | None = None
    embed: msgspec.Raw = msgspec.Raw(b"")  # any app may put its own types here
    facets: msgspec.Raw = msgspec.Raw(b"")


class View(msgspec.Struct, rename="camel", gc=False):
    """A post, or the reason why it is in a feed."""

    uri: str | None = None
    author: Profile | None = None
    record: Content | None = None
    by: Profile | None = None  # who reposted it; a pinned post has a reason without one
    indexed_at: str | None = None
    sdk_indexed_at: str | None = msgspec.field(default=None, name="indexed_at")


class Commit(msgspec.Struct, gc=False):
    operation: str
    collection: str
    rkey: str
    record: msgspec.Raw = msgspec.Raw(b"{}")


class Record(View):
    post: View | None = None
    reason: View | None = None
    did: str | None = None
    time_us: int | None = msgspec.field(default=None, name="time_us")
    commit: Commit | None = None
    account: dict[str, Any] | None = None


_CONTENT_DECODER = msgspec.json.Decoder(Content)


def matches_record(record: dict[str, Any]) -> bool:
    view = record["post"] if isinstance(record.get("post"), dict) else record
    is_in_feed = str(view.get("uri")).startswith("at://") and "record" in view
    return is_in_feed or {"did", "kind"} <= record.keys()


def _convert_record(record: Record) -> list[Post]:
    view, reason = record.post or record, record.reason
    if record.did and not view.record:
        return [_convert_event(record)]
    if not view.record:
        raise ValueError("a post has a record")
    if reason and reason.by:
        post = _build_post(view.uri, reason.by, view.record, None, is_repost=True)
        post.created_at = reason.indexed_at or reason.sdk_indexed_at or post.created_at
        return [post]
    server_time = _parse_time(view.indexed_at or view.sdk_indexed_at)
    return [_build_post(view.uri, view.author or Profile(), view.record, server_time)]


def _convert_event(event: Record) -> Post:
    commit = event.commit
    if not commit or commit.collection not in (_POST, _REPOST):
        is_deleted = (event.account or {}).get("status") == "deleted"
        return Post(is_notice=True, deleted_id=event.did if is_deleted else None)
    uri = f"at://{event.did}/{commit.collection}/{commit.rkey}"
    if commit.operation == "delete":
        return Post(is_notice=True, deleted_id=uri)
    server_time = datetime.fromtimestamp(event.time_us / 1e6, UTC) if event.time_us else None
    content = _CONTENT_DECODER.decode(commit.record)
    return _build_post(uri, Profile(event.did), content, server_time, commit.collection == _REPOST)


def _build_post(
    uri: Any, author: Profile, content: Content, server_time: Any, is_repost: bool = False
) -> Post:
    # The author's device sets the time. Where that cannot be right, the server's replaces it.
    time = _parse_time(created_at := content.created_at or content.sdk_created_at)
    if not time or time < _MIN_TIME or (server_time and time - server_time > _MAX_CLOCK_SKEW):
        created_at = server_time and server_time.isoformat()
    handle = None if author.handle == "handle.invalid" else author.handle
    post = Post(uri, author.did, handle, created_at, content.text, is_repost=is_repost)
    post.lang, post.is_reply = content.langs[0] if content.langs else None, bool(content.reply)
    if content.facets and b'"uri"' in (facets := bytes(content.facets)):
        post.text = _expand_links(content.text or "", facets)
    if content.embed:
        post.media = b"\n".join(_IMAGE_KEY.findall(content.embed)).decode() or None
    return post


def _expand_links(text: str, facets: bytes) -> str:
    """Restores the URLs that the app shortened. A link on other words keeps those words."""
    encoded, links = text.encode(), []
    with contextlib.suppress(LookupError, TypeError, AttributeError, ValueError):
        for facet in msgspec.json.decode(facets):
            if uri := facet["features"][0].get("uri"):
                # atproto's keys differ from the API's, but both have the two offsets.
                start, end = sorted(x for x in facet["index"].values() if type(x) is int)
                links.append((start, end, uri))
        for start, end, uri in sorted(set(links), reverse=True):
            label = encoded[start:end].decode().removesuffix("...").removesuffix("…")
            if "." in label and label in uri:
                encoded = encoded[:start] + uri.encode() + encoded[end:]
    return encoded.decode()


def _parse_time(text: Any) -> datetime | None:
    try:
        time = datetime.fromisoformat(text)
    except TypeError, ValueError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


_SCHEMA = build_schema(
    "Bluesky", "none", post_id="uri", account_id="did", handle="author.handle", text="record.text",
    created_at="record.createdAt", lang="record.langs", media="record.embed", is_repost="reason.by",
    is_reply="record.reply", is_notice="commit.collection", deleted_id="commit.delete",
)  # fmt: skip
PLATFORM = Platform(_SCHEMA, Record, _convert_record)
