"""Checks the intervals and the outlier test of polar_tf.pairs.

    python benchmarks/pairs_calibration.py

runs the product's estimator on the scores of a nearest-centroid model, which is refitted on
synthetic accounts for every sample. The true value of a pair is its mean accuracy on new accounts
over all studies of the setting, so the noise of the training sample counts as error.

    python benchmarks/pairs_calibration.py --real_text DIRECTORY

instead runs the whole study on small samples of the accounts in DIRECTORY, which has accounts.csv
and Parquet files of posts.

    python benchmarks/pairs_calibration.py --line

runs the study on five synthetic groups on a line, of 30 to 300 accounts, and checks their order.

Each prints a Markdown table, and exits with status 1 if a limit is violated.
"""

import argparse
import logging
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from calibration import FOLD_COUNT, PERSON_EFFECT_SCALE, Limit, print_limits
from harness import print_table
from numpy.typing import ArrayLike
from scipy import special

from polar_tf.corpus.synthetic_parties import Party, SyntheticParties
from polar_tf.results.base import SIGNIFICANCE_LEVEL
from polar_tf.results.pairs import Pairs
from polar_tf.statistics.accuracy import OutOfFoldPredictions
from polar_tf.statistics.distances import (
    convert_to_distance,
    estimate_distances,
    list_pairs,
)
from polar_tf.studies.pairs import plan_pairs
from polar_tf.studies.runner import RunOutputs
from polar_tf.study_options.pairs import PairsOptions

POOL_EXAMPLE_COUNT = 6  # of each account
REAL_ACCOUNT_COUNT, REAL_POST_COUNT = 20, 40  # of each group, and of each account
LINE_SIZES = (30, 60, 100, 200, 300)


@dataclass(frozen=True)
class Setting:
    """One row of the table. A sample has as many accounts of each group as the smallest has.

    Attributes:
        layout: "equidistant", "line", or "outlier", where the first group is twice as far out.
        spacing: The distance between the closest groups, in standard deviations of an example.
        feature_count: The more features, the more the training sample's noise matters.
        spread: The standard deviation of an account's factor on its group's mean. With it, some
            accounts are far more partisan than others, and they move the model most.
    """

    layout: str
    spacing: float
    sizes: tuple[int, ...]
    feature_count: int = 100
    examples_per_account: int = 4
    spread: float = 0
    sample_count: int = PairsOptions.draws

    @property
    def centers(self) -> np.ndarray:
        """The groups' means, shape [groups, features]."""
        centers = np.eye(len(self.sizes), self.feature_count) / np.sqrt(2)
        if self.layout == "line":
            centers = np.outer(np.arange(len(self.sizes)), np.eye(1, self.feature_count))
        if self.layout == "outlier":
            centers[0] *= 2
        return self.spacing * np.hypot(PERSON_EFFECT_SCALE, 1) * centers


SETTINGS = [
    Setting("equidistant", 0, (30,) * 4),
    Setting("equidistant", 0, (10, 12, 40)),
    Setting("equidistant", 1, (40,) * 4),
    Setting("equidistant", 2, (40,) * 4),
    Setting("equidistant", 2, (10, 12, 40)),
    Setting("equidistant", 2, (30, 60, 100, 200, 300), 20),
    Setting("equidistant", 2, (30,) * 3, 400),
    Setting("equidistant", 2, (30,) * 3, 400, 6, spread=0.5),
    Setting("equidistant", 2, (30,) * 4, 400, 6, spread=1),
    Setting("equidistant", 3, (20, 20, 60), 1000, 6, spread=0.7),
    Setting("equidistant", 1.5, (100,) * 3, examples_per_account=1),
    Setting("equidistant", 2, (20,) * 8, 20),
    Setting("equidistant", 5, (30, 30, 60, 100)),
    Setting("equidistant", 7, (10, 12, 40)),
    Setting("line", 1.5, (30, 40, 30, 60, 100)),
    Setting("outlier", 2, (40,) * 4),
    Setting("equidistant", 2.5, (20, 30, 40), 400, 2, spread=0.7, sample_count=10),
]


class Outcome(NamedTuple):
    """The intervals of one study, of shape [pairs, 2] or [groups, 2], and its outlier tests."""

    distance_intervals: ArrayLike
    mean_intervals: ArrayLike
    outlier_p_values: list[float | None]
    max_distance: float


