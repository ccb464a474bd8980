"""Checks the intervals and the tests of polar_tf.topics.

    python benchmarks/topics_calibration.py

runs the product's estimators on synthetic accounts: within topics on the scores of a
nearest-centroid model that is refitted for every sample, and between topics on synthetic topics.

    python benchmarks/topics_calibration.py --real_text DIRECTORY

instead runs the whole study on small samples of the accounts in DIRECTORY, which has accounts.csv
and Parquet files of posts.

    python benchmarks/topics_calibration.py --planted

runs the study on synthetic corpora in which only the rarest topic divides the groups.

Each prints a Markdown table, and exits with status 1 if a limit is violated.
"""

import argparse
import itertools
import logging
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import polars as pl
from calibration import (
    FEATURE_COUNT,
    FOLD_COUNT,
    PERSON_EFFECT_SCALE,
    Limit,
    print_limits,
    sample_activity,
)
from harness import print_table
from scipy import sparse, special

from polar_tf.results.base import SIGNIFICANCE_LEVEL
from polar_tf.results.topics import Topics
from polar_tf.statistics import topics as topic_statistics
from polar_tf.statistics.accuracy import OutOfFoldPredictions, estimate_balanced_accuracy
from polar_tf.statistics.splits import ExampleMetadata
from polar_tf.studies.runner import RunOutputs
from polar_tf.studies.topics import plan_topics
from polar_tf.study_options.topics import TopicsOptions

SAMPLE_COUNT = 3  # of each topic in a study
SEPARATIONS = {"none": 0.0, "weak": 0.5, "strong": 1.7}
TOPIC_SHARES = np.array([0.3, 0.15, 0.1, 0.05, 0.02, 0.01])
POSTS_PER_SHARE = 5
REAL_ACCOUNT_COUNT, REAL_POST_COUNT = 25, 40  # of each group, and of each account
PLANTED_SHARES = np.array([0.4, 0.25, 0.2, 0.11, 0.04])
PLANTED_ACCOUNT_COUNT, PLANTED_POST_COUNT = 80, 150
PLANTED_SIGNAL = 0.8  # the probability that a marker word in the rarest topic is the group's own


@dataclass(frozen=True)
class Setting:
    """One row of the table.

    Attributes:
        signal: A key of `SEPARATIONS`. It is the same in every topic, and in all posts.
        participation: The share of each group's accounts that post on a topic.
        example_count: Of an account in a sample.
        activity_ratio: How many times as many posts the second group's accounts have.
    """

    signal: str
    group_sizes: tuple[int, int]
    participation: float
    example_count: int
    activity_ratio: int = 1

    @property
    def labels(self) -> np.ndarray:
        return np.repeat([0, 1], self.group_sizes)


SETTINGS = [
    Setting("none", (12, 12), 1, 5),
    Setting("none", (20, 120), 0.6, 1, 10),
    Setting("none", (200, 200), 0.3, 5),
    Setting("weak", (20, 20), 0.6, 5, 10),
    Setting("weak", (120, 20), 0.6, 5, 10),
    Setting("weak", (200, 200), 0.3, 1, 10),
    Setting("strong", (12, 72), 1, 5),
    Setting("strong", (100, 100), 0.6, 5),
]


