"""Reads a dictionary of topics, from YAML or a table, and a list of terms."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl
import yaml

from polar_tf.errors import InputError
from polar_tf.readers import streams
from polar_tf.readers.chunk import HeaderTest, get_headers, to_text
from polar_tf.readers.sources import open_single_source
from polar_tf.readers.tables import read_strict_table

_TOPIC_HEADER = re.compile(
    r"(?i)\s*(?:(?:topic|issue|key|label|theme)s?|category)(?:\W|_)?(?:name)?\s*"
)
_TERM_HEADER = re.compile(r"(?i)\s*(?:term|word|key\W?word|phrase|pattern|value)s?[\W_]*\d*\s*")
_UNNAMED_HEADER = re.compile(r"column \d+")
_LIST_SEPARATOR = re.compile(r"[;\n，；、]|,(?!\d{3})")
_TABLE_FORMS = "Use the headers topic and term, or one column for each topic, headed by its name."


def read_dictionary(source: Any, encoding: str | None) -> dict[str, list[str]]:
    """Returns the terms of each topic, in the order given.

    Args:
        source: The path of a YAML file or a table, a data frame, or a mapping. Nested keys are
            joined by a period, as in quanteda.
    """
    name = f"--dictionary: {source}" if isinstance(source, str) else "--dictionary"
    if isinstance(source, Mapping):
        entries = _flatten_mapping(source, "")
    elif isinstance(source, str) and Path(source).suffix.lower() in (".yaml", ".yml", ".json"):
        entries = _parse_yaml(_read_text(source, "dictionary", encoding), name)
    else:
        entries = _read_dictionary_table(source, encoding, name)
    spellings: dict[str, str] = {}
    dictionary: dict[str, dict[str, None]] = {}
    for topic, term in entries:
        topic = " ".join(topic.split())
        terms = dictionary.setdefault(spellings.setdefault(normalize_topic(topic), topic), {})
        if term.strip():
            terms[term.strip()] = None
    if not dictionary:
        raise InputError(f"{name} has no topics. List each topic with its terms.")
    for topic in (topic for topic, terms in dictionary.items() if not terms):
        raise InputError(f"{name}: the topic {topic!r} has no terms. Add some, or remove it.")
    return {topic: list(terms) for topic, terms in dictionary.items()}


def normalize_topic(name: str) -> str:
    """Returns a key that is equal for the spellings of one topic."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")


def read_terms(path: str, flag: str, encoding: str | None) -> list[str]:
    """Returns the distinct lines of a text file, or the cells of a table's column of terms."""
    if Path(path).suffix.lower() in ("", ".txt"):
        lines = _read_text(path, flag, encoding).splitlines()
        cells = [line for line in lines if not line.startswith("# ")]
    else:
        cells = _read_term_table(path, flag, encoding)
    if terms := list(dict.fromkeys(filter(None, map(str.strip, cells)))):
        return terms
    raise InputError(f"--{flag}: {path} has no terms. List one on each line.")


def _read_term_table(path: str, flag: str, encoding: str | None) -> list[str]:
    columns = _read_columns(path, flag, encoding, lambda x: bool(_TERM_HEADER.fullmatch(x)))
    if len(columns) == 1:
        # Read again without a header, so that a term such as "word" hides no rows above it.
        columns = _read_columns(path, flag, encoding, _is_never)
        if len(columns) == 1:
            (cells,) = columns.values()
            return cells[1:] if _TERM_HEADER.fullmatch(cells[0]) else cells
    headers = list(filter(_TERM_HEADER.fullmatch, columns))
    if columns and not headers:
        raise InputError(
            f"--{flag}: {path} has {len(columns)} columns, and no terms under the header term. "
            "Add that header, or list one term on each line of a .txt file."
        )
    return [cell for header in headers for cell in columns[header] if cell != header]


def _read_text(path: str, flag: str, encoding: str | None) -> str:
    with open_single_source(path, flag) as source:
        content = b"".join(streams.recode_to_utf8(source, streams.read_blocks(source), encoding))
    if cause := streams.diagnose_bytes(content):
        raise InputError(f"--{flag}: {path} is not text: {cause}.")
    return content.decode()


def _read_columns(
    table: Any, flag: str, encoding: str | None, is_known: HeaderTest
) -> dict[str, list[str]]:
    """Returns the cells of the nonempty columns, without empty rows. An empty cell is ""."""
    frames = [chunk.rows for chunk in read_strict_table(table, flag, encoding, is_known)]
    rows = pl.concat([pl.DataFrame(), *frames], how="diagonal_relaxed")
    rows = pl.DataFrame([x for name in get_headers(rows) if (x := to_text(rows[name])).count()])
    if rows.is_empty():
        return {}
    rows = rows.filter(pl.any_horizontal(pl.all().is_not_null()))
    return rows.fill_null("").to_dict(as_series=False)


