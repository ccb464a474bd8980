import numpy as np
import polars as pl
import pytest

from polar_tf.corpus.synthetic import SyntheticCorpus


def test_bayes_classifier_reaches_best_accuracy():
    corpus = SyntheticCorpus(
        accounts=400, posts_per_account=200, text_signal=0.57, image_signal=0.7
    )
    posts, _ = corpus.generate_tables([["disc"], ["bar"]])
    is_inland = posts["text"].str.contains("meadow|harvest|#tractor|barns|🌾|orchard").to_numpy()
    bars = posts.select(pl.col("images").replace_strict({"bar": 1, "disc": -1})).to_series()
    log_odds = (2 * is_inland - 1) * np.log(57 / 43) + bars.fill_null(0).to_numpy() * np.log(7 / 3)
    margin = log_odds.reshape(200, 2, 10, 20).sum(axis=3).round(9) * np.array([[-1], [1]])
    assert (1 + np.sign(margin)).mean() / 2 == pytest.approx(
        corpus.compute_bayes_accuracy(), abs=0.015
    )


def test_best_accuracy_is_chance_without_signal():
    assert SyntheticCorpus(
        text_signal=0.5, image_signal=None
    ).compute_bayes_accuracy() == pytest.approx(0.5)
