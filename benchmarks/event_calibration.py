"""Checks the coverage of an event's interval and the false positive rate of its test.

    python benchmarks/event_calibration.py

runs the product's sampling design and paired test on synthetic feature vectors, with a
nearest-centroid model that is refitted in every fold, draw and window.

    python benchmarks/event_calibration.py --refit [--posts 'posts/*.parquet' --accounts FILE]

instead runs the product's event comparison with the default model, on synthetic posts or on your
own posts with random dates.

Both print a Markdown table, and exit with status 1 if a limit is violated.
"""

import argparse
import logging
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from statistics import fmean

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
from scipy import special
from trend_false_alarms import read_real_tables, sample_real_accounts

from polar_tf.corpus.synthetic import SyntheticCorpus
from polar_tf.results.trend import Event
from polar_tf.statistics.accuracy import OutOfFoldPredictions
from polar_tf.statistics.comparison import Difference, compute_paired_difference
from polar_tf.statistics.equal_samples import (
    ExampleCounts,
    SizeRule,
    choose_event_design,
    draw_sample,
)
from polar_tf.statistics.splits import ExampleMetadata
from polar_tf.studies.event import plan_event
from polar_tf.studies.runner import RunOutputs
from polar_tf.studies.samples import read_sample_corpus
from polar_tf.study_options.trend import TrendOptions

# The distance of each group's mean from the origin. An example's noise has a scale of 1.
SEPARATIONS = {"none": 0.0, "weak": 0.5, "moderate": 1.0, "strong": 2.0}
EVENT = datetime(2021, 1, 1, tzinfo=UTC)
type Tables = tuple[pl.DataFrame, pl.DataFrame]


@dataclass(frozen=True)
class Setting:
    """One row of the table.

    Attributes:
        signals: Keys of `SEPARATIONS`, before and after the event.
        sizes: The people of each group who are active on both sides.
        variant: With "new habits", each person's deviation from their group is drawn again at the
            event. With "clones", every second person has two accounts with identical posts. With
            "one-sided", as many people again, with a strong signal, post only after the event.
            With "tripled", everyone has three times the examples after it.
    """

    signals: tuple[str, str]
    sizes: tuple[int, int]
    examples_per_account: int = 1
    draw_count: int = 3
    variant: str = ""


SETTINGS = [
    *(Setting((x, x), (size, size)) for x in ("none", "weak", "strong") for size in (12, 100)),
    Setting(("weak", "weak"), (30, 30), 3, 10),
    Setting(("none", "none"), (30, 30), 10, 1, "new habits"),
    Setting(("weak", "weak"), (30, 30), 10, 1, "new habits"),
    Setting(("none", "none"), (15, 90), 3, 10),
    Setting(("moderate", "moderate"), (15, 90), 1, 10),
    Setting(("weak", "weak"), (30, 30), 3, 3, "clones"),
    Setting(("weak", "weak"), (30, 30), 3, 3, "one-sided"),
    Setting(("weak", "weak"), (30, 30), 1, 3, "tripled"),
    Setting(("none", "moderate"), (12, 12), 3),
    Setting(("weak", "moderate"), (100, 100), 3),
    Setting(("strong", "weak"), (15, 90), 3),
    Setting(("weak", "strong"), (30, 30), 3, 3, "clones"),
]


def cross_validate(
    examples: ExampleMetadata, features: np.ndarray, separation: float
) -> tuple[np.ndarray, float]:
    """Returns a nearest-centroid model's scores, and its exact mean accuracy on new people."""
    is_training = examples.fold_indices != np.arange(FOLD_COUNT)[:, None]
    first, second = (
        (mask @ features) / mask.sum(axis=1, keepdims=True)
        for mask in (is_training & (examples.labels == label) for label in (0, 1))
    )
    directions = (second - first) / np.linalg.norm(second - first, axis=1, keepdims=True)
    thresholds = (directions * (second + first) / 2).sum(axis=1)
    margins = separation * directions[:, 0] + np.array([[1], [-1]]) * thresholds
    folds = examples.fold_indices
    scores = (features * directions[folds]).sum(axis=1) - thresholds[folds]
    return scores, special.ndtr(margins / np.hypot(PERSON_EFFECT_SCALE, 1)).mean()


