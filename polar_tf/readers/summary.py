"""Shows, once per layout, which format was recognized and which column became which field."""

from collections import defaultdict
from dataclasses import dataclass, field

import polars as pl

from polar_tf.config.inputs import InputOptions
from polar_tf.errors import InputError
from polar_tf.progress import logger
from polar_tf.readers.field_map import FieldMap
from polar_tf.readers.platforms.schema import get_terms

_SHOWN_FIELDS = (
    *("account_id", "handle", "post_id", "created_at", "text", "lang", "is_repost", "is_reply"),
)
_MAX_SHOWN_LAYOUTS = 10


@dataclass
class _Layout:
    format_name: str
    file_names: dict[str, None] = field(default_factory=dict)
    headers: dict[str, dict[str, None]] = field(default_factory=lambda: defaultdict(dict))


class ReadingSummary:
    def __init__(self) -> None:
        self._layouts: dict[str, _Layout] = {}

    def add(
        self, names: list[str], file_format: str, field_map: FieldMap, rows: pl.DataFrame
    ) -> None:
        """Records the columns of `rows` that were read and that have values."""
        format_name = (
            f"{field_map.schema.name} ({file_format})" if field_map.schema else file_format
        )
        key = format_name if field_map.schema else f"{format_name}{field_map.fields}"
        layout = self._layouts.setdefault(key, _Layout(format_name))
        layout.file_names |= dict.fromkeys(names)
        for name, alternatives in field_map.fields.items():
            name = {"title": "text", "body": "text", "clock": "created_at"}.get(name, name)
            for number, terms in enumerate(list(get_terms(x)) for x in alternatives):
                if terms[0].header == "#text":
                    layout.headers[name][f'"{terms[0].pattern}" at the start of the text'] = None
                # The first column of a flag is shown even if it is empty, which means false.
                elif all(rows[x.header].count() for x in terms) or (
                    name[:3] == "is_" and not number
                ):
                    layout.headers[name] |= {x.header.strip("^? "): None for x in terms}

    def log(self) -> None:
        for layout in list(self._layouts.values())[:_MAX_SHOWN_LAYOUTS]:
            first_name, *other_names = layout.file_names
            others = f" and {len(other_names):,} more" if other_names else ""
            fields = [*_SHOWN_FIELDS, "group", "images"]
            lines = [f"  {x}: {', '.join(layout.headers[x])}" for x in fields if layout.headers[x]]
            if absent := [x for x in _SHOWN_FIELDS if not layout.headers[x]]:
                lines.append(f"  No column for {', '.join(absent)}.")
            logger.info("\n".join([f"{first_name}{others}: read as {layout.format_name}.", *lines]))
        if len(self._layouts) > _MAX_SHOWN_LAYOUTS:
            logger.info(f"{len(self._layouts) - _MAX_SHOWN_LAYOUTS:,} more layouts were read.")

    def check_filters(self, options: InputOptions) -> None:
        """Raises if a filter would drop all the posts of a layout for lack of its field."""
        filters = {"since": "created_at", "until": "created_at", "languages": "lang"}
        for flag, name in filters.items():
            for layout in self._layouts.values() if getattr(options, flag) else ():
                if layout.headers["text"] and not layout.headers[name]:
                    raise InputError(
                        f"--{flag} needs {name}, but {next(iter(layout.file_names))} has none. "
                        f"Name it with --columns={name}=HEADER, or remove the flag or the file."
                    )
