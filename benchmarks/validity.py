"""Checks that the models find what is planted, and nothing where there is nothing.

    python benchmarks/validity.py random_groups --data DIR
    python benchmarks/validity.py planted --data DIR
    python benchmarks/validity.py fine_tuning --data DIR

DIR holds congress/ and photos/, as docs/performance.md describes. Prints a Markdown table.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from harness import print_table

import polar_tf
from polar_tf.corpus.synthetic import SyntheticCorpus

# Photos are in the order of ImageNet's classes.
DOGS, OBJECTS = slice(151, 269), slice(400, 900, 4)
SIGNALS = {"pictures only": (0.5, 0.8), "text only": (0.6, 0.5), "both": (0.6, 0.8)}


def check_random_groups(data: Path, options: dict) -> Iterator[list]:
    yield ["Draw", "Accuracy", "Interval", "Share of predictions for the first group"]
    accounts = pl.read_csv(data / "congress" / "accounts.csv", infer_schema=False)
    accuracies = []
    for draw in range(5):
        shuffled = accounts.select("account_id", pl.col("group").shuffle(draw))
        result = polar_tf.measure(data / "congress" / "posts", shuffled, **options)
        accuracies.append(result.accuracy)
        interval = "{:.1%} to {:.1%}".format(*result.interval)
        yield [draw, result.accuracy, interval, result.predicted_share[result.groups[0]]]
    yield ["Mean", np.mean(accuracies), "", ""]


def check_planted(data: Path, options: dict) -> Iterator[list]:
    """Plants a preference for photos of dogs, or for marker words, or both independently."""
    yield ["Signal", "Best possible", "`fusion`", "`lstm_vgg`"]
    for name, signals in SIGNALS.items():
        corpus = SyntheticCorpus(200, 200, *signals)
        tables = corpus.generate_tables(list_photos(data))
        results = [polar_tf.measure(*tables, model=m, **options) for m in ("fusion", "lstm_vgg")]
        yield [name, corpus.compute_bayes_accuracy(), *(result.accuracy for result in results)]


def check_fine_tuning(data: Path, options: dict) -> Iterator[list]:
    """Fine-tunes on 40 accounts with two photos each: dogs in one group, objects in the other."""
    yield ["Accuracy", "Interval", "Largest change in the first convolution's weights"]
    tables = SyntheticCorpus(40, 20, 0.5, 1.0).generate_tables(list_photos(data))
    overrides = {
        "folds": 2,
        "split": "single",
        "epochs": 2,
        "batch_size": 8,
        "early_stopping": False,
    }
    result = polar_tf.measure(*tables, model="vgg_finetune", **options | overrides)

    import keras

    from polar_tf.encoders.vgg_weights import BACKBONE, find_vgg_weights

    model = keras.models.load_model(options["workdir"] / "models" / "fold0.keras")
    tuned, _ = model.get_layer("vgg16").get_layer("block1_conv1").get_weights()
    change = np.abs(tuned - find_vgg_weights(None).read_layer(BACKBONE[0])[0]).max()
    yield [result.accuracy, "{:.1%} to {:.1%}".format(*result.interval), f"{change:.1e}"]


def list_photos(data: Path) -> list[list[str]]:
    paths = sorted(str(path.absolute()) for path in (data / "photos").iterdir())
    return [paths[DOGS], paths[OBJECTS]]


def main() -> None:
    checks = {
        check.__name__.removeprefix("check_"): check
        for check in (check_random_groups, check_planted, check_fine_tuning)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("--data", type=Path, required=True)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        options = {
            "workdir": Path(directory, "run"),
            "data_dir": Path(directory, "data"),
            "checks": False,
        }
        print_table(checks[arguments.check](arguments.data, options))


if __name__ == "__main__":
    main()