def simulate_study(rng: np.random.Generator, setting: Setting) -> tuple[Difference, float]:
    """Returns the estimated difference, and that of the fitted models' exact accuracies."""
    labels = np.tile(np.repeat([0, 1], setting.sizes), 1 + (setting.variant == "one-sided"))
    people = np.arange(len(labels))
    is_newcomer = people >= sum(setting.sizes)
    owners = np.concatenate([people, people[::2]]) if setting.variant == "clones" else people
    accounts = ExampleMetadata(np.arange(len(owners)), labels[owners], owners, owners % FOLD_COUNT)
    counts = setting.examples_per_account - 1 + sample_activity(rng, 2 * len(people)).clip(max=20)
    counts = counts.reshape(2, -1)
    counts[0, is_newcomer] = 0
    counts[1] *= 3 if setting.variant == "tripled" else 1
    design = choose_event_design(
        ExampleCounts(accounts, counts[:, owners]), None, setting.examples_per_account, SizeRule()
    )
    effects = PERSON_EFFECT_SCALE * rng.normal(size=(2, len(people), FEATURE_COUNT))
    seed, predictions, true_accuracies = int(rng.integers(2**31)), [], []
    for side, signal in enumerate(setting.signals):
        means = effects[side if setting.variant == "new habits" else 0].copy()
        separations = np.where(is_newcomer, SEPARATIONS["strong"], SEPARATIONS[signal])
        means[:, 0] += separations * (2 * labels - 1)
        features = np.repeat(means, counts[side], axis=0)
        features += rng.normal(size=features.shape)
        indices = np.repeat(
            accounts.account_indices, counts[side, owners] * design.is_in_pool[side]
        )
        pool, positions = accounts[indices], np.arange(len(indices))
        starts = np.cumsum(counts[side]) - counts[side]
        features = features[starts[pool.person_indices] + positions - indices.searchsorted(indices)]
        parts, accuracies = [], []
        for repetition in range(setting.draw_count):
            rows = draw_sample(pool, design, [seed, repetition])
            scores, accuracy = cross_validate(pool[rows], features[rows], SEPARATIONS[signal])
            parts.append(pool.to_predictions(rows, scores))
            accuracies.append(accuracy)
        predictions.append(OutOfFoldPredictions.concatenate(parts))
        true_accuracies.append(fmean(accuracies))
    return compute_paired_difference(*predictions[::-1]), true_accuracies[1] - true_accuracies[0]


def calibrate_on_features(study_count: int, seed: int) -> list[Limit]:
    coverages, false_positive_rates = [], []

    def list_rows() -> Iterator[list[object]]:
        yield [
            *("Signal", "People", "Super-tweets", "Draws", "Variant", "True difference"),
            *("Mean estimate", "Coverage", "p < 0.05"),
        ]
        for index, setting in enumerate(SETTINGS):
            rng = np.random.default_rng([seed, index])
            studies = [simulate_study(rng, setting) for _ in range(study_count)]
            estimates, exact_differences = zip(*studies, strict=True)
            is_null = len(set(setting.signals)) == 1
            # The mean over training samples, so that the interval must cover the error of fitting.
            truth = 0.0 if is_null else fmean(exact_differences)
            coverages.append(fmean(x.interval[0] <= truth <= x.interval[1] for x in estimates))
            significant_share = fmean(x.p_value < 0.05 for x in estimates)
            if is_null:
                false_positive_rates.append(significant_share)
            yield [
                " to ".join(dict.fromkeys(setting.signals)),
                "{} and {}".format(*setting.sizes),
                *(setting.examples_per_account, setting.draw_count, setting.variant, truth),
                *(fmean(x.value for x in estimates), coverages[-1], significant_share),
            ]

    print_table(list_rows())
    return [
        Limit("Coverage, lowest", min(coverages), minimum=0.93),
        Limit("False positives, highest", max(false_positive_rates), maximum=0.06),
    ]


