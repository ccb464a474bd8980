"""False alarms, power and interval coverage of `cluster`, on synthetic counts.

    python benchmarks/cluster_calibration.py [--draws 1000]

The status is 1 if a test reports a difference in over 7% of the draws of a setting that has none,
or if the interval of any cluster and group covers its true share in under 93%.
"""

import argparse
import sys
from typing import NamedTuple

import numpy as np
from scipy import stats

from polar_tf.statistics import cluster_shares

PERMUTATION_COUNT = 199
MAX_FALSE_ALARM_RATE = 0.07
MIN_COVERAGE = 0.93


class Setting(NamedTuple):
    """Each pair is by group. A lower concentration makes accounts differ more from each other."""

    account_counts: tuple[int, int]
    mean_image_counts: tuple[int, int]
    cluster_count: int
    concentrations: tuple[float, float] = (5, 5)
    effect: float = 0  # added to the first group's share of half of the clusters


SETTINGS = [
    Setting((10, 10), (10, 10), 10),
    Setting((40, 40), (30, 30), 40),
    Setting((100, 100), (1, 1), 10),
    Setting((15, 90), (10, 10), 20),
    Setting((10, 300), (1, 100), 20),
    Setting((10, 300), (100, 3), 20),
    Setting((40, 40), (2, 50), 20),
    Setting((15, 90), (30, 30), 20, (1, 20)),
    Setting((15, 90), (30, 30), 20, (20, 1)),
    Setting((40, 40), (30, 30), 20, (1, 20)),
    Setting((400, 400), (10, 10), 4),
    Setting((20, 20), (5, 5), 10, effect=0.3),
    Setting((20, 20), (5, 5), 40, effect=0.3),
]


def compute_true_shares(setting: Setting) -> np.ndarray:
    """Returns each group's mean shares, [2, clusters]."""
    base = np.geomspace(1, 0.1, setting.cluster_count)
    is_even = np.arange(setting.cluster_count) % 2 == 0
    even_shares = 0.5 + setting.effect * np.array([[1], [-1]])
    return base * np.where(
        is_even, even_shares / base[is_even].sum(), (1 - even_shares) / base[~is_even].sum()
    )


def draw_counts(setting: Setting, rng: np.random.Generator) -> np.ndarray:
    """Returns image counts, [accounts, clusters], with the first group's accounts first."""
    blocks = []
    for label, means in enumerate(compute_true_shares(setting)):
        size = setting.account_counts[label]
        preferences = rng.dirichlet(means * setting.concentrations[label], size)
        image_counts = rng.geometric(1 / setting.mean_image_counts[label], size)
        blocks.append(rng.multinomial(image_counts, preferences))
    return np.vstack(blocks)


def measure_rejection_rates(setting: Setting, draw_count: int) -> np.ndarray:
    """Returns the rates of the whole-distribution test, of any cluster's test, and of either."""
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1], setting.account_counts)
    rejections = []
    for seed in range(draw_count):
        counts = draw_counts(setting, rng)
        p_value = cluster_shares.compute_distribution_p_value(
            counts, labels, seed, PERMUTATION_COUNT
        )
        p_values = cluster_shares.compare_shares_by_account(counts, labels).p_value
        outcomes = (
            p_value <= cluster_shares.DISTRIBUTION_SIGNIFICANCE_LEVEL,
            stats.false_discovery_control(p_values).min() < 0.05,
        )
        rejections.append((*outcomes, any(outcomes)))
    return np.mean(rejections, axis=0)


def measure_coverage(setting: Setting, draw_count: int) -> np.ndarray:
    """Returns the share of draws in which each interval holds its true share, [2, clusters]."""
    rng, expected = np.random.default_rng(0), compute_true_shares(setting)
    is_covered = []
    for _ in range(draw_count):
        by_group = np.split(draw_counts(setting, rng), setting.account_counts[:1])
        intervals = np.array(list(map(cluster_shares.compute_share_intervals, by_group)))
        is_covered.append((intervals[..., 0] <= expected) & (expected <= intervals[..., 1]))
    return np.mean(is_covered, axis=0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1000)
    draw_count = parser.parse_args().draws
    print(
        "| Accounts | Pictures each | k | Concentration | Effect | Whole | Any cluster | Either "
        "| Mean coverage | Least coverage |"
    )
    print("| --- " * 10 + "|")
    has_failed = False
    for setting in SETTINGS:
        rates = measure_rejection_rates(setting, draw_count)
        has_failed |= not setting.effect and rates[:2].max() > MAX_FALSE_ALARM_RATE
        coverage = measure_coverage(setting, draw_count)
        has_failed |= coverage.min() < MIN_COVERAGE
        rates = np.append(rates, [coverage.mean(), coverage.min()])
        cells = [*(str(value).strip("()") for value in setting), *(f"{x:.1%}" for x in rates)]
        print(f"| {' | '.join(cells)} |", flush=True)
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
