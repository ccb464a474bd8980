"""A report: one self-contained page, with its figures and tables also as files."""

import html
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import jinja2
import polars as pl

from polar_tf.report import formatting
from polar_tf.report.estimates import Estimate, build_estimates_table
from polar_tf.report.figures import Figure
from polar_tf.report.styles import GroupStyles
from polar_tf.report.tables import Table, encode_frame

PAGE_FILE = "index.html"
_MAX_STEM_LENGTH = 50
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("polar_tf.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals["formatting"] = formatting


@dataclass(frozen=True)
class Page:
    """The report of any study.

    Attributes:
        template: A file in templates/ that extends base.html.
        context: Its variables. It also receives `styles`, and `tables` and `figures` by name.
        estimates: The rows of the table `estimates`.
        frames: Tables that are too long to print, by name. They are written as CSV only.
    """

    template: str
    context: Mapping[str, Any]
    tables: Sequence[Table]
    figures: Sequence[Figure]
    estimates: Sequence[Estimate]
    styles: GroupStyles
    frames: Mapping[str, pl.DataFrame] = field(default_factory=dict)

    @property
    def all_tables(self) -> list[Table]:
        return [build_estimates_table(self.estimates), *self.tables]

    def render_html(self) -> str:
        return _TEMPLATES.get_template(self.template).render(
            self.context,
            styles=self.styles,
            tables={table.name: table for table in self.tables},
            figures={figure.name: figure for figure in self.figures},
        )

    def render_iframe(self) -> str:
        """Returns the page in an iframe, which isolates its styles from a notebook's."""
        style = "width: 100%; height: 44rem; border: 0"
        page = html.escape(self.render_html())
        return f'<iframe title="Report" sandbox="" style="{style}" srcdoc="{page}"></iframe>'

    def render_files(self) -> dict[str, bytes]:
        """Returns the contents of the report's files, by relative path."""
        contents, study = {}, self.template.removesuffix(".html")
        for stem, table in _assign_file_stems(self.all_tables).items():
            contents[f"tables/{stem}.csv"] = table.to_csv().encode()
            contents[f"tables/{stem}.tex"] = table.to_latex(f"tab:{study}-{stem}").encode()
        for name, frame in self.frames.items():
            contents[f"tables/{name}.csv"] = encode_frame(frame)
        for stem, figure in _assign_file_stems(self.figures).items():
            for extension, content in figure.contents.items():
                contents[f"figures/{stem}.{extension}"] = content
        return contents | {PAGE_FILE: self.render_html().encode()}


def _assign_file_stems[T: Table | Figure](parts: Sequence[T]) -> dict[str, T]:
    """Returns `parts` by distinct, safe file stems. A name may include a user's column name."""
    parts_by_stem: dict[str, T] = {}
    for part in parts:
        stem = re.sub(r"\W+", "_", part.name.lower())[:_MAX_STEM_LENGTH]
        while stem in parts_by_stem:
            stem += "_"
        parts_by_stem[stem] = part
    return parts_by_stem
