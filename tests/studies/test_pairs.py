"""The pairs study on synthetic parties, with the fastest model."""

import csv
import json

import polars as pl
import pytest
from scipy import stats

import polar_tf
from polar_tf.corpus.synthetic_parties import Party, SyntheticParties
from polar_tf.errors import InputError
from polar_tf.studies import pairs
from polar_tf.study_options.pairs import PairsOptions

# Neither the names nor the sizes follow the line.
LINE = [
    Party("d", 30, -1),
    Party("a", 300, -0.5),
    Party("e", 60, 0, boilerplate_rate=0.02),
    Party("b", 120, 0.5),
    Party("c", 40, 1),
]
EQUAL = [Party(name, 24, 0) for name in "abc"]


def generate_tables(parties, posts_per_account=20):
    return SyntheticParties(parties, posts_per_account, event_factor=1).generate_tables()


def plan_samples(monkeypatch, posts, accounts, **options):
    """Returns the plan and the missing groups, without fitting a model."""
    monkeypatch.setattr(pairs, "_measure_pairs", lambda plan, missing, _: (plan, missing))
    options = PairsOptions(posts=(posts,), accounts=accounts, **options)
    return pairs.plan_pairs(options).analyze(None)


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    directory = tmp_path_factory.mktemp("pairs")
    return polar_tf.measure_pairs(
        *generate_tables([*LINE, Party("<i>tiny", 4, 0)]),
        model="linear",
        folds=2,
        draws=1,
        labels="a=Alpha,<i>tiny=<b>small",
        workdir=directory / "run",
        data_dir=directory / "data",
    )


def test_groups_on_a_line_come_out_in_order(result):
    assert "".join(result.order) in ("daebc", "cbead")
    assert set(result.ranked_pairs[0].groups) == {"c", "d"}
    assert {x.group for x in result.ranked_groups[:2]} == {"c", "d"}
    assert not any(x.is_outlier for x in result.ranked_groups[2:])


def test_result_file_has_every_pair_of_the_measured_groups(result):
    stored = json.loads(result.report.with_name("result.json").read_bytes())
    assert len({frozenset(pair["groups"]) for pair in stored["pairs"]}) == 10
    for pair in stored["pairs"]:
        assert pair["distance"] == pytest.approx(2 * stats.norm.ppf(pair["accuracy"]))
        assert pair["interval"][0] < pair["accuracy"] < pair["interval"][1]
    for group in stored["group_distances"]:
        own = [x["distance"] for x in stored["pairs"] if group["group"] in x["groups"]]
        assert group["distance"] == pytest.approx(sum(own) / 4)
    assert [x["group"] for x in stored["missing_groups"]] == ["<i>tiny"]
    assert (result.accounts_per_group, result.posts_per_example) == (30, 5)
    assert result.ledger.dropped == {"in_group_not_measured": 4 * 20}


def test_terms_compare_each_group_with_the_rest(result):
    terms = {x.group: {term.text: term for term in x.terms} for x in result.group_distances}
    assert "freedom" in terms["c"]
    assert "together" in terms["d"]
    assert [group for group in terms if "leafpad" in terms[group]] == ["e"]
    assert terms["c"]["freedom"].accounts[1] == 40
    contexts = pl.read_csv(result.report.parents[1] / "private" / "term_contexts.csv")
    assert contexts.filter(term="freedom", group="c").height >= 3


def test_report_has_estimates_and_escapes_names(result):
    with (result.report.parent / "tables/estimates.csv").open() as file:
        rows = {(x["analysis"], x["term"]): float(x["estimate"]) for x in csv.DictReader(file)}
    assert rows["distance", "a vs b"] == result.pairs[0].distance
    assert rows["partisanship", "a vs b"] == result.pairs[0].partisanship
    assert rows["mean_distance", "a"] == result.group_distances[0].distance
    assert "Alpha" in result.tables["group_distances"]["Group"]
    page = result.report.read_text()
    assert "&lt;i&gt;tiny" in page
    assert not any(text in page for text in ("<i>tiny", "<b>small", "account0"))


@pytest.mark.parametrize(
    "condition",
    [pl.col("account_id") < "account00083", pl.int_range(pl.len()) % 20 == 0, pl.lit(False)],
    ids=["few_accounts", "few_posts", "no_posts"],
)
def test_small_group_changes_neither_sizes_nor_text_of_the_others(monkeypatch, condition):
    posts, accounts = generate_tables([*EQUAL, Party("small", 24, 0)])
    is_small = pl.col("account_id") >= "account00072"
    link = pl.when(is_small).then(pl.lit("")).otherwise(" https://example.org/" + pl.col("post_id"))
    posts = posts.with_columns(pl.col("text") + link).filter(~is_small | condition)
    plan, missing = plan_samples(monkeypatch, posts, accounts)
    design = plan.strata.design
    assert [x.group for x in missing] == ["small"]
    assert (design.accounts_per_group, design.examples_per_account) == (24, 4)
    assert not plan.summary.repairs


def test_group_without_the_keywords_is_missing(monkeypatch):
    posts, accounts = generate_tables(EQUAL)
    suffix = (
        pl.when(pl.col("account_id") < "account00048").then(pl.lit(" vote")).otherwise(pl.lit(""))
    )
    posts = posts.with_columns(pl.col("text") + suffix)
    missing = plan_samples(monkeypatch, posts, accounts, keywords="vote")[1]
    assert [x.group for x in missing] == ["c"]


def test_long_posts_make_smaller_and_fewer_examples(monkeypatch):
    posts, accounts = generate_tables(EQUAL, 10)
    posts = posts.with_columns(pl.col("text") + " x" * 2500)
    strata = plan_samples(monkeypatch, posts, accounts)[0].strata
    assert (strata.tables.posts_per_example, strata.design.examples_per_account) == (1, 4)


def test_matched_samples_hold_complete_sets(monkeypatch):
    posts, accounts = generate_tables(EQUAL)
    accounts = accounts.with_columns(is_senior=pl.int_range(pl.len()) % 29 < 10)
    strata = plan_samples(monkeypatch, posts, accounts, match_on="is_senior")[0].strata
    sample = strata.examples[strata.draw_samples(0)[0]]
    seniority = strata.tables.covariates["is_senior"].to_numpy()[sample.account_indices]
    assert len({tuple(sorted(seniority[sample.labels == label])) for label in range(3)}) == 1


def test_too_few_large_groups_raise_input_error(monkeypatch):
    tables = generate_tables([EQUAL[0], Party("x", 4, 0), Party("y", 5, 0)])
    with pytest.raises(InputError, match=r"Only 1 of the 3 groups.*“x” has 4 accounts.*--groups"):
        plan_samples(monkeypatch, *tables)
