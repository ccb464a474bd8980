import pytest

from polar_tf.studies.experiment import Experiment
from polar_tf.studies.prepare import prepare_dataset, read_corpus
from polar_tf.study_options.measure import MeasureOptions


@pytest.fixture
def make_experiment():
    """Returns a function from the keywords of `measure` to an experiment with a tiny LSTM."""

    def make(keywords, **overrides):
        options = MeasureOptions(
            **keywords | {"hidden_units": 8, "embedding_dim": 4, "batch_size": 32} | overrides
        )
        return Experiment(prepare_dataset(read_corpus(options), options), options)

    return make
