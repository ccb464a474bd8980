"""All names and handles here are invented."""

import re
import unicodedata
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polar_tf
from polar_tf.config.data import DataOptions
from polar_tf.config.inputs import InputOptions
from polar_tf.corpus.covariates import get_covariate_levels, get_covariate_names
from polar_tf.corpus.load import load_corpus
from polar_tf.corpus.synthetic import SyntheticCorpus
from polar_tf.data import storage
from polar_tf.data.examples import build_example_tables
from polar_tf.data.prepared import prepare_tables
from polar_tf.data.publishable import classify_ngrams
from polar_tf.errors import InputError
from polar_tf.studies.trend import trend

NAMES = [
    ("Marigold", "Fennimore"),
    ("Ilse", "Voskuyl"),
    ("Zuzu", "Quix"),
    ("Jósefína", "Ñúñiz"),
    ("Björk", "Müllhaupt"),
    ("Yooooolanda", "O'Quarrel"),
    ("Агафья", "Звездунова"),
    ("Ξενοφών", "Βλαστάρης"),
    ("زينب", "الخزرجي"),
    ("남궁", "민솔"),
    ("綾小路", "麒麟"),
]
# Each is an account's handle, and the ways in which posts refer to it.
HANDLE_SHAPES = [
    ("{f}_{l}", ["@{h}", "{h}", "#{h}", "{h}'s", "{f} {l}", "#{f}{l}", "#Team{f}{l}2024"]),
    ("{f}{l}77", ["@{h}", "{h}", "{h}'s", "#{h}", "{f} {l} 77"]),
    ("Rep{f}{l}2024", ["{h}", "{f} {l}", "#{f}{l}"]),
    ("ab-12-cd-34-{l}", ["u/{h}", "{h}"]),
    ("{f}7{l}", ["@{h}", "{h}"]),
    ("{f}_{l}_1984", ["@{h}", "{h}"]),
    ("{f}-{l}-9", ["u/{h}", "{h}"]),
    ("The-{l}", ["u/{h}", "/u/{h}", "{h}", "reddit.com/user/{h}"]),
    ("{f}.{l}", ["@{h}", "{h}", "{f}-{l}"]),
    ("{f}-{l}.bsky.social", ["@{h}", "{h}", "{f}-{l}", "https://bsky.app/profile/{h}"]),
    ("{f}{l}@example.social", ["@{h}", "{f}{l}", "{f} {l}", "https://example.social/@{f}{l}"]),
    ("https://x.com/{f}_{l}", ["{h}", "{f}_{l}", "#{f}{l}"]),
    ("{f}_{l}_the_very_long_handle_of_someone", ["@{h}", "{h}"]),
]
NAME_SHAPES = ["{f} {l}", "{f} J. {l}", "{l}, {f}", "Dr. {f} {l}", "{f} Xaviera {l} 🌹"]
NAME_REFERENCES = [
    *["{f} {l}", "{l} {f}", "{l}, {f}", "{f} J. {l}", "{f} von der {l}", "{f} {l}'s", "{f}-{l}"],
    *["{f}{l}", "#{f}{l}", "#Vote{f}{l}", "{f}_{l}", "Dr. {l}", "#{l}", "{l}'s", "#{l}2024"],
]
MENTION_SHAPES = [
    *["@{f}_{l}", "@{f}.{l}", "@{f}-{l}", "u/The-{l}", "u/{f}-{l}77", "u/x-7-{l}", "u/-{l}-"],
    *["@{f}.{l}.bsky.social", "@{f}{l}@example.social", "@{f}{l}7 and {f}{l}7"],
]
STATUSES = ["listed", "excluded", "other_group"]
MARKERS = {"harbour", "meadow"}


def classify_terms(posts, accounts, **inputs):
    """Returns the sets of publishable and of withheld n-grams."""
    corpus = load_corpus(InputOptions(posts=posts, accounts=accounts, **inputs))
    tables = build_example_tables(corpus, {}, DataOptions(posts_per_example=1, min_tokens=1))
    terms = tables.ngrams.get_names(tables.tokens.vocabulary)
    return tuple(set(terms.filter(mask)) for mask in classify_ngrams(tables))


