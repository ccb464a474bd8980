import polars as pl
import pytest

from polar_tf.config.inputs import InputOptions
from polar_tf.corpus.groups import select_groups
from polar_tf.corpus.load import load_corpus
from polar_tf.errors import InputError
from polar_tf.studies.ingest import ingest

PARTIES = "CDU,CSU,FDP,SPD"


def select(names, requested, pair_only=False):
    items = tuple(filter(None, requested.split(",")))
    return select_groups(pl.Series(names.split(",")), items, pair_only=pair_only)


@pytest.mark.parametrize(
    ("names", "requested", "expected"),
    [
        (PARTIES, "cdu + CSU,Rest", {"CDU+CSU": ("CDU", "CSU"), "rest": ("FDP", "SPD")}),
        (PARTIES, "rest,SPD", {"rest": ("CDU", "CSU", "FDP"), "SPD": ("SPD",)}),
        ("A,B,Rest", "A,rest", {"A": ("A",), "Rest": ("Rest",)}),
        ("A,B,A+B", "A+B,rest", {"A+B": ("A+B",), "rest": ("A", "B")}),
        ("50+,18,30", "50++30,18", {"50++30": ("50+", "30"), "18": ("18",)}),
    ],
)
def test_select_groups_merges_unless_a_group_has_the_name(names, requested, expected):
    assert list(select(names, requested).items()) == list(expected.items())


@pytest.mark.parametrize(
    ("requested", "message"),
    [
        ("CDU+CSX,SPD", "'CSX' in CDU\\+CSX, but the groups are CDU, CSU, FDP, SPD"),
        ("CDU+,SPD", "'' in CDU\\+"),
        ("CDU+CSU,CSU", "puts CSU in both CDU\\+CSU and CSU"),
        ("CDU+CSU,FDP+SPD,rest", "leaves no group for rest"),
        ("", "4 groups.*--groups=CDU,CSU.*--groups=CDU,rest.*polar_tf.pairs"),
        ("SPD,FDP,rest", "--groups names 3 groups.*polar_tf.pairs"),
    ],
)
def test_select_groups_rejects_bad_requests(requested, message):
    with pytest.raises(InputError, match=message):
        select(PARTIES, requested, pair_only=True)


def test_merging_equals_renaming_in_the_input(tmp_path):
    posts = pl.DataFrame({"user": list("abcde"), "group": list("ABCDA"), "text": list("vwxyz")})
    names = ["A+B", "A+B", "rest", "rest", "A+B"]
    options = InputOptions(posts=posts, groups="A+B,rest")
    merged = load_corpus(options)
    renamed = load_corpus(InputOptions(posts=posts.with_columns(group=pl.Series(names))))
    assert merged.accounts.equals(renamed.accounts)
    assert (merged.groups, merged.ledger) == (renamed.groups, renamed.ledger)
    assert merged.merged_groups == {"A+B": ("A", "B"), "rest": ("C", "D")}
    assert renamed.merged_groups == {}
    ingest(options, tmp_path / "posts.csv")
    assert pl.read_csv(tmp_path / "posts.csv")["group"].to_list() == names
