import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from polar_tf.training import hyperparameters
from polar_tf.training.checkpoints import Checkpoint
from polar_tf.training.schedule import Schedule


@settings(derandomize=True, max_examples=30)
@given(example_count=st.integers(1, 3000), batch_size=st.integers(1, 16))
def test_intervals_partition_each_epoch_into_whole_batches(example_count, batch_size):
    config = dataclasses.replace(hyperparameters.LSTM, batch_size=batch_size)
    schedule = Schedule(config, example_count, early_stopping=True)
    count = schedule.intervals_per_epoch
    epochs, parts = zip(*(schedule.get_interval(count + i, 0) for i in range(count)), strict=True)
    assert set(epochs) == {2}
    assert all(len(part) % batch_size == 0 for part in parts[:-1])
    _, expected = Schedule(config, example_count, early_stopping=False).get_interval(1, 0)
    np.testing.assert_array_equal(np.concatenate(parts), expected)
    assert sorted(expected) == list(range(example_count))


@pytest.mark.parametrize(
    ("steps_per_epoch", "training_loss", "last_improved", "expected_count"),
    [
        pytest.param(240, 0.1, 4, 5, id="overfitted"),
        pytest.param(240, 0.4, 4, 12, id="plateau of 2 epochs"),
        pytest.param(5, 0.4, 4, 24, id="plateau of 100 steps"),
        pytest.param(240, 0.1, 1000, 240, id="epoch limit"),
        pytest.param(5, 0.1, 1000, 60, id="epoch limit with short epochs"),
    ],
)
def test_lstm_stops_at_expected_interval(
    steps_per_epoch, training_loss, last_improved, expected_count
):
    schedule = Schedule(hyperparameters.LSTM, 128 * steps_per_epoch, early_stopping=True)
    for count in range(1, expected_count + 1):
        history = np.tile([training_loss, 0.5, 0.7], (count, 1))
        state = Checkpoint(history, last_improved_interval=min(count, last_improved))
        assert schedule.should_stop(state) == (count == expected_count)
