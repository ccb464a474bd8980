"""Checks the interval and the test of `compare` on synthetic accounts of known accuracy.

    python benchmarks/compare_calibration.py

prints a Markdown table, and exits with status 1 if a limit is violated.
"""

import argparse
import itertools
import sys
from dataclasses import replace

import numpy as np
from calibration import (
    FEATURE_COUNT,
    PERSON_EFFECT_SCALE,
    Limit,
    Setting,
    cross_validate,
    print_limits,
)

from polar_tf.statistics.runs import compute_run_difference

SIGNALS = [("none", "none"), ("weak", "weak"), ("strong", "strong"), ("strong", "weak")]
SIZES = [(40, 1), (200, 4)]
SHARED_SHARES = (1.0, 0.5, 0.0)


def simulate_draw(
    rng: np.random.Generator, settings: list[Setting], shared_share: float
) -> tuple[bool, bool]:
    """Returns whether the interval covers the true difference, and whether p is below 0.05.

    A shared person keeps their deviation from their group, but has new examples in each run.
    """
    size = settings[0].person_count
    effects = PERSON_EFFECT_SCALE * rng.normal(size=(2, size, FEATURE_COUNT))
    is_shared = rng.random(size) < shared_share
    effects[1, is_shared] = effects[0, is_shared]
    (first, first_accuracy), (second, second_accuracy) = (
        cross_validate(rng, setting, run_effects, setting.sample_example_counts(rng, size))
        for setting, run_effects in zip(settings, effects, strict=True)
    )
    offsets = size * ~is_shared[second.account_indices]
    second = replace(second, account_indices=second.account_indices + offsets)
    difference = compute_run_difference(first, second).overall
    low, high = difference.interval
    return low <= first_accuracy - second_accuracy <= high, difference.p_value < 0.05


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print("| Signals | People | Sizes | Shared | Coverage | p < 0.05 |\n" + "| --- " * 6 + "|")
    coverages, false_positive_rates = [], []
    rows = itertools.product(SIGNALS, SIZES, SHARED_SHARES)
    for index, (signals, (size, ratio), shared_share) in enumerate(rows):
        rng = np.random.default_rng([arguments.seed, index])
        settings = [Setting(signal, size, ratio) for signal in signals]
        draws = [simulate_draw(rng, settings, shared_share) for _ in range(arguments.draws)]
        coverage, rejection_rate = np.mean(draws, axis=0)
        coverages.append(coverage)
        false_positive_rates += [rejection_rate] * (signals[0] == signals[1])
        print(
            f"| {', '.join(signals)} | {size} | 1:{ratio} | {shared_share:.0%} | {coverage:.1%} "
            f"| {rejection_rate:.1%} |",
            flush=True,
        )
    limits = [
        Limit("Coverage, lowest", min(coverages), minimum=0.93),
        Limit("False positives, highest", max(false_positive_rates), maximum=0.06),
    ]
    print_limits(limits)
    sys.exit(0 if all(limit.is_met for limit in limits) else 1)


if __name__ == "__main__":
    main()
