import json

import numpy as np
import polars as pl
import pytest
from msgspec import structs

import polar_tf
from polar_tf.config.data import DataOptions
from polar_tf.corpus.load import load_corpus
from polar_tf.results.topics import DISCOVERY_SUBSAMPLE_REASON
from polar_tf.studies import topic_sources
from polar_tf.study_options.topics import TopicsOptions

# The posts of an account of each group on each topic. Only "rare" has words that show the group.
POST_COUNTS = {"common": (12, 4), "other": (4, 12), "rare": (3, 3)}


def generate_posts(account_count=30, spell=lambda topic, index: f"{topic}{'abcdef'[index]}"):
    """Returns synthetic posts, each with three words of its topic and three of any topic."""
    rng, rows = np.random.default_rng(0), []
    for account in range(account_count):
        for topic, counts in POST_COUNTS.items():
            for _ in range(counts[account % 2]):
                words = [spell(topic, index) for index in rng.permutation(6)[:3]]
                words += [spell("filler", index) for index in rng.permutation(6)[:3]]
                words.append(("yea", "nay")[account % 2 if topic == "rare" else rng.integers(2)])
                rows.append((f"user{account}", "AB"[account % 2], " ".join(words), topic))
    return pl.DataFrame(rows, ["account_id", "group", "text", "issue"], orient="row")


def load_posts(posts):
    return load_corpus(DataOptions(posts=(posts,), post_columns="issue"))


def test_rarest_topic_is_the_one_found_divisive(tmp_path):
    posts = generate_posts()
    is_tiny = pl.col("account_id") == "user0"
    posts = posts.with_columns(pl.when(is_tiny).then(pl.col("text") + " tiny").otherwise("text"))
    dictionary = {name: [f"{name}*"] for name in (*POST_COUNTS, "tiny")} | {"<b>none": ["absent"]}
    dictionary["common again"] = ["common*"]
    result = polar_tf.measure_topics(
        posts, dictionary=dictionary, model="linear", draws=1, folds=2, workdir=tmp_path
    )
    common, other, rare, tiny, absent, _ = result.topics
    assert [x.topic for x in result.topics if x.difference_sign > 0] == ["rare"]
    assert (rare.accuracy, rare.post_count) == (1, 90)
    assert rare.difference.value == pytest.approx(1 - result.reference.accuracy)
    assert {term.text for term in rare.terms} == {"yea", "nay"}
    assert (result.accounts_per_group, result.examples_per_account) == (15, 3)
    assert common.prevalence.shares == pytest.approx({"A": 12 / 19, "B": 4 / 19})
    assert [x.prevalence.leading_group for x in (common, other, rare)] == ["A", "B", None]
    assert result.share_accuracy.accuracy > 0.9
    assert (tiny.prevalence, tiny.post_count, absent.post_count) == (None, 19, 0)
    # The accounts of A are in more topics, but have no more posts.
    assert "activity" not in rare.confound_checks["metadata"].names.get("confounds", ())

    stored = json.loads(result.report.with_name("result.json").read_text())["topics"]
    assert [x["accuracy"] is None for x in stored] == [False] * 3 + [True] * 2 + [False]
    assert "“B” has 0 accounts" in stored[3]["missing"]
    estimates = result.tables["estimates"].filter(analysis="accuracy_difference", term="rare")
    assert estimates["p_value"].item() == rare.adjusted_p_value > rare.difference.p_value
    page = result.report.read_text()
    assert "easier to tell apart on “rare” than" in page
    assert "<b>none" not in page and "user0" not in page
    assert "2 folds, split by account" in page and "To limit the size" not in page

    ledger = result.ledger.drop(DISCOVERY_SUBSAMPLE_REASON, 7)
    page = structs.replace(result, has_test_split=True, ledger=ledger).build_page().render_html()
    assert "The given split into train and test" in page and "folds, split" not in page
    assert "we dropped 7 random posts of the most active accounts" in page


def test_topic_column_withholds_a_value_of_few_people():
    posts = generate_posts(20)
    is_first_account = pl.col("account_id") == pl.col("account_id").first()
    posts = posts.with_columns(
        issue=pl.when(is_first_account).then(pl.lit("4th")).otherwise("issue")
    )
    names = topic_sources.read_topic_column(load_posts(posts), "issue").names
    assert names[0] == "(withheld name 1)" and "rare" in names


def test_topic_column_holds_lists_and_spellings(monkeypatch):
    monkeypatch.setattr(topic_sources, "MIN_SPEAKERS_PER_TERM", 1)
    cells = ["Tax", "tax; Guns", "['guns', 'Tax']", "Tax, guns", "Law, crime", "NA", None, "User1"]
    corpus = load_posts(generate_posts(2).with_columns(issue=pl.Series(cells + [None] * 30)))
    assignment = topic_sources.read_topic_column(corpus, "issue")
    assert dict(zip(assignment.names, map(list, assignment.post_indices), strict=True)) == {
        "guns": [1, 2, 3],
        "Law, crime": [4],
        "Tax": [0, 1, 2, 3],
        "(withheld name 1)": [7],
    }


def spell_in_han(topic, index):
    code = 0x4E00 + 20 * [*POST_COUNTS, "filler"].index(topic) + 2 * index
    return chr(code) + chr(code + 1)


@pytest.mark.parametrize(("options", "topic_count"), [({}, None), ({"spell": spell_in_han}, 3)])
def test_discovery_recovers_topics_without_naming_an_account(options, topic_count):
    posts = generate_posts(**options)
    is_rare = pl.col("issue") == "rare"
    posts = posts.with_columns(pl.when(is_rare).then(pl.col("text") + " #user1").otherwise("text"))
    corpus = load_posts(posts)
    assignment = topic_sources.discover_topics(corpus, topic_count, seed=0)
    issues = [corpus.posts["issue"][rows].unique().item() for rows in assignment.post_indices]
    assert sorted(issues) == sorted(POST_COUNTS)
    for issue, name in zip(issues, assignment.names, strict=True):
        words = set(" ".join(posts.filter(issue=issue)["text"]).split()) - {"#user1"}
        assert len(set(name.split(", ")) & words) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"topic_column": "isue"}, "--topic_column=isue was not used"),
        ({"dictionary": {"x": ["absent"]}}, "even 'x' has too little data"),
        ({"topic_count": 20}, "too few to find 20 topics"),
    ],
)
def test_unusable_topics_are_an_input_error(tmp_path, options, message):
    with pytest.raises(polar_tf.InputError, match=message):
        polar_tf.measure_topics(generate_posts(20), workdir=tmp_path, **options)


def test_two_sources_of_topics_are_an_input_error():
    with pytest.raises(polar_tf.InputError, match="--dictionary and --topic_column"):
        TopicsOptions(dictionary="d.yaml", topic_column="issue")
