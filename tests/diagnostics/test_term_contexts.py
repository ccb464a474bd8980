import csv
import stat

import pytest

from polar_tf.config.data import DataOptions
from polar_tf.data.examples import build_example_tables
from polar_tf.diagnostics import term_contexts
from polar_tf.results.base import Term
from polar_tf.studies.runner import RunOutputs
from tests.measurements import make_corpus


def make_terms(*texts):
    return [Term(text, "right", 1, 5, 0, (0, 0), (10, 10)) for text in texts]


def build_tables(make_suffix):
    corpus = make_corpus(make_suffix, account_count=20, post_count=4)
    return build_example_tables(corpus, {}, DataOptions(posts_per_example=2))


@pytest.mark.parametrize("batch_size", [7, 1000])
def test_contexts_are_by_different_people_and_stay_within_a_post(monkeypatch, batch_size):
    monkeypatch.setattr(term_contexts, "_POST_BATCH_SIZE", batch_size)
    letters = "abcdefghijklmnopqrst"
    tables = build_tables(
        lambda rng, account, day: f"tax {'cut' if account % 2 else 'rise'} x{letters[account]}"
    )
    contexts = term_contexts.find_term_contexts(tables, make_terms("tax cut"))
    assert contexts["group"].to_list() == ["right"] * 3
    assert contexts["after"].n_unique() == 3
    assert set(contexts["after"]) < {f"x{letter}" for letter in letters[1::2]}
    assert all(6 <= len(text.split()) <= 9 for text in contexts["before"])


def test_contexts_come_only_from_the_view():
    tables = build_tables(lambda rng, account, day: "tax " + "first" * (account == 1))
    view = tables.select_rows((tables.examples["account"] == 1).arg_true())
    contexts = term_contexts.find_term_contexts(view, make_terms("tax"))
    assert contexts.select("group", "term", "after").rows() == [("right", "tax", "first")]


def test_saved_contexts_are_private_and_hold_no_mention_or_formula(tmp_path):
    tables = build_tables(lambda rng, account, day: "tax =SUM(1) @jo_doe")
    RunOutputs(tmp_path).save_term_contexts(tables, make_terms("tax"), seed=0)
    path = tmp_path / "private" / "term_contexts.csv"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    header, *rows = csv.reader(path.read_text("utf-8-sig").splitlines())
    assert header == ["group", "before", "term", "after"]
    assert [(row[0], row[3]) for row in rows] == [
        (group, "'= sum ( 1 ) @user") for group in ["left"] * 3 + ["right"] * 3
    ]
