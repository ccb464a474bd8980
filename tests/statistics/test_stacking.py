import numpy as np
import pytest

from polar_tf.statistics.splits import ExampleMetadata
from polar_tf.statistics.stacking import fit_stacking_weights


def test_slopes_are_the_log_odds_of_informative_branches_and_never_negative():
    accounts = np.arange(4000) % 400
    examples = ExampleMetadata(accounts, accounts % 2, accounts, accounts % 5)
    noise = np.random.default_rng(0).normal(size=(4000, 3))
    scores = noise + np.outer(2 * examples.labels - 1, [1.0, 0.5, -0.5])
    slopes, intercept = fit_stacking_weights(scores, examples)
    assert slopes == pytest.approx([2, 1, 0], abs=0.15)
    assert slopes.min() > 0
    assert intercept == pytest.approx(0, abs=0.1)
