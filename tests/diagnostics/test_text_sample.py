import numpy as np

from polar_tf.data.examples import build_example_tables
from polar_tf.diagnostics.context import DiagnosticContext
from polar_tf.diagnostics.text_sample import TextSample
from polar_tf.statistics.accuracy import OutOfFoldPredictions
from polar_tf.study_options.measure import MeasureOptions
from tests.measurements import make_corpus


def test_sample_is_bounded_and_includes_a_small_test_set():
    options = MeasureOptions(posts_per_example=2)
    tables = build_example_tables(make_corpus(account_count=900, post_count=2), {}, options)
    tested = np.arange(10)
    predictions = OutOfFoldPredictions(tested, tested % 2, np.ones(10))
    sample = TextSample.from_context(DiagnosticContext(tables, predictions, options), 300)
    assert len(sample.examples) <= len(sample.post_indices) <= 300
    assert np.isin(tested, sample.examples.account_indices).all()
