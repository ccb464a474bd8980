"""The accuracy that metadata gives, for the metadata that could show in the model's input."""

from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from sklearn.linear_model import Ridge

from polar_tf.corpus.covariates import get_covariate_names, parse_numbers
from polar_tf.diagnostics.context import DiagnosticContext
from polar_tf.diagnostics.label_covariates import CovariateRole, classify_covariate
from polar_tf.diagnostics.languages import PostLanguages
from polar_tf.errors import InputError
from polar_tf.readers.dates import DateParser
from polar_tf.results.base import AccuracyRow
from polar_tf.results.checks import Outcome, Status
from polar_tf.statistics.accuracy import AccountValues
from polar_tf.statistics.features import encode_categories, encode_quantiles
from polar_tf.statistics.splits import (
    MIN_PEOPLE_PER_GROUP,
    ExampleMetadata,
    Split,
    subsample_per_account,
)
from polar_tf.training.classifier import PerSplitClassifier, Task, cross_validate
from polar_tf.training.features import Features

_MAX_EXAMPLES = 30_000
_PENALTY_IN_ACCOUNTS = 3.0  # evidence grows with accounts, not with their examples
_MIN_KNOWN_SHARE = 0.5  # of each group's examples; with less, a variable is reported as unchecked
_MIN_SHARED_LANGUAGE_SHARE = 0.1
_MIN_DATE_SPAN_SECONDS = 60  # less is the time of an export


@dataclass
class _Findings:
    """The parts of the outcome, as they accumulate."""

    rows: list[AccuracyRow] = field(default_factory=list)
    values: dict[str, int | float] = field(default_factory=dict)
    names: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def add_names(self, code: str, *names: str) -> None:
        if names:
            self.names[code] = (*self.names.get(code, ()), *names)


def check_metadata(context: DiagnosticContext) -> Outcome:
    """Warns of each variable that exceeds chance and reaches half of the model's margin above it.

    It also warns if dates or languages are unknown, or a covariate is a perfect confound.
    """
    findings, model = _Findings(), context.model_row
    units = context.tables.get_units(context.unit)
    if context.reads_text:
        accounts = units["account"].to_numpy()
        is_kept = subsample_per_account(accounts, _MAX_EXAMPLES, context.options.seed)
        units = units.with_columns(example=pl.int_range(pl.len())).filter(is_kept)
        variables = _encode_posts(context, units, findings)
    else:
        units, variables = units.unique("account").sort("account"), {}
    variables |= _encode_covariates(context, units, findings)
    variables = {name: features for name, features in variables.items() if features.size}
    examples = ExampleMetadata.from_table(units)
    findings.rows += [_fit_ridge(context, *item, examples) for item in variables.items()]
    language_rows = _check_language(context, findings) if context.reads_text else []
    if len(variables) > 1:
        # Scaled down, so that many uninformative variables do not mask an informative one.
        features = np.hstack(list(variables.values())) / np.sqrt(len(variables))
        findings.rows.append(_fit_ridge(context, "all_metadata", features, examples))

    ranked = sorted(findings.rows, key=lambda row: -row.accuracy)
    test_count = len(ranked) * context.comparison_count
    significant = [row for row in ranked if row.exceeds_chance(test_count)]
    findings.add_names("differences", *(row.name for row in significant))
    if model.exceeds_chance():
        for row in ranked:
            if row.exceeds_chance() and row.reaches_half_margin(model):
                findings.add_names("confounds" if row in significant else "suspects", row.name)
    names = findings.names
    if "confounds" in names or CovariateRole.COLLECTION in names:
        reason = "confounded"
    elif not ranked and "unchecked" not in names:
        return Outcome(Status.SKIPPED, "no_metadata", values=findings.values, names=names)
    elif "suspects" in names:
        reason = "inconclusive"
    elif significant:
        reason = "below_model" if model.exceeds_chance() else "model_at_chance"
    else:
        reason = "incomplete" if "unchecked" in names else "at_chance"
    status = Status.WARNING if reason == "confounded" or "unchecked" in names else Status.PASSED
    rows = (
        model,
        *findings.rows,
        *(language_rows if "language" in names.get("differences", ()) else ()),
    )
    return Outcome(status, reason, rows, findings.values, names)


def _fit_ridge(
    context: DiagnosticContext, name: str, features: np.ndarray, examples: ExampleMetadata
) -> AccuracyRow:
    def fit_predict(task: Task, split: Split) -> np.ndarray:
        training = task.examples[split.train]
        ridge = Ridge(_PENALTY_IN_ACCOUNTS / len(np.unique(training.account_indices)))
        ridge.fit(
            features[split.train], 2 * training.labels - 1, training.sample_weights / len(training)
        )
        # If the groups are matched exactly, only rounding errors remain. They are ties.
        return np.round(ridge.predict(features[split.test]), 9)

    task = Task.from_features(Features(context.tables), examples, context.test_folds)
    return AccuracyRow.from_predictions(
        name, cross_validate(PerSplitClassifier(fit_predict, name), task)
    )


