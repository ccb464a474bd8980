"""Converts the columns that a `FieldMap` names to the fields of posts."""

from typing import Any

import polars as pl

from polar_tf.config.inputs import InputOptions
from polar_tf.errors import InputError
from polar_tf.readers.chunk import LINE, Chunk, get_headers, set_null, to_text
from polar_tf.readers.dates import TIME, DateParser
from polar_tf.readers.field_map import FieldMap
from polar_tf.readers.ids import read_ids, to_values
from polar_tf.readers.platforms.schema import Expression, Term, get_terms
from polar_tf.readers.text import decode_text

# A schema may also give `title` and `body`, which are joined where `text` is empty, and
# `repost_text`, which replaces the text of a repost.
FIELDS = pl.Schema(
    {
        **dict.fromkeys(("post_id", "account_id", "handle", "text", "lang", "group"), pl.String()),
        "created_at": TIME,
        "images": pl.String(),  # paths, one per line
        "media": pl.String(),  # URLs or keys under which images may have been saved
        "edit_of": pl.String(),  # the id of the post's first version
        "deleted_id": pl.String(),  # the post or account that this record deletes
        "repair_flags": pl.UInt8(),  # of `decode_text`
        **dict.fromkeys(("is_repost", "is_reply", "is_private", "is_notice"), pl.Boolean()),
    }
)
_ID_FIELDS = ("post_id", "account_id", "deleted_id")
_TRIMMED_FIELDS = ("handle", "lang", "images", "clock", "zone")
_TWARC_HEADER = "referenced_tweets.retweeted.id"
_FALSE = r"(?i)^(?:false|f|no|n|0|0\.0)$"
_TRUNCATED = r"(?:…|\.\.\.)\s*(?:https?://\S+)?$"
_ZONE = r"^(?:[+-]\d\d:?\d\d|[A-Z]{3,5}|[\w ]+ Time)$"


