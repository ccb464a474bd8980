"""Small synthetic corpora in which one thing differs between the groups."""

import dataclasses
from datetime import UTC, datetime, timedelta
from itertools import product
from types import SimpleNamespace
from unittest import mock

import numpy as np
import polars as pl

from polar_tf.corpus.corpus import Corpus
from polar_tf.corpus.ledger import Ledger
from polar_tf.corpus.matching import match_accounts
from polar_tf.data.examples import build_example_tables, list_image_paths
from polar_tf.data.prepared import PreparedDataset
from polar_tf.diagnostics import registry
from polar_tf.diagnostics.context import DiagnosticContext
from polar_tf.models.registry import BASELINE_MODEL
from polar_tf.statistics.accuracy import OutOfFoldPredictions
from polar_tf.studies.experiment import Experiment
from polar_tf.studies.measurement import build_measurement
from polar_tf.study_options.measure import MeasureOptions

WORDS = np.array(["".join(letters) for letters in product("bdfgklmnprst", "aeiou", "lmnrs")])


def make_corpus(
    make_suffix=lambda rng, account, day: "",
    *,
    account_count=60,
    post_count=30,
    sample_days=lambda rng, account, size: rng.uniform(0, 360, size),
    has_images=False,
    **covariates,
):
    """Builds a corpus of random words plus a suffix. Odd accounts are in the group `right`."""
    rng = np.random.default_rng(0)
    rows = []
    for account in range(account_count):
        for day in np.sort(sample_days(rng, account, post_count)):
            text = " ".join(
                [*rng.choice(WORDS, rng.integers(6, 10)), make_suffix(rng, account, day)]
            )
            date = datetime(2020, 1, 1, tzinfo=UTC) + timedelta(float(day))
            rows.append((str(len(rows)), f"member{account:03}", date, text))
    table = pl.DataFrame(rows, ["post_id", "account_id", "created_at", "text"], orient="row")
    table = table.with_columns(lang=pl.lit("en"))
    members = table.select(pl.col("account_id").unique().sort()).with_columns(
        group=np.resize(["left", "right"], account_count),
        **{name: pl.Series(values) for name, values in covariates.items()},
    )
    pictures = table.select("account_id", "post_id", path="post_id")
    return Corpus(
        table, members, pictures[: None if has_images else 0], ("left", "right"), Ledger(len(rows))
    )


def measure_corpus(
    corpus, *, make_image_features=None, transform_scores=None, only=None, **keywords
):
    """Builds a measurement without records: the TF-IDF baseline scores for the named model.

    `make_image_features` maps the labels, and `transform_scores` the predictions, to an array.
    `only` names the checks to run besides the terms and the partisanship.
    """
    options = MeasureOptions(**({"posts_per_example": 5} | keywords))
    corpus = match_accounts(corpus, options)
    tables = build_example_tables(
        corpus, {path: path for path in list_image_paths(corpus)}, options
    )
    unit = options.model_spec.unit
    accounts, labels = (tables.get_units(unit)[name].to_numpy() for name in ("account", "label"))
    predictions = OutOfFoldPredictions(accounts, labels, np.zeros(len(labels)))
    if unit == "super-tweet":
        if options.split == "single":
            predictions = predictions.select_rows(tables.accounts["fold"].to_numpy()[accounts] == 0)
        context = DiagnosticContext(tables, predictions, options)
        predictions = context.refit(tables, spec=BASELINE_MODEL)
    if transform_scores:
        predictions = dataclasses.replace(predictions, scores=transform_scores(predictions))
    image_features = make_image_features and make_image_features(labels)
    dataset = PreparedDataset(tables, options.data_directory, "0123", {"posts": "4567"}, {})
    context = DiagnosticContext(tables, predictions, options, image_features)
    experiment = Experiment(dataset, options)
    uses_images = unit != "super-tweet" or image_features is not None
    vars(experiment)["image_cache"] = SimpleNamespace(precision="float32") if uses_images else None
    diagnostics = [
        d
        for d in registry.DIAGNOSTICS
        if only is None or d.name in ("terms", "partisanship", *only)
    ]
    with mock.patch.object(registry, "DIAGNOSTICS", diagnostics):
        return build_measurement(experiment, context)


def edit_posts(corpus, **columns):
    """Replaces columns of the posts. An expression may read `account`, the account's index."""
    posts = corpus.posts.with_columns(account=pl.col("account_id").str.slice(-3).cast(int))
    return dataclasses.replace(corpus, posts=posts.with_columns(**columns).drop("account"))


def get_check(result, name):
    (match,) = (check for check in result.checks.answers if check.name == name)
    return match


def add_partisan_word(rng, account, day):
    """Returns a word of the account's own group for half of its posts."""
    return ("union", "liberty")[account % 2] * (rng.random() < 0.5)