def assign_dates(posts: pl.DataFrame, is_after: np.ndarray, seed: int) -> pl.DataFrame:
    """Dates each post at random within the year before or after `EVENT`."""
    days = np.random.default_rng(seed).integers(365, size=posts.height) - 365 * ~is_after
    return posts.with_columns(created_at=EVENT + pl.duration(days=pl.Series(days)))


def generate_tables(before: SyntheticCorpus, after: SyntheticCorpus) -> Tables:
    """Joins two corpora at `EVENT`. Accounts of the same name are the same account."""
    (first, _), (second, accounts) = before.generate_tables(), after.generate_tables()
    posts = pl.concat([first, second]).drop("post_id")
    return assign_dates(posts, np.arange(posts.height) >= first.height, before.seed), accounts


def generate_step(seed: int, signal: float = 0.6, post_count: int = 20) -> Tables:
    """Returns 60 accounts whose signal of 0.6 and 20 posts change to these at the event."""
    before = SyntheticCorpus(60, 20, 0.6, seed=2 * seed)
    return generate_tables(before, SyntheticCorpus(60, post_count, signal, seed=2 * seed + 1))


def redate_real_posts(posts: pl.DataFrame, accounts: pl.DataFrame, seed: int) -> Tables:
    """Samples accounts, and dates three quarters of their posts after the event."""
    posts, accounts = sample_real_accounts(posts, accounts, seed)
    is_after = np.random.default_rng([seed, 1]).random(posts.height) < 0.75
    return assign_dates(posts, is_after, seed), accounts


def measure_event(tables: Tables, seed: int) -> Event:
    """Runs the event's comparison without the trend and the report around it."""
    with tempfile.TemporaryDirectory() as directory:
        options = TrendOptions(
            posts=tables[0],
            accounts=tables[1],
            event=EVENT.date().isoformat(),
            window="1y",
            posts_per_example=5,
            draws=2,
            checks=False,
            seed=seed,
            data_dir=directory,
        )
        return plan_event(read_sample_corpus(options), options).measure(RunOutputs(Path(directory)))


def calibrate_with_refits(real_tables: Tables | None, study_count: int, seed: int) -> list[Limit]:
    # By name: the generator of a study's tables, and whether its true difference is zero.
    cases: dict[str, tuple[Callable[[int], Tables], bool]] = {
        "Synthetic, volume tripled": (partial(generate_step, post_count=60), True),
        "Synthetic, signal from 0.6 to 0.8": (partial(generate_step, signal=0.8), False),
    }
    if real_tables:
        cases = {"Real posts, volume tripled": (partial(redate_real_posts, *real_tables), True)}
    limits = []

    def list_rows() -> Iterator[list[object]]:
        yield ["Case", "Studies", "Before", "After", "p < 0.05"]
        for name, (generate, is_null) in cases.items():
            seeds = range(seed, seed + (study_count if is_null else -(-study_count // 4)))
            events = [measure_event(generate(x), x) for x in seeds]
            share = fmean(event.p_value < 0.05 for event in events)
            limits.append(Limit(name, share, *((0, 0.06) if is_null else (0.9, 1))))
            accuracies = np.mean([[row.accuracy for row in x.rows] for x in events], axis=0)
            yield [name, len(events), *accuracies, share]

    print_table(list_rows())
    return limits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--refit", action="store_true", help="run the default model on text")
    parser.add_argument("--posts", help="Parquet files of real posts: a path or a glob")
    parser.add_argument("--accounts", help="a CSV file with their account_id and group")
    parser.add_argument("--studies", type=int, help="default: 500 a setting, or 60 with --refit")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    logging.getLogger("polar_tf").setLevel(logging.WARNING)
    if arguments.refit:
        tables = read_real_tables(arguments.posts, arguments.accounts) if arguments.posts else None
        limits = calibrate_with_refits(tables, arguments.studies or 60, arguments.seed)
    else:
        limits = calibrate_on_features(arguments.studies or 500, arguments.seed)
    print_limits(limits)
    sys.exit(0 if all(limit.is_met for limit in limits) else 1)


if __name__ == "__main__":
    main()
