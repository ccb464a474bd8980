from collections import Counter
from pathlib import Path

import pytest

from polar_tf.cli import flags
from polar_tf.cli.commands import get_all_option_names
from polar_tf.errors import InputError
from polar_tf.study_options.cluster import ClusterOptions
from polar_tf.study_options.measure import MeasureOptions
from polar_tf.study_options.sweep import SweepOptions

PAPER_FLAGFILE = f"--flagfile={Path(__file__).parents[2] / 'trainers' / 'paper.cfg'}"


def parse_flags(options_class, *arguments):
    return flags.parse_flags(options_class, arguments, get_all_option_names())


def test_paper_flagfile_gives_table_4_and_parses_for_every_command():
    cells = parse_flags(SweepOptions, PAPER_FLAGFILE).get_cells()
    assert cells == SweepOptions().get_cells()
    assert Counter(cell["model"] for cell in cells) == Counter(
        lstm=8, lstm_vgg=8, text_svm=2, profile_svm=1, picture_svm=1, vgg_finetune=1
    )
    assert parse_flags(MeasureOptions, PAPER_FLAGFILE).model == "lstm_vgg"
    assert parse_flags(ClusterOptions, PAPER_FLAGFILE) == ClusterOptions(
        posts_per_example=20, min_tokens=100
    )


def test_later_grid_overrides_flagfile():
    options = parse_flags(
        SweepOptions, PAPER_FLAGFILE, "--grid=model=text_svm", "--grid=embedding_dim= 10, 10"
    )
    assert options.get_cells() == [{"model": "text_svm", "embedding_dim": 10}]


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ("hiden_units=1", "not 'hiden_units'"),
        ("hidden_units", "must have the form"),
        ("hidden_units=many", "an integer"),
        ("early_stopping=maybe", "true or false"),
        ("model=lstm,bert", "but is 'bert'"),
        ("since=yesterday", "must be a date"),
    ],
)
def test_invalid_grid_raises_input_error(grid, message):
    with pytest.raises(InputError, match=message):
        SweepOptions(grid=grid)