def simulate_stratum(
    rng: np.random.Generator, setting: Setting, effects: np.ndarray, participation: float
) -> tuple[OutOfFoldPredictions, float]:
    """Returns the predictions of all samples, and the models' exact accuracy on new accounts.

    Args:
        effects: Each account's deviation from its group, [accounts, features]. Half of its
            variance is replaced by one that is specific to the stratum.
    """
    labels, separation = setting.labels, SEPARATIONS[setting.signal]
    means = (effects + PERSON_EFFECT_SCALE * rng.normal(size=effects.shape)) / np.sqrt(2)
    means[:, 0] += separation * (2 * labels - 1)
    pools = [
        rng.permutation(np.flatnonzero(labels == label))[: round(participation * size)]
        for label, size in enumerate(setting.group_sizes)
    ]
    size = round(setting.participation * min(setting.group_sizes))
    # An account has half as many examples again as a sample takes, so the samples overlap.
    pool_shape = len(labels), setting.example_count * 3 // 2, FEATURE_COUNT
    examples = means[:, None] + rng.normal(size=pool_shape)
    parts, true_accuracies = [], []
    for _ in range(SAMPLE_COUNT):
        accounts = np.concatenate([rng.permutation(pool)[:size] for pool in pools])
        sample = examples[accounts][:, rng.permutation(pool_shape[1])[: setting.example_count]]
        folds = accounts % FOLD_COUNT
        is_training = folds != np.arange(FOLD_COUNT)[:, None]
        first, second = (
            mask @ sample.mean(axis=1) / mask.sum(axis=1, keepdims=True)
            for mask in (is_training & (labels[accounts] == label) for label in (0, 1))
        )
        directions = (second - first) / np.linalg.norm(second - first, axis=1, keepdims=True)
        thresholds = (directions * (second + first) / 2).sum(axis=1)
        margins = separation * directions[:, 0] + np.array([[1], [-1]]) * thresholds
        true_accuracies.append(special.ndtr(margins / np.hypot(PERSON_EFFECT_SCALE, 1)).mean())
        scores = np.einsum("aef,af->ae", sample, directions[folds]) - thresholds[folds, None]
        owners = accounts.repeat(setting.example_count)
        parts.append(OutOfFoldPredictions(owners, labels[owners], scores.ravel()))
    return OutOfFoldPredictions.concatenate(parts), fmean(true_accuracies)


def simulate_within_topics(rng: np.random.Generator, setting: Setting) -> dict[str, float]:
    effects = PERSON_EFFECT_SCALE * rng.normal(size=(len(setting.labels), FEATURE_COUNT))
    reference, reference_accuracy = simulate_stratum(rng, setting, effects, 1)
    topics, true_accuracies = zip(
        *(simulate_stratum(rng, setting, effects, setting.participation) for _ in TOPIC_SHARES),
        strict=True,
    )
    differences = topic_statistics.compare_with_reference(topics, reference)
    p_values = topic_statistics.adjust_p_values([x.p_value for x in differences])
    intervals = [estimate_balanced_accuracy(x).interval for x in topics]
    return {
        "Coverage: accuracy": compute_coverage(intervals, true_accuracies),
        "Coverage: difference": compute_coverage(
            [x.interval for x in differences], np.array(true_accuracies) - reference_accuracy
        ),
        "False alarms: any difference": min(p_values) < SIGNIFICANCE_LEVEL,
    }


def simulate_between_topics(rng: np.random.Generator, setting: Setting) -> dict[str, float]:
    """Both groups have `TOPIC_SHARES` on average, and an account's shares are very skewed."""
    labels = setting.labels
    post_counts = (POSTS_PER_SHARE - 1 + sample_activity(rng, len(labels))) * np.where(
        labels, setting.activity_ratio, 1
    )
    accounts = np.repeat(np.arange(len(labels)), post_counts)
    shares = rng.beta(10 * TOPIC_SHARES, 10 * (1 - TOPIC_SHARES), (len(labels), len(TOPIC_SHARES)))
    is_member = rng.random((len(accounts), len(TOPIC_SHARES))) < shares[accounts]
    membership = sparse.csr_array(is_member.astype(np.float32))
    posts = ExampleMetadata(accounts, labels[accounts], accounts, accounts % FOLD_COUNT)
    tests = topic_statistics.compare_topic_shares(membership, posts)
    p_values = topic_statistics.adjust_p_values([x.p_value for x in tests])
    predictions = topic_statistics.predict_from_topic_shares(
        membership, posts, POSTS_PER_SHARE, None, seed=0
    )
    assert predictions
    return {
        "Coverage: share": fmean(
            compute_coverage(x.intervals, [share] * 2)
            for x, share in zip(tests, TOPIC_SHARES, strict=True)
        ),
        "False alarms: any share": min(p_values) < SIGNIFICANCE_LEVEL,
        "False alarms: accuracy from shares": estimate_balanced_accuracy(predictions).p_value
        < SIGNIFICANCE_LEVEL,
    }