def simulate_study(rng: np.random.Generator, setting: Setting) -> tuple[Outcome, np.ndarray]:
    """Returns the outcome, and each pair's exact mean accuracy on new accounts."""
    group_count, size, centers = len(setting.sizes), min(setting.sizes), setting.centers
    starts = np.cumsum([0, *setting.sizes])
    labels = np.repeat(np.arange(group_count), setting.sizes)
    shape = len(labels), POOL_EXAMPLE_COUNT, setting.feature_count
    pool = rng.standard_normal(shape, np.float32)
    pool += centers[labels, None] * rng.normal(1, setting.spread, (len(labels), 1, 1))
    pool += PERSON_EFFECT_SCALE * rng.normal(size=pool[:, :1].shape)
    first, second = np.array(list_pairs(group_count)).T
    sampled_accounts, scores, accuracies = [], [], []
    for _ in range(setting.sample_count):
        accounts = np.array([rng.permutation(n)[:size] for n in setting.sizes]) + starts[:-1, None]
        order = rng.permutation(POOL_EXAMPLE_COUNT)[: setting.examples_per_account]
        examples = pool[accounts[..., None], order]  # [groups, accounts, examples, features]
        folds = accounts % FOLD_COUNT
        is_training = folds[:, None] != np.arange(FOLD_COUNT)[:, None]
        centroids = is_training @ examples.mean(axis=2) / is_training.sum(axis=2, keepdims=True)
        directions = centroids[second] - centroids[first]  # [pairs, folds, features]
        directions /= np.linalg.norm(directions, axis=2, keepdims=True)
        thresholds = (directions * (centroids[second] + centroids[first]) / 2).sum(axis=2)
        sides = np.column_stack([first, second])
        pair_indices = np.arange(len(sides))[:, None, None]
        projections = examples[sides] @ directions[pair_indices, folds[sides]][..., None]
        scores.append(projections[..., 0] - thresholds[pair_indices, folds[sides]][..., None])
        sampled_accounts.append(np.broadcast_to(accounts[sides][..., None], scores[-1].shape))
        means = centers[sides] @ directions.mT  # [pairs, 2, folds]
        deviations = np.sqrt(1 + PERSON_EFFECT_SCALE**2 + (setting.spread * means) ** 2)
        margins = (means - thresholds[:, None]) * [[-1], [1]]
        accuracies.append(special.ndtr(margins / deviations).mean(axis=(1, 2)))
    predictions = [
        OutOfFoldPredictions(x.ravel(), (labels[x.ravel()] == label).astype(int), y.ravel())
        for x, y, label in zip(
            np.stack(sampled_accounts, 1), np.stack(scores, 1), second, strict=True
        )
    ]
    example_count = 2 * size * setting.examples_per_account
    estimates = estimate_distances(predictions, group_count, example_count)
    parts = estimates.distances, estimates.mean_distances
    intervals = (np.array([x.interval for x in part]) for part in parts)
    outcome = Outcome(*intervals, estimates.outlier_p_values, estimates.max_distance)
    return outcome, np.mean(accuracies, axis=0)


def summarize_studies(
    studies: Sequence[Outcome], accuracies: np.ndarray, is_outlier: np.ndarray
) -> dict[str, float]:
    """Returns the coverage of the intervals, and how often the outlier test is significant.

    Args:
        accuracies: The true value of each pair.
        is_outlier: The true value of each group.
    """
    distances = convert_to_distance(accuracies, studies[0].max_distance)
    pairs = list_pairs(len(is_outlier))
    means = [distances[[x in pair for pair in pairs]].mean() for x in range(len(is_outlier))]

    def compute_coverage(name: str, values: Sequence[float] | np.ndarray) -> float:
        low, high = np.moveaxis([getattr(study, name) for study in studies], 2, 0)
        return float(np.mean((low - 1e-9 <= values) & (values <= high + 1e-9)))

    is_flagged = np.array([study.outlier_p_values for study in studies]) < SIGNIFICANCE_LEVEL
    return {
        "Lowest accuracy": float(accuracies.min()),
        "Highest accuracy": float(accuracies.max()),
        "Coverage, pair": compute_coverage("distance_intervals", distances),
        "Coverage, mean distance": compute_coverage("mean_intervals", means),
        "False alarms": float(is_flagged[:, ~is_outlier].any(axis=1).mean()),
        "Outliers found": float(is_flagged[:, is_outlier].mean()) if is_outlier.any() else np.nan,
    }


def simulate_setting(setting: Setting, study_count: int, seed: list[int]) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    studies, accuracies = zip(
        *(simulate_study(rng, setting) for _ in range(study_count)), strict=True
    )
    outliers = {"equidistant": [], "line": [0, len(setting.sizes) - 1], "outlier": [0]}
    is_outlier = np.isin(range(len(setting.sizes)), outliers[setting.layout])
    return summarize_studies(studies, np.mean(accuracies, axis=0), is_outlier)


def build_limits(
    rows: Sequence[dict[str, float]], min_coverage: float, max_false_alarms: float
) -> list[Limit]:
    limits = [
        Limit(f"{name}, lowest", min(row[name] for row in rows), minimum=min_coverage)
        for name in rows[0]
        if name.startswith("Coverage")
    ]
    false_alarm_rate = max(row["False alarms"] for row in rows)
    return [*limits, Limit("False alarms, highest", false_alarm_rate, maximum=max_false_alarms)]


def format_rates(row: dict[str, float]) -> list[float | str]:
    return ["" if np.isnan(value) else value for value in row.values()]


