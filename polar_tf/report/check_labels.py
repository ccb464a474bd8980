"""What the wordings of all checks share: their parts, and the labels of their rows."""

from typing import NamedTuple

from polar_tf.report import headline
from polar_tf.report.formatting import format_code, format_quantity
from polar_tf.results.measurement import Measurement
from polar_tf.results.samples import SampleResult

type CheckedResult = Measurement | SampleResult

_ROW_LABELS = {
    "reference": "Default model on text",
    "reference_sample": "Default model on sampled text",
    "reference_truncated": "Default model on the tokens read",
    "baseline": "TF-IDF baseline",
    "without_slogans": "Without mentions, tags, links, copies",
    "split_by_row": "Split by row (not a valid estimate)",
    "all_posts": "All posts",
    "all_metadata": "All together",
    "best_form": "Best single feature of form",
    "images": "Pictures",
    "has_images": "Having pictures",
}


class CheckWording(NamedTuple):
    """The text of a check.

    Attributes:
        warning: Used only if the status is WARNING. Default: the heading and the finding.
        row_labels: Labels of the last rows, if their codes do not determine them.
    """

    finding: str
    method: str = ""
    warning: str | None = None
    row_labels: tuple[str, ...] = ()


def get_row_label(code: str, result: CheckedResult) -> str:
    match code.split(":", 1):
        case ["model"]:
            return headline.format_model_label(result)
        case ["covariate", name]:
            return name
        case ["posts", count]:
            return format_quantity(int(count), "post")
        case ["within_language", language]:
            return f"The model, accounts in “{language}” only"
    return _ROW_LABELS.get(code, format_code(code).capitalize())
