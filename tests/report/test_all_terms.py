import itertools

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

from polar_tf.config.data import DataOptions
from polar_tf.data.examples import build_example_tables
from polar_tf.diagnostics.term_counts import compare_terms, count_speaker_terms
from polar_tf.report.all_terms import build_all_terms_frame, build_term_lean_figure
from polar_tf.report.styles import GroupStyles
from polar_tf.report.tables import Column, Table, encode_frame
from polar_tf.results.base import Appearance, TermTable
from tests.measurements import add_partisan_word, make_corpus

STYLES = GroupStyles(("left", "right"), Appearance(labels={"left": "=L"}))


def test_table_has_every_publishable_term_of_ten_people():
    def make_suffix(rng, account, day):
        words = {"null": account < 10, "nine": account < 9, "member003 @stranger": True}
        used = [word for word, is_used in words.items() if is_used]
        return " . ".join([add_partisan_word(rng, account, day), *used])

    corpus = make_corpus(make_suffix, account_count=40, post_count=10)
    tables = build_example_tables(corpus, {}, DataOptions(posts_per_example=5))
    comparison = compare_terms(tables, *count_speaker_terms(tables))
    frame = build_all_terms_frame(comparison.build_table(), STYLES)
    assert frame.height > 100
    assert (frame["people_=L"] + frame["people_right"]).min() == 10
    assert set(frame["term"]) & {"null", "nine", "@stranger"} == {"null"}
    assert dict(frame[:2, :2].rows()) == {"union": "=L", "liberty": "right"}
    for term in comparison.list_terms():
        row = frame.filter(term=term.text).select("log_odds", "conf_low", "conf_high", "z").row(0)
        assert row == pytest.approx((term.log_odds, *term.interval, term.z), rel=1e-3)


def test_labels_do_not_overlap_or_leave_the_axes():
    rng = np.random.default_rng(0)
    log_odds, rates = rng.normal(size=60), rng.lognormal(3, 1, 60)
    frame = pl.DataFrame(
        {
            "term": [f"${'x' * (index % 15)} {index}$" for index in range(60)],
            **{"log_odds": log_odds, "z": 5 * log_odds, "q_value": np.resize([0.001, 0.5], 60)},
            **{"per_million_0": rates, "per_million_1": rates},
        }
    )
    axes = Figure((4, 3), layout="constrained").subplots()
    build_term_lean_figure(TermTable.from_frame(frame), STYLES).plot(axes)
    axes.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in axes.texts]
    assert 8 < len(boxes) < 32
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert all(axes.bbox.count_contains(box.corners()) == 4 for box in boxes)
    assert {text.get_text() for text in axes.texts[2:]} < set(frame["term"][::2])


def test_encode_frame_escapes_like_a_table():
    rows = [(text, -1.5) for text in ["=1", " @x", "a\n+b", 'say "x"', "\u202e-1", "a;b", "＝1"]]
    table = Table("name", "Title", [Column("=a"), Column("b")], rows)
    assert encode_frame(table.to_frame()).decode().splitlines() == table.to_csv().splitlines()
