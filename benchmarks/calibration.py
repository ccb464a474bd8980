"""Checks the coverage of polar_tf's intervals and the false positive rates of its tests.

    python benchmarks/calibration.py

runs the product's estimator on synthetic accounts, whose true accuracy is known, and prints a
Markdown table.

    python benchmarks/calibration.py --words

does the same for π and the log-odds of terms, on synthetic word counts, and `--placebo` for
the permutation test.

    python benchmarks/calibration.py --real_text 'posts/*.parquet'

instead runs the whole product on real posts whose accounts are assigned to groups at random.

All exit with status 1 if a limit is violated.
"""

import argparse
import itertools
import math
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

import numpy as np
import polars as pl
from scipy import optimize, special
from word_calibration import WORD_SETTINGS, simulate_words

import polar_tf
from polar_tf.statistics.accuracy import (
    Z_95,
    AccountValues,
    OutOfFoldPredictions,
    compute_covariance,
    estimate_balanced_accuracy,
)
from polar_tf.statistics.comparison import compute_paired_difference, estimate_change
from polar_tf.statistics.permutation import compute_permutation_p_value, permute_labels
from polar_tf.study_options.measure import MeasureOptions

FEATURE_COUNT = 20
FOLD_COUNT = 5
PERIOD_COUNT = 4
PERSON_EFFECT_SCALE = 0.7  # of a person's deviation from their group; an example's noise has 1
TARGET_ACCURACIES = {"none": 0.5, "weak": 0.58, "strong": 0.95}
CLONE_COUNT = 15