def compute_coverage(intervals: Any, true_values: Any) -> float:
    low, high = np.transpose(intervals)
    return float(np.mean((low <= true_values) & (true_values <= high)))


def average_outcomes(outcomes: Sequence[Mapping[str, float]]) -> dict[str, float]:
    return {name: fmean(x[name] for x in outcomes) for name in outcomes[0]}


def build_limits(
    rows: Sequence[Mapping[str, float]], min_coverage: float, max_false_alarms: float
) -> list[Limit]:
    limits = []
    for name in dict.fromkeys(itertools.chain(*rows)):
        rates = [row[name] for row in rows if name in row]
        if name.startswith("Coverage"):
            limits.append(Limit(name, min(rates), minimum=min_coverage))
        else:
            limits.append(Limit(name, max(rates), maximum=max_false_alarms))
    return limits


def calibrate_on_synthetic_accounts(study_count: int, seed: int) -> list[Limit]:
    rows, cells = [], []
    for index, setting in enumerate(SETTINGS):
        rng = np.random.default_rng([seed, index])
        outcomes = [
            simulate_within_topics(rng, setting) | simulate_between_topics(rng, setting)
            for _ in range(study_count)
        ]
        rows.append(average_outcomes(outcomes))
        sizes = " and ".join(map(str, setting.group_sizes))
        design = f"{setting.participation:.0%}", setting.example_count, setting.activity_ratio
        cells.append([setting.signal, sizes, *design, *rows[-1].values()])
    header = ["Signal", "Accounts", "In a topic", "Examples", "Activity ratio", *rows[0]]
    print_table([header, *cells])
    return build_limits(rows, 0.93, 0.06)


def run_topics(posts: pl.DataFrame, **options: Any) -> Topics:
    """Runs the study with the default model, but without its terms and its report."""
    with tempfile.TemporaryDirectory() as directory:
        study = plan_topics(
            TopicsOptions(posts=(posts,), checks=False, data_dir=directory, **options)
        )
        result = study.analyze(RunOutputs(Path(directory)))
    assert isinstance(result, Topics)
    return result


def calibrate_on_real_text(directory: Path, study_count: int, seed: int) -> list[Limit]:
    """Assigns real posts to three topics at random, in real groups and in random ones.

    No topic then differs from all posts, and the true accuracy is the mean over the studies.
    """
    accounts = pl.read_csv(directory / "accounts.csv", infer_schema=False)
    posts = pl.read_parquet(directory / "**/*.parquet", columns=["account_id", "text"])
    posts = posts.filter(pl.len().over("account_id") >= REAL_POST_COUNT)
    posts = posts.group_by("account_id", maintain_order=True).tail(REAL_POST_COUNT)
    pools = accounts.join(posts, on="account_id", how="semi", maintain_order="left")
    largest, second, *_ = sorted(pools.partition_by("group"), key=len, reverse=True)
    rng, size, rows = np.random.default_rng(seed), REAL_ACCOUNT_COUNT, {}
    for name in ("Random", "Real"):
        results = []
        for index in range(study_count):
            ids = rng.permutation(largest["account_id"])[: 2 * size]
            if name == "Real":
                ids[size:] = rng.permutation(second["account_id"])[:size]
            groups = pl.DataFrame({"account_id": list(ids), "group": np.repeat(["A", "B"], size)})
            sample = posts.join(groups, on="account_id", maintain_order="left")
            sample = sample.with_columns(
                issue=rng.choice(list("xyz"), len(sample), p=[0.6, 0.3, 0.1])
            )
            results.append(run_topics(sample, topic_column="issue", seed=index, draws=1))
        accuracies = [x.accuracy for result in results for x in result.topics if x.accuracy]
        true_accuracy = fmean(accuracies) if name == "Real" else 0.5
        rows[name] = average_outcomes([judge_null_study(x, true_accuracy) for x in results])
    cells = ([name, *row.values()] for name, row in rows.items())
    print_table([["Groups", *rows["Real"]], *cells])
    # Wider than for scores, because there are few studies.
    return build_limits(list(rows.values()), 0.88, 0.12)