def plant_texts(texts, rows=(), posts_per_account=20):
    """Returns a synthetic corpus in which the first group's posts contain one of `texts` each.

    `rows` are added to its accounts table.
    """
    posts, accounts = SyntheticCorpus(24, posts_per_account, image_signal=None).generate_tables()
    in_first_group = pl.col("account_id").str.slice(-1).cast(int) % 2 == 0
    planted = pl.lit(pl.Series(np.resize(texts, posts.height)))
    words = pl.col("text").str.splitn(" ", 2).struct
    text = pl.concat_str(words[0], planted, words[1], separator=" ")
    posts = posts.with_columns(text=pl.when(in_first_group).then(text).otherwise("text"))
    rows = [{"account_id": f"{n}", "group": "Coast"} | row for n, row in enumerate(rows, 1)]
    return posts, pl.concat([accounts, pl.DataFrame(rows)], how="diagonal")


def normalize(text):
    text = re.sub(r"[\u0300-\u036f']", "", unicodedata.normalize("NFKD", text.lower()))
    return re.sub(r"(.)\1{3,}", r"\1\1\1", text)


def find_leaks(text, name):
    """Returns the parts of `name` in `text`. Two characters of a Han name count as a part."""
    parts = name
    if unicodedata.name(name[0][0]).startswith("CJK"):
        joined = "".join(name)
        parts, text = [joined[n : n + 2] for n in range(len(joined) - 1)], text.replace(" ", "")
    text = normalize(text)
    return [part for part in parts if normalize(part) in text]


@st.composite
def draw_person(draw, name):
    """Draws a row of the accounts table, or None for a stranger, and texts that refer to them."""
    fields = dict(zip("fl", name, strict=True))
    source = draw(st.sampled_from(["handle", "name", "mention"]))
    if source == "name":
        templates = NAME_REFERENCES
        if name[0][0] > "\u3000":  # a title or an initial is not written so in these scripts
            templates = ["{f} {l}", "{f}{l}", "{l}{f}", "#{f}{l}"]
        columns = draw(
            st.sampled_from(
                [{"first_name": "{f}", "last_name": "{l}"}, {"Vorname": "{f}", "Nachname": "{l}"}]
                + [{h: shape} for h in ("name", "display_name", "kto") for shape in NAME_SHAPES]
            )
        )
        row = {header: shape.format(**fields) for header, shape in columns.items()}
    else:
        fields = {key: value.replace("'", "") for key, value in fields.items()}
        shape, templates = draw(st.sampled_from(HANDLE_SHAPES))
        fields["h"] = shape.format(**fields)
        row = {"handle": fields["h"]}
        if source == "mention":
            row, templates = None, MENTION_SHAPES
    chosen = draw(st.lists(st.sampled_from(templates), min_size=1, max_size=3, unique=True))
    return row, [template.format(**fields) for template in chosen]


@settings(max_examples=40)
@given(st.data(), st.sampled_from(NAMES), st.sampled_from(STATUSES))
def test_no_part_of_a_planted_identifier_is_publishable(tmp_path_factory, data, name, status):
    row, texts = data.draw(draw_person(name))
    inputs = {"groups": ("Coast", "Inland")}
    if row and status == "other_group":
        row["group"] = "Hills"
    if row and status == "excluded":
        inputs["exclude_accounts"] = tmp_path_factory.mktemp("excluded") / "accounts.txt"
        inputs["exclude_accounts"].write_text("1\n")
    publishable, _ = classify_terms(*plant_texts(texts, [row or {}]), **inputs)
    assert {term for term in publishable if find_leaks(term, name)} == set()
    assert publishable >= MARKERS


