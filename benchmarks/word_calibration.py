"""The rows of calibration.py for π and for the log-odds of terms, on synthetic word counts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse, special

from polar_tf.statistics.counts import SpeakerCounts
from polar_tf.statistics.partisanship import estimate_partisanship
from polar_tf.statistics.terms import contrast_terms

TERM_COUNT = 400
MEDIAN_TOKEN_COUNT = 80
EFFECT_SCALES = {"none": 0.0, "weak": 0.25, "strong": 0.8}  # of a term's log ratio over two
HABIT_SHAPE = 0.5  # of the gamma factor by which a person uses each term
POOLED_DRAW_COUNT = 4


@dataclass(frozen=True)
class WordSetting:
    """One row of the table.

    Attributes:
        signal: A key of `EFFECT_SCALES`.
        sizes: The number of people in each group.
        variant: "uneven" gives people lognormal amounts of text. "habits" also gives each person
            their own rate of each term. "two styles" instead splits both groups alike between two
            vocabularies, which is the hardest case for the jackknife. "pooled" is "habits" in
            `POOLED_DRAW_COUNT` draws of two thirds of the people each, with new text.
    """

    signal: str
    sizes: tuple[int, int]
    variant: str = "even"

    @cached_property
    def labels(self) -> np.ndarray:
        return np.repeat([0, 1], self.sizes)

    @cached_property
    def term_effects(self) -> np.ndarray:
        """The loadings of the group and of the style, [2, terms]."""
        return np.random.default_rng(0).normal(size=(2, TERM_COUNT))

    def sample_rates(self, rng: np.random.Generator, labels: np.ndarray) -> np.ndarray:
        """Returns each person's probability of each term, [people, terms]."""
        group_effects, style_effects = self.term_effects
        logits = np.outer(2 * labels - 1, EFFECT_SCALES[self.signal] * group_effects)
        if self.variant == "two styles":
            logits += np.outer(rng.choice([-1, 1], len(labels)), style_effects)
        rates = np.exp(logits) / np.arange(5, TERM_COUNT + 5)
        if self.variant in ("habits", "pooled"):
            rates *= rng.gamma(HABIT_SHAPE, size=rates.shape)
        return rates / rates.sum(axis=1, keepdims=True)

    def sample_draws(self, rng: np.random.Generator) -> list[SpeakerCounts]:
        labels, people = self.labels, np.arange(len(self.labels))
        spread = 0 if self.variant == "even" else 1
        means = self.sample_rates(rng, labels) * MEDIAN_TOKEN_COUNT
        means *= rng.lognormal(0, spread, (len(labels), 1))
        selections = [people]
        if self.variant == "pooled":
            groups = [people[labels == label] for label in (0, 1)]
            selections = [
                np.concatenate([rng.permutation(x)[: 2 * len(x) // 3] for x in groups])
                for _ in range(POOLED_DRAW_COUNT)
            ]
        return [
            SpeakerCounts(sparse.csr_array(rng.poisson(means[x])), labels[x], x) for x in selections
        ]

    @cached_property
    def true_log_odds(self) -> np.ndarray:
        """The log-odds of the groups' mean rates, from 20,000 people each, [terms].

        They have the estimator's prior of one average person, which shrinks them towards zero.
        """
        rng = np.random.default_rng(1)
        means = [self.sample_rates(rng, np.full(20_000, x)).mean(axis=0) for x in (0, 1)]
        sums = np.array(self.sizes)[:, None] * means
        smoothed = (sums + sums.sum(axis=0) / sum(self.sizes)) / (np.array(self.sizes)[:, None] + 1)
        return np.diff(special.logit(smoothed), axis=0)[0]


WORD_SETTINGS = [
    WordSetting(signal, sizes, variant)
    for sizes, variant in [
        ((10, 10), "even"),
        ((10, 10), "habits"),
        ((10, 60), "habits"),
        ((40, 40), "uneven"),
        ((40, 40), "two styles"),
        ((30, 30), "pooled"),
        ((100, 100), "habits"),
    ]
    for signal in EFFECT_SCALES
]


def simulate_words(setting: WordSetting, draw_count: int, seed: list[int]) -> dict[str, float]:
    """Returns the means of π and of its random-group value, and the coverage of the intervals.

    The estimand of π is its own mean over the simulated studies.
    """
    rng = np.random.default_rng(seed)
    rows, is_term_covered = [], []
    for index in range(draw_count):
        draws = setting.sample_draws(rng)
        estimate = estimate_partisanship(draws, index)
        assert estimate
        rows.append((estimate.value, estimate.random_value, *estimate.interval))
        if contrasts := contrast_terms(*draws[0][:2], np.ones(TERM_COUNT, bool)):
            expected = setting.true_log_odds[contrasts.column_indices]
            low, high = contrasts.intervals
            is_term_covered.append((low <= expected) & (expected <= high))
    values, random_values, lows, highs = np.transpose(rows)
    return {
        "mean": values.mean(),
        "random_mean": random_values.mean(),
        "coverage": np.mean((lows <= values.mean()) & (values.mean() <= highs)),
        "above_half": np.mean(lows > 0.5),
        "width_ratio": np.mean(highs - lows) / np.ptp(np.quantile(values, [0.025, 0.975])),
        "term_coverage": np.concatenate(is_term_covered).mean(),
    }