class PostConverter:
    """Evaluates a field map on one chunk."""

    def __init__(self, chunk: Chunk, field_map: FieldMap, name: str) -> None:
        self._map, self._name, self._errors = field_map, name, chunk.errors
        self._rows = chunk.rows
        for term in get_terms(field_map.fields["account_id"][0]):
            self._rows = _drop_filler_rows(chunk.rows, term.header)
        self._nulls = pl.Series(dtype=pl.String).clear(self._rows.height)

    def convert(self, dates: DateParser, options: InputOptions) -> Chunk:
        """Returns the `FIELDS` and the post columns. A row with an invalid date is an error."""
        post_columns = (field for field in self._map.fields if field.startswith("#"))
        fields = (*_ID_FIELDS, "handle", "lang", "images", "media", "group", *post_columns)
        posts = {field: self._coalesce(field) for field in fields}
        posts["account_id"] = self._validate_authors(posts["account_id"])
        posts["edit_of"] = self._coalesce("edit_of").str.extract(r"(\d+)")
        posts["text"], posts["repair_flags"] = self._read_text(options)
        self._rows = self._rows.with_columns(posts["text"].alias("#text"))
        posts |= {x: self._read_flag(x) for x in FIELDS if x.startswith("is_")}
        posts["created_at"], invalid = self._read_times(dates)
        if not invalid.count():
            return Chunk(pl.DataFrame(posts), self._errors)
        pairs = pl.DataFrame([self._rows[LINE], invalid]).drop_nulls().rows()
        errors = self._errors + [(line, f"{x!r:.60} is not a date") for line, x in pairs]
        return Chunk(pl.DataFrame(posts).filter(invalid.is_null()), errors)

    def _get_alternatives(self, field: str) -> list[Expression]:
        """Returns the alternatives that have values in this chunk."""
        alternatives = self._map.fields.get(field, [])
        return [x for x in alternatives if all(self._rows[y.header].count() for y in get_terms(x))]

    def _evaluate(self, rows: pl.DataFrame, expression: Expression, field: str) -> pl.Series:
        def read_term(term: Term) -> pl.Series:
            if term.pattern:
                return to_text(rows[term.header]).str.extract(term.pattern)
            if field in _ID_FIELDS:
                return read_ids(rows, term.header, self._name)
            is_typed = self._map.schema and not self._map.schema.reads_tables
            is_trimmed = field in _TRIMMED_FIELDS and not is_typed  # JSON has a null of its own
            return (to_values if is_trimmed else to_text)(rows[term.header])

        parts: list[Any] = [read_term(x) if isinstance(x, Term) else x for x in expression]
        return parts[0] if len(parts) == 1 else _join_texts(parts)

    def _coalesce(self, field: str) -> pl.Series:
        """Evaluates each alternative only on the rows that still lack a value."""
        values = self._nulls
        for expression in self._get_alternatives(field):
            if not values.count():
                values = self._evaluate(self._rows, expression, field)
            elif len(indices := values.is_null().arg_true()):
                rows = self._rows[list({LINE, *(x.header for x in get_terms(expression))})][indices]
                values = values.clone().scatter(indices, self._evaluate(rows, expression, field))
        return values

    def _validate_authors(self, authors: pl.Series) -> pl.Series:
        if (authors == "REDACTED").any():
            raise InputError(
                f"{self._name} has REDACTED for its authors, so accounts cannot be told apart. "
                "Export it again with authors kept or pseudonymized."
            )
        if authors.str.starts_with("{").any():  # its counts change, so one account would be many
            raise InputError(
                f"{self._name} has a whole profile where the account's id should be. Give the "
                "original JSON export, or put the id in a column of its own, named account_id."
            )
        return set_null(authors, authors == "[deleted]")

    def _read_text(self, options: InputOptions) -> tuple[pl.Series, pl.Series]:
        """Returns the text and its repair flags."""
        markup, repair = self._map.markup, options.repair_text
        fields = ["repost_text"] * options.reposts + ["text"]
        text, flags = decode_text(self._read_whole(*fields), markup, repair)
        if "body" in self._map.fields and text.has_nulls():
            title_markup = "none" if markup == "html" else markup
            title, title_flags = decode_text(self._read_whole("title"), title_markup, repair)
            body, body_flags = decode_text(self._read_whole("body"), markup, repair)
            flags = flags.zip_with(text.is_not_null(), title_flags | body_flags)
            parts = [title, body]
            text = text.fill_null(to_text(_join_texts(parts, separator="\n\n", ignore_nulls=True)))
        if _TWARC_HEADER in self._rows.columns:
            text = text.str.replace_all("\\n", "\n", literal=True)
        return text, flags

    def _read_whole(self, *fields: str) -> pl.Series:
        """Returns the first text in `fields`, unless a later one is its untruncated form."""
        text = self._nulls
        for expression in (x for field in fields for x in self._get_alternatives(field)):
            other = self._evaluate(self._rows, expression, "text")
            is_longer = other.str.len_bytes() > text.str.len_bytes()
            if is_longer.any():
                start: Any = text.str.replace(_TRUNCATED, "").str.head(40)
                is_whole = other.str.starts_with(start) & ~other.str.contains(_TRUNCATED)
                text = set_null(text, (is_longer & is_whole).fill_null(False))
            text = text.fill_null(other) if text.count() else other
        return text

    def _read_flag(self, field: str) -> pl.Series:
        """Reads columns of yes and no, or of ids that are present for yes."""
        flag = self._nulls.is_not_null()
        for (term,) in self._get_alternatives(field):
            assert isinstance(term, Term)
            values = self._rows[term.header]
            if term.header == "#text":
                values = values.str.starts_with(term.pattern)
            elif term.pattern:
                values = to_text(values).str.contains(term.pattern)
            elif values.dtype != pl.Boolean:
                values = ~to_values(values).str.contains(_FALSE)
            flag |= values.fill_null(False)
        return flag

    def _read_times(self, dates: DateParser) -> tuple[pl.Series, pl.Series]:
        """Returns the times, and the value of each row in which no column has a valid one."""
        times, invalid = self._nulls.cast(TIME), self._nulls
        for number, expression in enumerate(self._get_alternatives("created_at")):
            # In a plain table a second column may mean something else, such as the time of the
            # collection. So it replaces an unreadable date, but not a missing one.
            fills_gaps = self._map.schema or not number
            is_pending = times.is_null() if fills_gaps else invalid.is_not_null()
            if not is_pending.any():
                break
            column = self._join_clock(next(get_terms(expression)).header)
            parsed, is_invalid = dates.parse(set_null(column, ~is_pending), self._rows[LINE])
            times = times.fill_null(parsed) if number else parsed
            if is_invalid.any():
                invalid = invalid.fill_null(set_null(to_text(column), ~is_invalid))
            invalid = set_null(invalid, times.is_not_null()) if invalid.count() else invalid
        return times, invalid

    def _join_clock(self, header: str) -> pl.Series:
        """Completes a column of days with the columns for the time of day and the zone."""
        column = self._rows[header]
        clocks, zones = self._coalesce("clock"), self._coalesce("zone")
        if clocks.count() and self._map.fields["clock"] != [(Term(header),)]:
            days = to_text(column).str.replace(r" 00:00:00(?:\.0+)?$", "")  # as pandas holds a day
            is_day = ~days.str.contains(r":|^\d+(?:\.\d+)?$") & clocks.str.contains(r"^\d\d?:\d\d")
            column = (days + " " + clocks).zip_with(is_day.fill_null(False), days)
        if zones.count() and column.dtype == pl.String:
            is_local = column.str.contains(r"[ T]\d\d?:[\d:.]+$") & zones.str.contains(_ZONE)
            column = (column + " " + zones).zip_with(is_local.fill_null(False), column)
        return column


def _join_texts(parts: list[Any], **options: Any) -> pl.Series:
    return pl.select(pl.concat_str(map(pl.lit, parts), **options)).to_series()


def _drop_filler_rows(rows: pl.DataFrame, account_header: str) -> pl.DataFrame:
    """Drops empty rows, and the headers that concatenating files leaves in the middle."""
    accounts = to_text(rows[account_header])
    indices = (accounts.is_null() | (accounts == account_header)).arg_true()
    for header in get_headers(rows):
        if len(indices) and rows[header].count() and not rows[header].dtype.is_nested():
            cells = to_text(rows[header].gather(indices))
            indices = indices.filter(cells.is_null() | (cells == header))
    return rows.filter(~pl.int_range(pl.len()).is_in(indices.implode())) if len(indices) else rows
