"""A model in one module: it predicts label 1 for examples that hold the token "meadow"."""

import numpy as np

from polar_tf.models.spec import ModelSpec
from polar_tf.training.classifier import PerSplitClassifier


def predict_from_keyword(task, split):
    tables = task.features.tables
    column = tables.ngrams.get_names(tables.tokens.vocabulary).index_of("meadow")
    return np.sign(task.features.get_ngram_counts(split.test)[:, [column]].toarray()[:, 0] - 0.5)


SPEC = ModelSpec(
    name="keyword",
    build=lambda config: PerSplitClassifier(predict_from_keyword, "keyword"),
    description="a rule that looks for one keyword",
    requires_tensorflow=False,
)