@dataclass(frozen=True)
class Setting:
    """One row of the table.

    Attributes:
        signal: A key of `TARGET_ACCURACIES`.
        ratio: The size of the second group over that of the first.
        variant: "1 example" gives every account one example. With "clones", every second person
            has two identical accounts and one has `CLONE_COUNT` more. With "in both groups", every
            second person has an identical account in the other group.
    """

    signal: str
    person_count: int
    ratio: int
    variant: str = ""

    @cached_property
    def person_labels(self) -> np.ndarray:
        return (np.arange(self.person_count) >= self.person_count // (1 + self.ratio)).astype(int)

    @cached_property
    def person_indices(self) -> np.ndarray:
        """The owner of each account. The first `person_count` accounts are the originals."""
        people = np.arange(self.person_count)
        copies = {
            "clones": [people[::2], np.ones(CLONE_COUNT, int)],
            "in both groups": [people[::2]],
        }
        return np.concatenate([people, *copies.get(self.variant, [])])

    @cached_property
    def account_labels(self) -> np.ndarray:
        is_copy = np.arange(len(self.person_indices)) >= self.person_count
        return self.person_labels[self.person_indices] ^ (
            is_copy & (self.variant == "in both groups")
        )

    @cached_property
    def separation(self) -> float:
        """The groups' distance from the origin at which fitted models reach the target accuracy."""
        if self.signal == "none":
            return 0.0
        example_counts = self.sample_example_counts(np.random.default_rng(0), 10_000)
        noise = PERSON_EFFECT_SCALE**2 + np.mean(1 / example_counts)
        inverse_sizes = (1 / np.bincount(self.person_labels)).sum() * FOLD_COUNT / (FOLD_COUNT - 1)
        error = FEATURE_COUNT * noise * inverse_sizes
        margin = special.ndtri(TARGET_ACCURACIES[self.signal]) * np.hypot(PERSON_EFFECT_SCALE, 1)
        return optimize.brentq(lambda d: 2 * d**2 / np.sqrt(4 * d**2 + error) - margin, 0, 20)

    def sample_example_counts(self, rng: np.random.Generator, size: int) -> np.ndarray:
        return sample_activity(rng, size).clip(max=1 if self.variant == "1 example" else None)


SETTINGS = [
    *(Setting(*row) for row in itertools.product(TARGET_ACCURACIES, (40, 200, 1000), (1, 4))),
    *(Setting(signal, size, 6) for signal in TARGET_ACCURACIES for size in (70, 200, 1000)),
    *(Setting(signal, 200, ratio, "1 example") for signal in TARGET_ACCURACIES for ratio in (1, 6)),
    *(Setting(signal, size, 1, "clones") for signal in TARGET_ACCURACIES for size in (40, 200)),
    *(Setting("none", size, 1, "in both groups") for size in (40, 200)),
]


@dataclass(frozen=True)
class Limit:
    name: str
    value: float
    minimum: float = -math.inf
    maximum: float = math.inf

    @property
    def is_met(self) -> bool:
        return self.minimum <= self.value <= self.maximum


def sample_activity(rng: np.random.Generator, size: int) -> np.ndarray:
    """Returns example counts, shape [size]: 3 at the median, and up to 300."""
    return np.ceil(rng.lognormal(0.8, 1.4, size)).clip(max=300).astype(int)


def cross_validate(
    rng: np.random.Generator, setting: Setting, effects: np.ndarray, example_counts: np.ndarray
) -> tuple[OutOfFoldPredictions, float]:
    """Returns a nearest-centroid model's predictions, and its exact mean accuracy on new accounts.

    Args:
        effects: Each person's deviation from their group, shape [people, features].
        example_counts: Shape [people].
    """
    owners, labels = setting.person_indices, setting.account_labels
    means = effects + rng.normal(size=effects.shape) / np.sqrt(example_counts)[:, None]
    means[:, 0] += setting.separation * (2 * setting.person_labels - 1)
    folds = np.arange(setting.person_count) % FOLD_COUNT
    is_training = folds[owners] != np.arange(FOLD_COUNT)[:, None]
    first, second = (
        (mask @ means[owners]) / mask.sum(axis=1, keepdims=True)
        for mask in (is_training & (labels == 0), is_training & (labels == 1))
    )
    directions = (second - first) / np.linalg.norm(second - first, axis=1, keepdims=True)
    thresholds = (directions * (second + first) / 2).sum(axis=1)
    margins = setting.separation * directions[:, 0] + np.array([[1], [-1]]) * thresholds
    true_accuracy = special.ndtr(margins / np.hypot(PERSON_EFFECT_SCALE, 1)).mean()

    # Along any direction, a person's examples are their mean plus centered normal noise.
    example_owners = np.repeat(np.arange(setting.person_count), example_counts)
    noise = rng.normal(size=len(example_owners))
    centers = (means * directions[folds]).sum(axis=1) - thresholds[folds]
    centers -= np.bincount(example_owners, noise) / example_counts
    scores = centers[example_owners] + noise
    # Every account of a person has the same examples.
    accounts = np.repeat(np.arange(len(owners)), example_counts[owners])
    positions = np.arange(len(accounts)) - np.searchsorted(accounts, accounts)
    rows = np.searchsorted(example_owners, owners)[accounts] + positions
    predictions = OutOfFoldPredictions(accounts, labels[accounts], scores[rows], owners[accounts])
    return predictions, true_accuracy


def simulate_draw(rng: np.random.Generator, setting: Setting) -> dict[str, float]:
    """Returns the outcomes of the interval and of each test on one synthetic study."""
    size = setting.person_count

    def sample_effects() -> np.ndarray:
        return PERSON_EFFECT_SCALE * rng.normal(size=(size, FEATURE_COUNT))

    effects, example_counts = sample_effects(), setting.sample_example_counts(rng, size)
    predictions, true_accuracy = cross_validate(rng, setting, effects, example_counts)
    estimate = estimate_balanced_accuracy(predictions)
    accounts = AccountValues.from_predictions(predictions)
    naive_half_width = Z_95 * np.sqrt(compute_covariance([accounts], variance_floor=0)[0, 0])

    # An equally accurate model, which reads other features of the same accounts.
    other_predictions, _ = cross_validate(rng, setting, sample_effects(), example_counts)

    # Periods without any change. Each replaces a quarter of the people with new ones.
    periods, generations = [predictions], np.zeros(size, int)
    for period in range(1, PERIOD_COUNT):
        is_new = rng.random(size) < 0.25
        generations[is_new] = period
        effects = np.where(is_new[:, None], sample_effects(), effects)
        later, _ = cross_validate(rng, setting, effects, setting.sample_example_counts(rng, size))
        offsets = generations[later.person_indices] * len(setting.person_indices)
        periods.append(
            replace(
                later,
                account_indices=later.account_indices + offsets,
                person_indices=later.person_indices + offsets,
            )
        )
    change = estimate_change(periods, range(PERIOD_COUNT))

    return {
        "true_accuracy": true_accuracy,
        "coverage": estimate.interval[0] <= true_accuracy <= estimate.interval[1],
        "naive_coverage": abs(estimate.accuracy - true_accuracy) <= naive_half_width,
        "width": estimate.interval[1] - estimate.interval[0],
        "naive_width": 2 * naive_half_width,
        "significant": estimate.p_value < 0.05,
        "paired": compute_paired_difference(predictions, other_predictions).p_value < 0.05,
        "slope": change.slope.p_value < 0.05,
        "any_change": change.p_any < 0.05,
    }


def simulate_setting(setting: Setting, draw_count: int, seed: list[int]) -> dict[str, float]:
    """Returns the means of `simulate_draw`, and the ratio of the intervals' mean widths."""
    rng = np.random.default_rng(seed)
    draws = [simulate_draw(rng, setting) for _ in range(draw_count)]
    means = {name: float(np.mean([draw[name] for draw in draws])) for name in draws[0]}
    return means | {"width_ratio": means["width"] / means["naive_width"]}


def build_limits(results: dict[Setting, dict[str, float]]) -> list[Limit]:
    def select_values(name: str, signal: str | None = None, min_size: int = 0) -> list[float]:
        return [
            row[name]
            for setting, row in results.items()
            if signal in (None, setting.signal) and setting.person_count >= min_size
        ]

    power = min(select_values("significant", "weak", 1000))
    width_ratio = max(select_values("width_ratio", min_size=200))
    strong_width_ratio = max(select_values("width_ratio", "strong", 1000))
    limits = [
        Limit("Coverage, lowest", min(select_values("coverage")), minimum=0.90),
        Limit("Coverage, mean", fmean(select_values("coverage")), minimum=0.94),
        Limit("Power, weak signal, 1,000 people", power, minimum=0.90),
        Limit("Width ratio from 200 people", width_ratio, maximum=1.5),
        Limit("Width ratio, strong signal, 1,000 people", strong_width_ratio, maximum=1.2),
    ]
    false_positive_rates = {"p-value": select_values("significant", "none")}
    false_positive_rates |= {x: select_values(x) for x in ("paired", "slope", "any_change")}
    for name, rates in false_positive_rates.items():
        limits.append(Limit(f"False positives, {name}, highest", max(rates), maximum=0.08))
        limits.append(Limit(f"False positives, {name}, mean", fmean(rates), maximum=0.055))
    return limits


def calibrate_on_synthetic_accounts(draw_count: int, seed: int) -> list[Limit]:
    print(
        "| Signal | People | Sizes | True accuracy | Coverage | Naive coverage | Width ratio "
        "| p < 0.05 | Paired | Slope | Any change |\n" + "| --- " * 11 + "|"
    )
    results = {}
    for index, setting in enumerate(SETTINGS):
        row = results[setting] = simulate_setting(setting, draw_count, [seed, index])
        sizes = ", ".join(filter(None, [f"1:{setting.ratio}", setting.variant]))
        cells = [setting.signal, f"{setting.person_count:,}", sizes]
        cells += [f"{row[name]:.1%}" for name in ("true_accuracy", "coverage", "naive_coverage")]
        cells += [f"{row['width_ratio']:.2f}"]
        cells += [f"{row[name]:.1%}" for name in ("significant", "paired", "slope", "any_change")]
        print("|", " | ".join(cells), "|", flush=True)
    return build_limits(results)


def calibrate_on_synthetic_words(draw_count: int, seed: int) -> list[Limit]:
    print(
        "| Signal | People | Text | Mean π | Random groups | Coverage | Width ratio | Above 0.5 "
        "| Terms covered |\n" + "| --- " * 9 + "|"
    )
    results = {}
    for index, setting in enumerate(WORD_SETTINGS):
        row = results[setting] = simulate_words(setting, draw_count, [seed, index])
        cells = [setting.signal, "{} and {}".format(*setting.sizes), setting.variant]
        cells += [f"{row['mean']:.3f}", f"{row['random_mean']:.3f}", f"{row['coverage']:.1%}"]
        cells += [f"{row['width_ratio']:.2f}", f"{row['above_half']:.1%}"]
        print("|", " | ".join(cells), f"| {row['term_coverage']:.1%} |", flush=True)
    false_positives = [row["above_half"] for x, row in results.items() if x.signal == "none"]
    return [
        *(
            Limit(f"{title}, lowest", min(row[name] for row in results.values()), minimum=0.93)
            for name, title in (("coverage", "Coverage of π"), ("term_coverage", "Terms covered"))
        ),
        Limit("π above 0.5 with no signal, highest", max(false_positives), maximum=0.04),
    ]


def simulate_placebo(rng: np.random.Generator, setting: Setting) -> float:
    """Returns the permutation p-value of a nearest-centroid model, on groups that do not differ."""
    owners = setting.person_indices
    folds = owners % FOLD_COUNT
    features = PERSON_EFFECT_SCALE * rng.normal(size=(setting.person_count, FEATURE_COUNT))[owners]
    noise_scales = 1 / np.sqrt(sample_activity(rng, len(owners)))[:, None]
    features += noise_scales * rng.normal(size=features.shape)
    is_training = folds != np.arange(FOLD_COUNT)[:, None]

    def compute_accuracy(labels: np.ndarray) -> float:
        first, second = (
            np.square(features - (mask @ features / mask.sum(axis=1)[:, None])[folds]).sum(axis=1)
            for mask in (is_training & (labels == 0), is_training & (labels == 1))
        )
        return fmean(np.mean((first > second)[labels == label] == label) for label in (0, 1))

    labels = setting.account_labels
    permuted = [compute_accuracy(permute_labels(labels, owners, rng, folds)) for _ in range(19)]
    return compute_permutation_p_value(compute_accuracy(labels), permuted)


def calibrate_placebo(draw_count: int, seed: int) -> list[Limit]:
    print("| People | Sizes | p ≤ 0.05 |\n" + "| --- " * 3 + "|")
    rates = []
    for index, setting in enumerate(
        x for x in SETTINGS if x.signal == "none" and x.person_count == 40
    ):
        rng = np.random.default_rng([seed, index])
        rates.append(fmean(simulate_placebo(rng, setting) <= 0.05 for _ in range(draw_count)))
        sizes = ", ".join(filter(None, [f"1:{setting.ratio}", setting.variant]))
        print(f"| {setting.person_count} | {sizes} | {rates[-1]:.1%} |", flush=True)
    return [Limit("False positives, placebo, mean", fmean(rates), maximum=0.06)]


def calibrate_on_real_text(pattern: str, model: str, draw_count: int, seed: int) -> list[Limit]:
    """Measures draws of 80 accounts, with between 20 and 200 consecutive posts of each."""
    posts = pl.read_parquet(pattern, columns=["post_id", "account_id", "created_at", "text"])
    posts = posts.sort("account_id", "created_at", "post_id")
    candidates = posts.filter(pl.len().over("account_id") >= 20)["account_id"].unique().sort()
    print("| Draw | Accuracy | 95% interval | π | Terms listed |\n" + "| --- " * 5 + "|")
    is_covered, has_no_terms, partisanships = [], [], []
    for index in range(draw_count):
        rng = np.random.default_rng([seed, index])
        account_ids = candidates.gather(rng.permutation(len(candidates))[:80])
        groups = np.resize(["A", "B"], len(account_ids))
        accounts = pl.DataFrame({"account_id": account_ids, "group": groups})
        post_counts = 20 * sample_activity(rng, len(account_ids)).clip(max=10)
        quotas = accounts.select("account_id", quota=post_counts)
        sample = posts.join(quotas, on="account_id", maintain_order="left")
        sample = sample.filter(pl.int_range(pl.len()).over("account_id") < pl.col("quota"))
        with tempfile.TemporaryDirectory() as directory:
            result = polar_tf.measure(
                posts=sample.drop("quota"),
                accounts=accounts,
                model=model,
                seed=index,
                workdir=f"{directory}/run",
                data_dir=f"{directory}/data",
            )
        assert result and result.checks and result.checks.partisanship is not None
        terms = result.checks.terms or ()
        low, high = result.interval
        is_covered.append(low <= 0.5 <= high)
        has_no_terms.append(not terms)
        partisanships.append(result.checks.partisanship)
        print(
            f"| {index} | {result.accuracy:.1%} | {low:.1%} to {high:.1%} "
            f"| {partisanships[-1]:.4f} | {len(terms)} |",
            flush=True,
        )
    return [
        Limit("Intervals that cover 50%", fmean(is_covered), minimum=0.85),
        Limit("Draws that list no term", fmean(has_no_terms), minimum=0.9),
        Limit("Mean π", fmean(partisanships), minimum=0.498, maximum=0.502),
    ]


def print_limits(limits: Sequence[Limit]) -> None:
    print()
    for limit in limits:
        bounds = {"at least": limit.minimum, "at most": limit.maximum}
        text = ", ".join(f"{name} {x}" for name, x in bounds.items() if math.isfinite(x))
        print(f"{'passed' if limit.is_met else 'FAILED'} {limit.name} ({text}): {limit.value:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real_text", help="Parquet files of posts: a path or a glob")
    parser.add_argument("--words", action="store_true", help="calibrates π and the terms")
    parser.add_argument("--placebo", action="store_true", help="calibrates the permutation test")
    parser.add_argument("--model", default=MeasureOptions.model, help="for --real_text")
    parser.add_argument("--draws", type=int, help="default: 1,000 a setting, or 40 on real text")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if arguments.real_text:
        limits = calibrate_on_real_text(
            arguments.real_text, arguments.model, arguments.draws or 40, arguments.seed
        )
    elif arguments.placebo:
        limits = calibrate_placebo(arguments.draws or 1000, arguments.seed)
    elif arguments.words:
        limits = calibrate_on_synthetic_words(arguments.draws or 1000, arguments.seed)
    else:
        limits = calibrate_on_synthetic_accounts(arguments.draws or 1000, arguments.seed)
    print_limits(limits)
    sys.exit(0 if all(limit.is_met for limit in limits) else 1)


if __name__ == "__main__":
    main()