def _read_dictionary_table(
    table: Any, encoding: str | None, name: str
) -> Iterator[tuple[str, str]]:
    """Yields topics and terms from the columns `topic` and `term`, or from a column per topic."""

    def is_known(cell: str) -> bool:
        return bool(_TOPIC_HEADER.fullmatch(cell) or _TERM_HEADER.fullmatch(cell))

    columns = _read_columns(table, "dictionary", encoding, is_known)
    topic_headers = list(filter(_TOPIC_HEADER.fullmatch, columns))
    term_headers = list(filter(_TERM_HEADER.fullmatch, columns))
    if not (topic_headers and term_headers):
        yield from _read_wide_table(_read_columns(table, "dictionary", encoding, _is_never), name)
        return
    if len(topic_headers) > 1:
        raise InputError(
            f"{name} has the columns {' and '.join(topic_headers)}, which could each hold the "
            "topic. Rename all but one."
        )
    topic = ""
    for cell, *cells in zip(*(columns[x] for x in topic_headers + term_headers), strict=True):
        if cell == topic_headers[0]:  # a header repeated by concatenating two files
            continue
        topic = cell or topic  # spreadsheets often name a topic in its first row only
        if not topic:
            raise InputError(f"{name}: the term {cells[0]!r} has no topic. Fill it in.")
        yield from ((topic, term) for term in _LIST_SEPARATOR.split("\n".join(cells)))


def _is_never(_: str) -> bool:
    return False


def _read_wide_table(columns: dict[str, list[str]], name: str) -> Iterator[tuple[str, str]]:
    has_headers = not all(map(_UNNAMED_HEADER.fullmatch, columns))
    lists = [[header, *cells] if has_headers else cells for header, cells in columns.items()]
    if len(lists) == 1:
        raise InputError(f"{name} has one column. {_TABLE_FORMS} A YAML file must end in .yaml.")
    for topic, *cells in lists:
        terms = list(filter(None, cells))
        # These are signs of a row for each term, or for each topic, under other headers.
        is_repetitive = len({topic, *terms}) <= 0.75 * (len(terms) + 1)
        has_lists = any(map(_LIST_SEPARATOR.search, terms))
        if not topic or is_repetitive or has_lists or _TOPIC_HEADER.fullmatch(topic):
            raise InputError(
                f"{name}: the column that begins {', '.join(map(repr, [topic, *terms[:2]]))} is "
                f"not a topic's name and its terms. {_TABLE_FORMS}"
            )
        yield from ((topic, term) for term in ["", *terms])


def _flatten_mapping(value: Any, topic: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _flatten_mapping(item, f"{topic}.{key}" if topic else str(key))
    elif isinstance(value, Iterable) and not isinstance(value, str):
        items = sorted(value) if isinstance(value, set | frozenset) else list(value)
        for item in items or [""]:
            yield from _flatten_mapping(item, topic)
    else:
        yield topic, "" if value is None else str(value)


class _DictionaryLoader(yaml.BaseLoader):
    """Reads every scalar as text, and a leading `*` as a wildcard instead of an alias."""

    def fetch_alias(self) -> None:
        self.fetch_plain()

    def fetch_anchor(self) -> None:
        raise yaml.MarkedYAMLError(problem="& or ! begins a term", problem_mark=self.get_mark())

    fetch_tag = fetch_anchor

    def scan_to_next_token(self) -> None:
        is_term_expected = self.buffer[self.pointer - 1] in ("-", ",", "[", ":")
        if is_term_expected and re.match(
            r"\s*#\w" if self.flow_level else r" *#\w", self.prefix(99)
        ):
            problem = "YAML reads this hashtag as a comment"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.get_mark())
        super().scan_to_next_token()


def _parse_yaml(text: str, name: str) -> Iterator[tuple[str, str]]:
    try:
        root = yaml.compose(text.expandtabs(2), _DictionaryLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(
            f"{name}{line}: {error.problem}. Check the indentation, and put a term with a symbol "
            "in quotes, as '#metoo'."
        ) from None
    except yaml.YAMLError as error:
        raise InputError(f"{name} is not YAML: {str(error).splitlines()[0]}.") from None
    if root is not None and not isinstance(root, yaml.MappingNode):
        raise InputError(f"{name} must map each topic to its terms, as in tax: [tax*, irs].")
    return _flatten_node(root, "", name) if root else iter(())


def _flatten_node(node: yaml.Node, topic: str, name: str) -> Iterator[tuple[str, str]]:
    """Works on nodes, which keep repeated keys, line numbers and the style of quoting."""
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode) or not key.value.strip():
                raise InputError(f"{name}, line {key.start_mark.line + 1}: a topic has no name.")
            yield from _flatten_node(value, f"{topic}.{key.value}" if topic else key.value, name)
    elif isinstance(node, yaml.SequenceNode):
        yield from [] if node.value else [(topic, "")]
        for item in node.value:
            yield from _flatten_node(item, topic, name)
    elif node.style in ("'", '"'):
        yield topic, node.value
    elif node.style is None and node.end_mark.line > node.start_mark.line:
        raise InputError(
            f"{name}, line {node.start_mark.line + 1}: {node.value!r} continues on the next line. "
            "Begin each term with '- ' at one indentation, or separate the terms with commas "
            "inside [ ]."
        )
    else:
        yield from ((topic, term) for term in _LIST_SEPARATOR.split(node.value))