def _check_language(context: DiagnosticContext, findings: _Findings) -> list[AccuracyRow]:
    """Adds the row of language. Returns the model's row within the shared language, if any."""
    languages = PostLanguages.from_context(context)
    if languages.is_detected:
        findings.values["language_post_count"] = len(languages.codes)
    if languages.known_share < _MIN_KNOWN_SHARE:
        findings.add_names("unchecked", "language")
        return []
    # The first language is the baseline, so that an unknown language is not a feature.
    columns = [encode_quantiles(column) for column in languages.shares.T[1:]]
    if not sum(column.size for column in columns):
        findings.add_names("constant", "language")
        return []
    examples = languages.sample.examples
    findings.rows.append(_fit_ridge(context, "language", np.hstack(columns), examples))
    shares = languages.group_shares
    # The language that one group uses the most in excess of the other, the most frequent aside.
    index = 1 + np.abs(shares[0] - shares[1])[1:].argmax()
    findings.add_names("distinctive_language", languages.names[index])
    findings.values |= {f"language_share_{x}": float(shares[x, index]) for x in (0, 1)}
    if shares.min(axis=0).max() < _MIN_SHARED_LANGUAGE_SHARE:
        return []
    shared = languages.names[shares.min(axis=0).argmax()]
    findings.add_names("shared_language", shared)
    accounts = languages.find_monolingual_accounts(shared)
    subset = context.predictions.select_rows(np.isin(context.predictions.account_indices, accounts))
    if min(AccountValues.from_predictions(subset).person_counts) < MIN_PEOPLE_PER_GROUP:
        return []
    return [AccuracyRow.from_predictions(f"within_language:{shared}", subset)]


def _encode_posts(
    context: DiagnosticContext, units: pl.DataFrame, findings: _Findings
) -> dict[str, np.ndarray]:
    """Encodes the metadata of the posts that the model read. Values are [units, features]."""
    tables = context.visible_tables
    posts = tables.posts.select(
        "example",
        "pictures",
        length=tables.tokens.lengths,
        time=pl.col("created_at").dt.epoch("s"),
    )
    is_read = pl.col("length") > 0
    time = pl.col("time").filter(is_read)
    aggregates = posts.group_by("example").agg(
        pl.mean("pictures"),
        time.mean(),
        pl.col("length").filter(is_read).mean(),
        duration=time.max() - time.min(),
        dated_share=time.is_not_null().mean(),
    )
    account_totals = {
        name: np.bincount(table["account"], minlength=tables.accounts.height)[units["account"]]
        for name, table in (("post_count", tables.posts), ("image_count", tables.images))
    }
    if context.post_counts is not None:
        account_totals["post_count"] = context.post_counts[units["account"]]
    table = units.select("example").join(
        aggregates, on="example", how="left", maintain_order="left"
    )
    table = table.with_columns(**account_totals).cast(pl.Float64)
    columns_by_variable = {
        "dates": ["time"],
        "activity": ["duration", "post_count"],
        "post_length": ["length"],
    }
    if context.image_features is not None:
        columns_by_variable["has_images"] = ["pictures", "image_count"]
    examples = ExampleMetadata.from_table(units)
    weights = examples.sample_weights
    dated_shares = np.bincount(
        examples.labels, weights * table["dated_share"].fill_null(0).to_numpy()
    )
    dated_shares /= np.bincount(examples.labels, weights)
    findings.values |= {f"dated_share_{x}": round(float(dated_shares[x]), 6) for x in (0, 1)}
    times = posts["time"].drop_nulls().to_numpy()
    if dated_shares.min() < _MIN_KNOWN_SHARE or np.ptp(times) < _MIN_DATE_SPAN_SECONDS:
        findings.add_names("unchecked", "dates")
        del columns_by_variable["dates"]
        columns_by_variable["activity"].remove("duration")
    return {
        name: np.hstack([encode_quantiles(table[column].to_numpy()) for column in columns])
        for name, columns in columns_by_variable.items()
    }


def _encode_covariates(
    context: DiagnosticContext, units: pl.DataFrame, findings: _Findings
) -> dict[str, np.ndarray]:
    """Encodes the covariates that do not repeat the groups. Values are [units, features]."""
    tables, variables = context.tables, {}
    accounts, first_rows, inverse = np.unique(
        units["account"], return_index=True, return_inverse=True
    )
    labels = units["label"].to_numpy()[first_rows]
    for name in get_covariate_names(tables.covariates):
        column = tables.covariates[name].gather(accounts)
        role = classify_covariate(column, labels, tables.groups)
        if role == CovariateRole.ORDINARY:
            variables[f"covariate:{name}"] = _encode_covariate(column)[inverse]
        else:
            findings.add_names(role.value, name)
    return variables


def _encode_covariate(column: pl.Series) -> np.ndarray:
    if (numbers := parse_numbers(column)) is not None:
        return encode_quantiles(numbers)
    texts = column.cast(pl.String)
    # As categories, dates would all be too rare to count.
    with suppress(InputError):  # day and month are ambiguous, or the values only resemble dates
        dates, is_invalid = DateParser(column.name).parse(
            texts, pl.int_range(len(texts), eager=True)
        )
        if not is_invalid.any():
            return encode_quantiles(dates.dt.epoch("s").cast(pl.Float64).to_numpy())
    return encode_categories(texts.rank("dense").fill_null(0).to_numpy())