def calibrate_on_scores(study_count: int, seed: int) -> list[Limit]:
    rows = [simulate_setting(x, study_count, [seed, index]) for index, x in enumerate(SETTINGS)]
    cells = (
        [
            x.layout,
            ", ".join(map(str, x.sizes)),
            x.feature_count,
            x.examples_per_account,
            str(x.spread),
            x.sample_count,
            *format_rates(row),
        ]
        for x, row in zip(SETTINGS, rows, strict=True)
    )
    print_table(
        [["Layout", "Accounts", "Features", "Examples", "Spread", "Samples", *rows[0]], *cells]
    )
    return build_limits(rows, 0.93, 0.06)


def run_pairs(posts: pl.DataFrame, accounts: pl.DataFrame, seed: int) -> Pairs:
    """Runs the study with its default options, but without its terms and its report."""
    with tempfile.TemporaryDirectory() as directory:
        options = PairsOptions(
            posts=(posts,), accounts=accounts, seed=seed, checks=False, data_dir=directory
        )
        result = plan_pairs(options).analyze(RunOutputs(Path(directory)))
    assert isinstance(result, Pairs)
    return result


def calibrate_on_real_text(directory: Path, study_count: int, seed: int) -> list[Limit]:
    """Checks three groups of real accounts. The true value of a pair is its mean over the studies.

    In one setting all three are from the largest real group. In the other, the third is from the
    second largest, so it is an outlier.
    """
    accounts = pl.read_csv(directory / "accounts.csv", infer_schema=False)
    columns = ["post_id", "account_id", "created_at", "text"]
    posts = pl.read_parquet(directory / "**/*.parquet", columns=columns)
    posts = posts.sort("account_id", "created_at", "post_id")
    posts = posts.filter(pl.len().over("account_id") >= REAL_POST_COUNT)
    posts = posts.group_by("account_id", maintain_order=True).tail(REAL_POST_COUNT)
    pools = accounts.join(posts, on="account_id", how="semi", maintain_order="left")
    largest, second, *_ = sorted(pools.partition_by("group"), key=len, reverse=True)
    rng, size, rows = np.random.default_rng(seed), REAL_ACCOUNT_COUNT, {}
    for name, has_outlier in (("One real group", False), ("Two real groups", True)):
        outcomes, accuracies = [], []
        for index in range(study_count):
            ids = rng.permutation(largest["account_id"])[: 3 * size]
            if has_outlier:
                ids[2 * size :] = rng.permutation(second["account_id"])[:size]
            sample = pl.DataFrame({"account_id": list(ids), "group": np.repeat(list("ABC"), size)})
            result = run_pairs(posts.join(sample, on="account_id", how="semi"), sample, index)
            accuracies.append([x.accuracy for x in result.pairs])
            outcomes.append(
                Outcome(
                    [x.distance_interval for x in result.pairs],
                    [x.interval for x in result.group_distances],
                    [x.p_value for x in result.group_distances],
                    result.max_distance,
                )
            )
        is_outlier = np.array([False, False, has_outlier])
        rows[name] = summarize_studies(outcomes, np.mean(accuracies, axis=0), is_outlier)
    cells = ([name, *format_rates(row)] for name, row in rows.items())
    print_table([["Accounts from", *rows[name]], *cells])
    # Wider than for scores, because there are few studies.
    return build_limits(list(rows.values()), 0.88, 0.12)


def check_line_order(study_count: int, seed: int) -> list[Limit]:
    """Places the groups on a line in a random order of their names and of their sizes."""
    rng, rows = np.random.default_rng(seed), []
    for index in range(study_count):
        names, sizes = rng.permutation(list("ABCDE")).tolist(), rng.permutation(LINE_SIZES).tolist()
        parties = list(map(Party, names, sizes, np.linspace(-0.8, 0.8, 5).tolist(), strict=True))
        corpus = SyntheticParties(parties, posts_per_account=60, event_factor=1, seed=seed + index)
        result = run_pairs(*corpus.generate_tables(), index)
        by_map = [x.group for x in sorted(result.group_distances, key=lambda x: x.position)]
        is_ordered = [list(x) in (names, names[::-1]) for x in (result.order, by_map)]
        rows.append([", ".join(map(str, sizes)), *is_ordered, f"{result.stress:.2f}"])
    print_table([["Sizes along the line", "Heatmap in order", "Map in order", "Stress"], *rows])
    return [Limit("Studies in order", float(np.mean([all(x[1:3]) for x in rows])), minimum=1)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument("--real_text", type=Path, metavar="DIRECTORY")
    modes.add_argument("--line", action="store_true")
    parser.add_argument("--draws", type=int, help="default: 500, 40 on real text, 5 on a line")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    logging.getLogger("polar_tf").setLevel(logging.WARNING)
    if arguments.real_text:
        limits = calibrate_on_real_text(arguments.real_text, arguments.draws or 40, arguments.seed)
    elif arguments.line:
        limits = check_line_order(arguments.draws or 5, arguments.seed)
    else:
        limits = calibrate_on_scores(arguments.draws or 500, arguments.seed)
    print_limits(limits)
    sys.exit(0 if all(limit.is_met for limit in limits) else 1)


if __name__ == "__main__":
    main()
