"""Pairs of runs on the same accounts and folds, with a 95% interval for the gain in accuracy.

    python benchmarks/sensitivity.py corpora fold_seeds party other_tasks --data DIR
    python benchmarks/sensitivity.py random_images precision --data DIR

docs/performance.md describes DIR.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from harness import print_table
from validity import list_photos

import polar_tf
from polar_tf.corpus.synthetic import SyntheticCorpus
from polar_tf.statistics.accuracy import OutOfFoldPredictions, estimate_balanced_accuracy
from polar_tf.statistics.comparison import compute_paired_difference

# A name, the options of the second run, and the overrides that give the first.
Comparison = tuple[str, dict[str, Any], dict[str, Any]]
TFIDF = {"model": "tfidf_svm"}


def compare_party(data: Path) -> Iterator[Comparison]:
    for k in 20, 5:
        yield f"Party, k = {k}", get_congress_options(data) | {"posts_per_example": k}, TFIDF


def compare_other_tasks(data: Path) -> Iterator[Comparison]:
    for column, max_posts in ("group", 40), ("group", 200), ("gender", 200), ("chamber", 200):
        options = get_congress_options(data)
        accounts = options["accounts"].select("account_id", group=column)
        name = f"{column.replace('group', 'party').title()}, {max_posts} posts each"
        yield name, options | {"accounts": accounts, "max_posts": max_posts}, TFIDF


def compare_corpora(data: Path) -> Iterator[Comparison]:
    for name, options in list_corpus_options(data):
        yield name, options, TFIDF


def compare_fold_seeds(data: Path) -> Iterator[Comparison]:
    """Replaces the fixed folds of the same corpora by random ones."""
    for name, options in list_corpus_options(data):
        for seed in range(1, 4):
            folds = {"accounts": options["accounts"].drop("fold"), "seed": seed}
            yield f"{name}, seed {seed}", options | folds, TFIDF


def compare_random_images(data: Path) -> Iterator[Comparison]:
    """Attaches a random photo to one post in ten."""
    options = get_congress_options(data) | {"max_posts": 400}
    posts, paths = pl.read_parquet(options["posts"]), np.concatenate(list_photos(data))
    images = pl.Series(np.random.default_rng(0).choice(paths, posts.height))
    posts = posts.with_columns(images=pl.when(pl.int_range(pl.len()) % 10 == 0).then(images))
    yield "Without and with random pictures", options | {"posts": posts}, options


def compare_precision(data: Path) -> Iterator[Comparison]:
    posts, accounts = SyntheticCorpus(500, 200, 0.5, 0.7).generate_tables(list_photos(data))
    for model in "fusion", "picture_svm":
        options = {"posts": posts, "accounts": accounts, "model": model}
        yield f"`{model}`, float32 and reduced", options, {"picture_precision": "float32"}


def list_corpus_options(data: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    sizes = {f"forum-{x}": 5 for x in ("abortion", "gay-marriage", "guns")}
    for name, size in (sizes | {"catalonia": 2, "congress-covid": 1}).items():
        directory = data / "corpora" / name
        accounts = pl.read_csv(directory / "accounts.csv", infer_schema=False)
        inputs = {"posts": directory / "posts.parquet", "accounts": accounts}
        yield f"`{name}`, k = {size}", inputs | {"posts_per_example": size}


def get_congress_options(data: Path) -> dict[str, Any]:
    accounts = pl.read_csv(data / "congress" / "accounts.csv", infer_schema=False)
    return {"posts": data / "congress" / "posts", "accounts": accounts.drop("profile_image")}


def predict_out_of_fold(options: dict[str, Any], directory: Path) -> OutOfFoldPredictions:
    polar_tf.measure(
        **options, checks=False, data_dir=directory / "data", workdir=directory / "run"
    )
    scores = pl.read_parquet(directory / "run" / "private" / "scores.parquet")
    return OutOfFoldPredictions(
        *(scores[name].to_numpy() for name in ("account", "label", "score", "person"))
    )


def run_comparison(
    name: str, options: dict[str, Any], overrides: dict[str, Any], directory: Path
) -> list:
    first, second = (predict_out_of_fold(x, directory) for x in (options | overrides, options))
    before, after = (1 - estimate_balanced_accuracy(x).accuracy for x in (first, second))
    gain = compute_paired_difference(second, first)
    points = "{:+.2f} ({:+.2f} to {:+.2f})".format(*100 * np.array([gain.value, *gain.interval]))
    return [name, f"{before:.2%}", f"{after:.2%}", 1 - after / before, points]


def main() -> None:
    functions = [compare_corpora, compare_fold_seeds, compare_party, compare_other_tasks]
    functions += [compare_random_images, compare_precision]
    comparisons = {function.__name__.removeprefix("compare_"): function for function in functions}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("comparisons", nargs="+", choices=comparisons)
    parser.add_argument("--data", type=Path, required=True)
    arguments = parser.parse_args()

    def generate_rows(directory: Path) -> Iterator[list]:
        yield ["Runs", "Errors, first", "Errors, second", "Fewer errors", "Gain in points"]
        for name in arguments.comparisons:
            yield from (run_comparison(*x, directory) for x in comparisons[name](arguments.data))

    with tempfile.TemporaryDirectory() as directory:
        print_table(generate_rows(Path(directory)))


if __name__ == "__main__":
    main()