@pytest.mark.parametrize("study", ["measure", "trend"])
def test_report_contains_no_part_of_a_planted_identifier(tmp_path, study):
    rows = [{"name": "Marigold J. Fennimore"}, {"handle": "maria_spd"}, {"name": "綾小路 麒麟"}]
    texts = [
        "Marigold Fennimore u/The-Orvillepratt spd",
        "plainhandle77 @Ilse.Voskuyl 綾小路麒麟 spd",
        "Fennimore's #TeamMarigold withdrawn-zuzuquix7 @maria_spd",
    ]
    posts, accounts = plant_texts(texts, [*rows, {"handle": "plainhandle77"}], 40)
    (tmp_path / "excluded.txt").write_text("1\nu/Withdrawn-Zuzuquix7\n")
    options = {"exclude_accounts": tmp_path / "excluded.txt", "workdir": tmp_path / "run"}
    if study == "measure":
        options |= {"model": "tfidf_svm", "by": ["name"], "folds": 2}
    run_study = polar_tf.measure if study == "measure" else trend
    # The three texts make up most of each post, so the accounts would count as duplicates.
    run_study(posts, accounts, posts_per_example=5, merge_duplicates=False, **options)

    paths = [path for path in (tmp_path / "run/report").rglob("*.*") if path.suffix != ".pdf"]
    report = "\n".join(path.read_text(errors="ignore") for path in paths)
    names = [("Orvillepratt", "plainhandle", "zuzuquix"), *NAMES[:2], NAMES[-1]]
    assert [leak for name in names for leak in find_leaks(report, name)] == []
    assert '"spd"' in (tmp_path / "run/report/result.json").read_text()


@pytest.mark.parametrize(
    ("row", "texts", "expected_publishable", "expected_withheld"),
    [
        ({"handle": "maria_spd"}, ["spd", "@maria_spd", "maria_spd"], "spd", "maria_spd"),
        ({"handle": "spd.maria"}, ["spd", "spd", "spd maria"], "spd", "maria"),
        ({"handle": "freedom1776"}, ["freedom", "#freedom1776"], "freedom", "#freedom1776"),
        ({}, ["example.com/麒麟", "u/a-麒麟", "山田"], "山 田", "麒 麟"),
        ({"handle": "plainhandle77"}, ["plain", "plainhandle"], "plain", "plainhandle"),
        ({"name": "Todd Young"}, ["young", "Todd Young"], "young", "todd young"),
        ({"name": "Sky Quix"}, ["Quix", "sky", "sky", "Sky"], "sky", "quix"),
        ({"name": "Ева Ёж-Кот"}, ["Ева", "кот"], "кот", "ева"),
        ({"name": "Gop Quix"}, ["Quix", "GOP"], "gop", "quix"),
        ({"last_name": "Green"}, ["green", "green", "Rep Green"], "green", "rep green"),
        ({"name": "Ida Quix"}, ["Ida Quix", "#TeamQuix", "team"], "team", "#teamquix"),
        ({"name": "Anna Berg"}, ["Anna Bergs", "bergen"], "bergen", "bergs"),
        ({"name": "Jo Müller"}, ["Jo Mueller", "müll"], "müll", "mueller"),
        ({"name": "Jo Fennimore"}, ["Fennimore", "fen"], "fen", "fennimore"),
        ({"name": "Jo Harbour"}, ["Jo Harbour", *["x"] * 9], "harbour", "jo harbour"),
        ({"handle": "中国爱国者"}, [*["中国"] * 19, "中国爱国者"], "中 国", "爱 国"),
        (
            {"handle": "health_care_fan"},
            ["health care fan", *["health care"] * 19],
            "health care",
            "care fan",
        ),
    ],
)
def test_word_stays_publishable_beside_an_identifier_that_contains_it(
    row, texts, expected_publishable, expected_withheld
):
    publishable, withheld = classify_terms(*plant_texts(texts, [row]))
    assert expected_publishable in publishable
    assert expected_withheld in withheld


@pytest.mark.parametrize(
    ("account_count", "user_count", "handle", "is_publishable"),
    [
        (120, 100, None, True),
        (140, 100, None, False),
        (99, 99, None, False),
        (120, 120, "city_hall", False),
    ],
)
def test_mentioned_account_is_a_term_only_if_nearly_all_of_many_people_spell_it(
    account_count, user_count, handle, is_publishable
):
    accounts = pl.DataFrame({"account_id": range(account_count)}).with_columns(
        group=np.resize([*"ab"], account_count),
        handle=pl.when(account_id=0).then(pl.lit(handle, pl.String)),
    )
    texts = ["@CityHall city hall . @nasa nasa . a city . a hall"] * user_count
    posts = accounts.select("account_id").with_columns(
        text=pl.Series(texts + ["other"] * (account_count - user_count))
    )
    publishable, _ = classify_terms(posts, accounts)
    assert ("city hall" in publishable) == is_publishable
    assert ("nasa" in publishable) == (is_publishable or bool(handle))