def judge_null_study(result: Topics, true_accuracy: float) -> dict[str, float]:
    assert result.share_accuracy
    intervals = [x.interval for x in result.topics if x.interval]
    return {
        "Coverage: accuracy": compute_coverage(intervals, true_accuracy),
        "False alarms: any difference": any(x.difference_sign for x in result.topics),
        "False alarms: any share": any(
            x.prevalence and x.prevalence.leading_group for x in result.topics
        ),
        "False alarms: accuracy from shares": result.share_accuracy.exceeds_chance(),
    }


def generate_planted_posts(rng: np.random.Generator) -> pl.DataFrame:
    """Returns posts of 3 words of a topic, 6 others and a marker, which tells in the last topic."""
    accounts = np.repeat(np.arange(PLANTED_ACCOUNT_COUNT), PLANTED_POST_COUNT)
    topics = rng.choice(len(PLANTED_SHARES), len(accounts), p=PLANTED_SHARES)
    own_probabilities = np.where(topics == len(PLANTED_SHARES) - 1, PLANTED_SIGNAL, 0.5)
    sides = (accounts + (rng.random(len(accounts)) >= own_probabilities)) % 2
    endings = list(map("".join, itertools.product("bdfgklmnprstvz", "aeiou", "lmn")))
    texts = [
        " ".join(
            rng.permutation(
                [
                    *(f"topic{'abcde'[topic]}{endings[x]}" for x in rng.integers(15, size=3)),
                    *(endings[x] for x in rng.integers(len(endings), size=6)),
                    f"{('yea', 'nay')[side]}{endings[rng.integers(3)]}",
                ]
            )
        )
        for topic, side in zip(topics, sides, strict=True)
    ]
    groups = np.array(["A", "B"])[accounts % 2]
    return pl.DataFrame({"account_id": accounts.astype(str), "group": groups, "text": texts})


def check_planted_topic(study_count: int, seed: int) -> list[Limit]:
    rng, rows = np.random.default_rng(seed), []
    dictionary = {f"topic{letter}": [f"topic{letter}*"] for letter in "abcde"}
    for index in range(study_count):
        posts = generate_planted_posts(rng)
        for source, options in (("dictionary", {"dictionary": dictionary}), ("discovery", {})):
            result = run_topics(posts, seed=index, **options)
            top, following, *_ = result.ranked_topics
            is_found = top.topic.startswith("topice") and [top] == [
                x for x in result.topics if x.difference_sign > 0
            ]
            accuracies = top.accuracy, following.accuracy, result.reference.accuracy
            rows.append([index, source, len(result.topics), *accuracies, is_found])
    header = [
        "Corpus",
        "Source",
        "Topics",
        "Top",
        "Next",
        "All posts",
        "Only the rarest is flagged",
    ]
    print_table([header, *rows])
    return [Limit("Studies that find the rarest topic", fmean(row[-1] for row in rows), minimum=1)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--real_text", type=Path, metavar="DIRECTORY")
    parser.add_argument("--planted", action="store_true")
    parser.add_argument("--studies", type=int, help="For each row. Default: 500, 20 or 3.")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    logging.getLogger("polar_tf").setLevel(logging.WARNING)
    if arguments.planted:
        limits = check_planted_topic(arguments.studies or 3, arguments.seed)
    elif arguments.real_text:
        limits = calibrate_on_real_text(
            arguments.real_text, arguments.studies or 20, arguments.seed
        )
    else:
        limits = calibrate_on_synthetic_accounts(arguments.studies or 500, arguments.seed)
    print_limits(limits)
    sys.exit(not all(limit.is_met for limit in limits))


if __name__ == "__main__":
    main()
