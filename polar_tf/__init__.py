"""Measures how well two groups of accounts can be told apart."""

from typing import TYPE_CHECKING, Any

from polar_tf.errors import InputError

if TYPE_CHECKING:
    from polar_tf.report.publishing import load_result
    from polar_tf.studies.cluster import cluster as cluster_images
    from polar_tf.studies.compare import compare_results
    from polar_tf.studies.measure import measure
    from polar_tf.studies.pairs import measure_pairs
    from polar_tf.studies.picture_features import picture_features
    from polar_tf.studies.sweep import sweep as run_sweep
    from polar_tf.studies.topics import measure_topics
    from polar_tf.studies.trend import trend as measure_trend

__all__ = [
    "InputError",
    "cluster_images",
    "compare_results",
    "load_result",
    "measure",
    "measure_pairs",
    "measure_topics",
    "measure_trend",
    "picture_features",
    "run_sweep",
]


def __getattr__(name: str) -> Any:
    """Imports a public function on first use, so that --help imports no numerical library."""
    function: Any
    match name:
        case "load_result":
            from polar_tf.report.publishing import load_result as function
        case "compare_results":
            from polar_tf.studies.compare import compare_results as function
        case "measure":
            from polar_tf.studies.measure import measure as function
        case "measure_pairs":
            from polar_tf.studies.pairs import measure_pairs as function
        case "picture_features":
            from polar_tf.studies.picture_features import picture_features as function
        case "measure_topics":
            from polar_tf.studies.topics import measure_topics as function
        case "measure_trend":
            from polar_tf.studies.trend import trend as function
        case "run_sweep":
            from polar_tf.studies.sweep import sweep as function
        case "cluster_images":
            from polar_tf.studies.cluster import cluster as function
        case _:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return function


def __dir__() -> list[str]:
    return __all__
