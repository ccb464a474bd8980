import math

import pytest

import polar_tf
from polar_tf.cli.commands import COMMANDS
from polar_tf.errors import InputError
from polar_tf.study_options.measure import MeasureOptions

NUMERIC_OPTIONS = {
    spec.name: (options_class, spec)
    for options_class in COMMANDS.values()
    for spec in options_class.get_specs()
    if spec.is_numeric
}


@pytest.mark.parametrize("name", NUMERIC_OPTIONS)
def test_numeric_option_accepts_only_values_within_finite_bounds(name):
    options_class, spec = NUMERIC_OPTIONS[name]
    assert 0 <= spec.minimum < spec.maximum < 2**31
    for value in (spec.minimum, spec.maximum):
        assert spec.validate_value(value) == value
    for value in (spec.minimum - 1, spec.maximum + 1, 10**30, 10**400, math.inf, math.nan):
        with pytest.raises(InputError, match=f"--{name} must be"):
            options_class(**{name: value})


def test_lstm_rejects_sizes_whose_product_exhausts_memory():
    sizes = {"timesteps": 10_000, "hidden_units": 4096}
    for name, value in sizes.items():
        MeasureOptions(model="lstm", **{name: value})
    with pytest.raises(InputError, match=r"--timesteps .* but is 5,242,880,000"):
        MeasureOptions(model="lstm", **sizes)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("min_posts", 61),
        ("min_posts", 10**9),
        ("posts_per_example", 100_000),
        ("min_tokens", 10**7),
    ],
)
def test_measure_names_option_that_exceeds_every_account(name, value, study):
    with pytest.raises(InputError, match=f"--{name}"):
        polar_tf.measure(**study(), **{name: value})
