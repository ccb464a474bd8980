"""Decides which columns of a table give each field of a post."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from polar_tf.config.inputs import MAPPABLE_COLUMNS, POSTS_TABLE
from polar_tf.errors import InputError
from polar_tf.readers.chunk import get_headers, to_text
from polar_tf.readers.columns import ColumnFinder, describe_missing_column, normalize_header
from polar_tf.readers.error_log import NoPostsError
from polar_tf.readers.platforms.schema import SCHEMAS, Expression, Schema, Term, get_terms
from polar_tf.readers.text import REMOVED_MARKERS

Fields = dict[str, list[Expression]]

_MINET_HEADERS = {"timestamp_utc", "local_time", "user_screen_name"}  # its text is decoded
_SEARCHED_FIELDS = (
    *("account_id", "post_id", "created_at", "handle", "lang", "images", "media", "clock"),
    *("zone", "edit_of", "is_repost", "is_reply", "is_private"),
)
_BOOLEAN = r"(?i)^(?:true|false|t|f|yes|no|[01](?:\.0)?|NA)$"
_TYPE_PATTERNS = {
    "is_repost": r"(?i)\b(?:retweet|repost|reblog|reshare|forward)(?:ed)?\b",
    "is_reply": r"(?i)\b(?:reply|replied_to)\b",
}


@dataclass(frozen=True)
class FieldMap:
    """The alternatives for each field, over the actual headers. `schema` is None if unknown."""

    schema: Schema | None
    markup: str
    fields: Fields


def build_field_map(
    rows: pl.DataFrame, schema: Schema | None, finder: ColumnFinder, name: str, with_groups: bool
) -> FieldMap:
    """Combines `--columns`, the export's schema and the usual headers, in that order."""
    headers = all_headers = get_headers(rows)
    markup = "none" if set(headers) >= _MINET_HEADERS else "unknown"
    if set(headers) >= set(POSTS_TABLE):  # from `ingest`: its further columns have no role
        mapped = (x for role in MAPPABLE_COLUMNS for x in finder.find_mapped(role, all_headers))
        headers, markup = list(dict.fromkeys([*POSTS_TABLE, *mapped])), "none"
    # A header that --columns names for the accounts table does not override a known JSON export.
    fixed_fields = finder.account_roles if schema else set()
    schema, fields = _apply_schema(schema, headers)
    search = _Search(rows, headers, finder, name)
    is_mapped = {x: bool(finder.find_mapped(x, headers)) for x in MAPPABLE_COLUMNS}
    if is_mapped["text"] or is_mapped["selftext"] or not (fields.get("text") or fields.get("body")):
        fields |= search.find_text(is_mapped["text"])
    for field in (*_SEARCHED_FIELDS, *["group"] * with_groups):
        is_searched = not schema or field in fields or field in ("lang", "images", "group")
        is_overridden = is_mapped.get(field) and field not in fixed_fields
        if is_overridden or (is_searched and not fields.get(field)):
            fields[field] = search.find_field(field)
    if not fields["account_id"]:
        raise InputError(describe_missing_column("account_id", headers, name))
    fields |= {x: _to_alternatives(finder.find_mapped(x, all_headers)) for x in finder.post_columns}
    fields = {field: alternatives for field, alternatives in fields.items() if alternatives}
    return FieldMap(schema, schema.markup if schema else markup, fields)


def _apply_schema(schema: Schema | None, headers: list[str]) -> tuple[Schema | None, Fields]:
    """Returns `schema` or one that matches the table, and its alternatives that the table has."""
    # R and Stata replace the spaces in a header by dots, or drop them.
    by_key = {normalize_header(x).replace(".", ""): x for x in headers}
    by_key |= {normalize_header(x): x for x in headers} | {x: x for x in headers}

    def get_header(path: str) -> str:
        return by_key.get(path) or by_key.get(normalize_header(path), "")

    schema = schema or next((x for x in SCHEMAS if x.reads_tables and x.matches(get_header)), None)
    fields: Fields = {}
    for field, alternatives in schema.expressions.items() if schema else ():
        fields[field] = [
            tuple(Term(get_header(x.header), x.pattern) if type(x) is Term else x for x in parts)
            for parts in alternatives
            if all(get_header(term.header) for term in get_terms(parts))
        ]
    return schema, fields


@dataclass
class _Search:
    """Finds fields by the usual headers and by `--columns`."""

    _rows: pl.DataFrame
    _headers: list[str]
    _finder: ColumnFinder
    _name: str

    def find_column(self, *roles: str) -> list[Expression]:
        headers = (self._finder.find(role, self._headers, self._name) for role in roles)
        return _to_alternatives(next(([header] for header in headers if header), []))

    def find_field(self, field: str) -> list[Expression]:
        if field == "account_id":
            return self.find_column("account_id", "sender_id", "handle", "sender")
        if field == "created_at":  # the others are read where the first is unreadable
            tiers = self._finder.find_tiers(field, self._headers)
            return self.find_column(field) + _to_alternatives([tier[0] for tier in tiers[1:]])
        if not field.startswith("is_"):
            return self.find_column(field)
        headers = self._find_best_tier(field)
        alternatives = _to_alternatives(headers)
        if field == "is_private" or self._finder.find_mapped(field, headers) or headers == [field]:
            return alternatives
        alternatives += _to_alternatives(self._find_best_tier("post_type"), _TYPE_PATTERNS[field])
        if field == "is_repost":
            flags = self._find_best_tier("flag_or_count")
            flags = [x for x in flags if to_text(self._rows[x]).str.contains(_BOOLEAN).all()]
            alternatives += _to_alternatives(flags + self._find_best_tier("forward"))
        # Without a column of its own, the flag comes from the start of the decoded text.
        prefix = "RT @" if field == "is_repost" else "@"
        return alternatives if headers else [*alternatives, (Term("#text", prefix),)]

    def find_text(self, is_mapped: bool) -> Fields:
        texts = self.find_column("text")
        texts = texts if is_mapped else self.find_column("long_text") + texts
        title, body = self.find_column("title"), self.find_column("selftext")
        if not texts and not body:
            cause = describe_missing_column("text", self._headers, self._name)
            raise NoPostsError(f"No posts: {cause}")
        if title and not body and not is_mapped:
            self._check_title(*(next(get_terms(x[0])).header for x in (title, texts)))
            texts, body = [], texts
        return {"text": texts, "title": title if body else [], "body": body}

    def _check_title(self, title: str, text: str) -> None:
        """Raises unless the title is evidently the author's: it may be that of a whole thread."""
        keys = set(map(normalize_header, self._headers))
        titles = to_text(self._rows[title]).drop_nulls()
        is_reddit = "subreddit" in keys or to_text(self._rows[text]).is_in(REMOVED_MARKERS).any()
        is_submission = not keys & {"parentid", "linkid"} and titles.n_unique() > 0.8 * len(titles)
        if len(titles) and "spoilertext" not in keys and not (is_reddit and is_submission):
            raise InputError(
                f"{self._name}: {title} may or may not be part of each post. Use "
                f"--columns=selftext={text} to read both, or --columns=text={text} to omit it."
            )

    def _find_best_tier(self, role: str) -> list[str]:
        return next(iter(self._finder.find_tiers(role, self._headers)), [])


def _to_alternatives(headers: Sequence[str], pattern: str = "") -> list[Expression]:
    return [(Term(header, pattern),) for header in headers]
