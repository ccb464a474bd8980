"""The options that name the input files and filter their posts."""

import codecs
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from polar_tf.config.options import Options, option
from polar_tf.errors import InputError

MAPPABLE_COLUMNS = (
    *("post_id", "account_id", "created_at", "text", "selftext"),
    *("lang", "images", "group", "handle", "is_repost", "is_reply"),
)
# The columns that `ingest` writes, before those of --post_columns.
POSTS_TABLE = (
    *("post_id", "account_id", "created_at", "text", "lang", "images", "group"),
    *("handle", "is_repost", "is_reply"),
)


@dataclass(frozen=True, kw_only=True)
class InputOptions(Options):
    posts: tuple[Any, ...] = option(
        (), "Files, directories or globs of posts. May repeat.", path=True, repeat=True
    )
    accounts: Any = option(None, "A table with account_id and group.", path=True)  # noqa: RUF009
    followers: tuple[str, ...] = option(
        (),
        "NAME=FILE, a list of follower ids. Twice, instead of --accounts.",
        path=True,
        labeled=True,
        repeat=True,
    )
    sample_size: int = option(
        4000,
        "Accounts drawn from each follower list when there are no posts yet.",
        minimum=1,
        maximum=10**9,
    )
    groups: tuple[str, ...] = option(
        (),
        "The groups to compare, where there are more: two, or any number for pairs. A+B merges "
        "groups, and rest is all the others, as in CDU+CSU,rest.",
    )
    images: str | None = option(None, "A directory of pictures.", path=True)
    seed: int = option(0, "Seeds every random choice.", minimum=0, maximum=2**31 - 1)

    encoding: str | None = option(None, "The encoding of text files. Detected if not given.")
    columns: tuple[str, ...] = option(
        (),
        "NAME=HEADER pairs for headers or JSON paths that are not recognized, such as "
        f"account_id=Speaker,group=Side. NAME is one of {', '.join(MAPPABLE_COLUMNS)}.",
    )
    post_columns: tuple[str, ...] = option(
        (),
        "Further columns of the posts to keep, as text: headers of a table, or paths in JSON "
        "records, such as subreddit,public_metrics.like_count.",
    )
    date_order: str | None = option(
        None, "How to read dates such as 01/02/2024.", choices=("day_first", "month_first")
    )

    repair_text: bool = option(
        True, "Undo the escapes, tags, quoting and mojibake that an export added to the text."
    )

    since: str | None = option(None, "Keep posts from this UTC date or time on, as 2020-01-31.")
    until: str | None = option(None, "Keep posts before this UTC date or time, as 2021-01-01.")
    languages: tuple[str, ...] = option((), "Keep posts marked with these languages, as en,es.")
    reposts: bool = option(False, "Keep reposts, which are not the account's own words.")
    replies: bool = option(True, "Keep replies.")
    min_posts: int = option(1, "Leave out accounts with fewer posts.", minimum=1, maximum=10**9)
    max_posts: int | None = option(
        None, "Keep only each account's latest posts.", minimum=1, maximum=10**9
    )
    exclude_accounts: str | None = option(
        None, "A list of accounts to leave out, by id or handle.", path=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if len({name.casefold() for name in self.groups}) == 1:
            raise InputError(f"--groups must name two groups, but is {','.join(self.groups)}.")
        for name in self.post_columns:
            if name in POSTS_TABLE:
                raise InputError(f"--post_columns names {name}, a fixed column. Remove it.")
            if self.post_columns.count(name) > 1:
                raise InputError(f"--post_columns names {name} twice. Remove one.")
        if self.followers and self.accounts is not None:
            raise InputError("--followers and --accounts both give the groups. Use one of them.")
        if self.followers and (len(self.followers) != 2 or len(self.get_follower_files()) != 2):
            raise InputError("--followers must be given twice, with two different names.")
        if self.max_posts is not None and self.max_posts < self.min_posts:
            raise InputError(f"--max_posts={self.max_posts} is below --min_posts={self.min_posts}.")
        for name in self.get_column_mapping().keys() - set(MAPPABLE_COLUMNS):
            raise InputError(f"--columns can map {', '.join(MAPPABLE_COLUMNS)}, but not {name!r}.")
        since, until = self.get_time_span()
        if since and until and since >= until:
            raise InputError(f"--since={self.since} must be before --until={self.until}.")
        if self.encoding is not None:
            try:
                codecs.lookup(self.encoding)
            except LookupError:
                raise InputError(
                    f"--encoding must be a name such as utf-8 or cp1252, but is {self.encoding!r}."
                ) from None

    def get_follower_files(self) -> dict[str, str]:
        files = _parse_pairs("followers", self.followers, "NAME=FILE")
        return {name: str(Path(path).expanduser()) for name, path in files.items()}

    def get_account_files(self) -> set[Path]:
        paths = (self.accounts, self.exclude_accounts, *self.get_follower_files().values())
        return {Path(path).resolve() for path in paths if isinstance(path, str)}

    def get_column_mapping(self) -> dict[str, str]:
        return _parse_pairs("columns", self.columns, "NAME=HEADER")

    def get_user_headers(self) -> list[str]:
        """Returns the headers or JSON paths that --columns and --post_columns name."""
        return list(dict.fromkeys([*self.get_column_mapping().values(), *self.post_columns]))

    def get_time_span(self) -> tuple[datetime | None, datetime | None]:
        since = None if self.since is None else parse_time("since", self.since)
        return since, None if self.until is None else parse_time("until", self.until)


@dataclass(frozen=True, kw_only=True)
class IngestOptions(InputOptions):
    out: str | None = option(
        None,
        "The table to write: .parquet, .csv, .tsv or .jsonl. Without it, only the ledger is shown.",
        path=True,
    )


def _parse_pairs(flag: str, items: tuple[str, ...], form: str) -> dict[str, str]:
    pairs = {}
    for item in items:
        name, _, value = (part.strip() for part in item.partition("="))
        if not name or not value:
            raise InputError(f"--{flag} must have the form {form}, but is {item!r}.")
        pairs[name] = value
    return pairs


def parse_time(flag: str, text: str) -> datetime:
    """Parses the ISO date or time of `--flag`, which is in UTC unless it has an offset."""
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(f"--{flag} must be a date such as 2020-01-31, but is {text!r}.") from None
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