def test_views_share_a_classification_unless_the_identifiers_differ():
    posts, accounts = plant_texts(["zuzuquix"], [{}])
    corpus = load_corpus(InputOptions(posts=posts, accounts=accounts))
    tables = build_example_tables(corpus, {}, DataOptions())
    masks = classify_ngrams(tables)
    assert classify_ngrams(tables.select_rows(np.arange(3))) is masks
    assert not masks[1].any()
    assert classify_ngrams(replace(tables, identifiers=pl.Series(["zuzuquix"])))[1].any()


def test_classification_does_not_depend_on_the_groups():
    posts, accounts = plant_texts(["Todd Young", "young", "u/a-Quix"], [{"name": "Todd Young"}])
    shuffled = accounts.with_columns(pl.col("group").shuffle(seed=0))
    assert classify_terms(posts, accounts) == classify_terms(posts, shuffled)


def test_value_that_many_accounts_share_is_not_an_identifier():
    posts, accounts = plant_texts(["spd", "berlin"], [{}])
    accounts = accounts.with_columns(party_name=pl.lit("SPD"), city=pl.lit("Berlin"))
    publishable, withheld = classify_terms(posts, accounts)
    assert (publishable >= {"spd", "berlin"}, withheld) == (True, set())


def test_inclusive_forms_are_publishable():
    forms = ["bürger*innen", "wähler:innen", "étudiant·e·s", "amig@s"]
    assert set(forms) <= classify_terms(*plant_texts(forms, [{}]))[0]


def test_contact_details_are_neither_publishable_nor_counted_as_withheld():
    words = ["health care", "#covid19", "don't", "🔥", "perché"]
    contacts = ["https://example.org/page", "example.org", "desk@example.org", "202-555-0143"]
    contacts += ["(202) 555 0143", "tel2025550143", "@stranger", "@vote"]
    accounts = pl.DataFrame({"account_id": [1, 2, 3], "group": [*"abb"]})
    texts = pl.DataFrame({"text": [*words, *contacts, "stranger", "#stranger", *["vote"] * 20]})
    posts = accounts.select("account_id").join(texts, how="cross").with_row_index("post_id")
    assert classify_terms(posts, accounts) == (
        {*words, "health", "care", "tel", "vote"},
        {"stranger", "#stranger"},
    )


def test_handles_are_never_terms_and_never_covariates():
    text = "listed #Renamed posted vote"
    posts = pl.DataFrame(
        {"user_id": [1, 1, 2, 3], "screen_name": ["posted", "renamed", None, None], "text": text}
    )
    accounts = pl.DataFrame(
        {"user_id": [1, 2, 3], "group": [*"abb"], "handle": [None, "@Listed", None], "age": 30}
    )
    assert classify_terms(posts, accounts)[0] == {"vote"}
    accounts = load_corpus(InputOptions(posts=posts, accounts=accounts)).accounts
    assert get_covariate_names(accounts) == ["age"]
    with pytest.raises(InputError, match=r"It has: age\.$"):
        get_covariate_levels(accounts, "handle", flag="by")


def test_identifiers_of_omitted_accounts_are_never_terms_and_never_stored(tmp_path):
    (tmp_path / "out.txt").write_text("4\n6\n@silent\n")
    handles = [None, None, None, "withdrew", "third", "unlisted"]
    text = "#withdrew third unlisted silent #FullName vote"
    posts = pl.DataFrame({"user_id": range(1, 7), "screen_name": handles, "text": text})
    names = [None, None, None, "Full Name", None]
    accounts = pl.DataFrame({"user_id": range(1, 6), "group": [*"abbbc"], "name": names})
    inputs = InputOptions(
        posts=posts, accounts=accounts, groups=("a", "b"), exclude_accounts=tmp_path / "out.txt"
    )
    options = DataOptions(posts_per_example=1, min_tokens=1, data_dir=tmp_path / "data")
    for _built_then_reused in range(2):
        prepared = prepare_tables(load_corpus(inputs), options, lambda _: None)
        tables = prepared.tables
        terms = tables.ngrams.get_names(tables.tokens.vocabulary)
        assert set(terms.filter(classify_ngrams(tables)[0])) == {"vote"}
    assert storage.load_tables(prepared.tables_directory).identifiers.is_empty()
