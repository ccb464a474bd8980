"""Times every command and the Python functions on one corpus.

    python benchmarks/commands.py                 a small synthetic corpus, with pictures
    python benchmarks/commands.py --data DIR      Congress; docs/performance.md describes DIR
    python benchmarks/commands.py --data DIR --copies 10 --only fusion

Each copy of Congress has new accounts, and its own spelling of every word of ten or more letters.
The copies are near-duplicates, so they run with --nomerge_duplicates.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl
from harness import get_congress_flags, print_table, time_python

from polar_tf.corpus.synthetic import SyntheticCorpus

# Calls the function named by the first argument, with the flags that follow as keywords.
CALL = """
import sys, polar_tf
flags = dict(flag[2:].split("=", 1) for flag in sys.argv[2:])
getattr(polar_tf, sys.argv[1])(checks=False, **flags)
"""
READ = """
import sys, polar_tf
polar_tf.compare_results(*sys.argv[1:])
result = polar_tf.load_result(sys.argv[1])
result.plot(next(iter(result.figures))), result.tables["estimates"]
"""
LOAD = """
import pathlib, sys, tensorflow_datasets as tfds
[dataset] = pathlib.Path(sys.argv[1], "super_tweets").iterdir()
for _ in tfds.load(f"super_tweets/{dataset.name}", data_dir=sys.argv[1], split="all"):
    pass
"""


def build_commands(inputs: list[str], directory: Path, is_synthetic: bool) -> dict[str, list]:
    def build_command(name: str, *flags: str, run: str = "") -> list:
        outputs = f"--data_dir={directory}/data", f"--workdir={directory}/{run or name}"
        return ["-m", f"polar_tf.{name}", *inputs, *outputs, *flags]

    def build_training(model: str) -> list:
        return build_command("train", f"--model={model}", "--nochecks", run=model)

    def build_call(function: str, *flags: str) -> list:
        return ["-c", CALL, function, *build_command(function, *flags)[2:]]

    image_models = ("lstm_vgg", "picture_svm") if is_synthetic else ()
    event = "2025-01-01" if is_synthetic else "2020-03-11"
    runs = directory / "fusion", directory / "ngram"
    return {
        "--help": ["-m", "polar_tf.train", "--help"],
        "ingest": ["-m", "polar_tf.ingest", *inputs, f"--out={directory}/ingested.parquet"],
        "prepare": build_command("prepare"),
        "tfds.load": ["-c", LOAD, directory / "data"],
        **{
            m: build_training(m)
            for m in ("ngram", "fusion", "lstm", "text_svm", "tfidf_svm", *image_models)
        },
        "checks": build_command("train", run="fusion"),
        "render": ["-m", "polar_tf.render", f"--workdir={runs[0]}"],
        "compare": ["-m", "polar_tf.compare", *runs],
        "sweep": build_command("sweep", "--grid=model=ngram,tfidf_svm"),
        "trend": build_command("trend"),
        "event": build_command("trend", f"--event={event}", run="event"),
        "topics": build_command("topics"),
        "pairs": build_command("pairs"),
        **({"cluster": build_command("cluster")} if is_synthetic else {}),
        "measure": build_call("measure", "--model=ngram"),
        "measure_pairs": build_call("measure_pairs"),
        "load_result": ["-c", READ, *runs],
    }


def replicate_congress(data: Path, copies: int, directory: Path) -> Path:
    (directory / "congress" / "posts").mkdir(parents=True)
    posts = pl.scan_parquet(data / "congress" / "posts")
    accounts = pl.read_csv(data / "congress" / "accounts.csv", infer_schema=False)
    accounts = accounts.select("account_id", "group", "fold")
    for copy in range(copies):
        respelled = pl.col("text").str.replace_all(r"([a-z]{10,})", f"${{1}}x{chr(97 + copy)}")
        copied = posts.with_columns(pl.col("account_id", "post_id") + f"-{copy}", respelled)
        copied.sink_parquet(directory / "congress" / "posts" / f"{copy}.parquet")
    renamed = (accounts.with_columns(pl.col("account_id") + f"-{n}") for n in range(copies))
    pl.concat(renamed).write_csv(directory / "congress" / "accounts.csv")
    return directory


def generate_rows(arguments: argparse.Namespace, directory: Path) -> Iterator[list]:
    yield ["Command", "Time and memory"]
    if data := arguments.data:
        inputs = get_congress_flags(
            replicate_congress(data, arguments.copies, directory) if arguments.copies else data
        )
        inputs += ["--nomerge_duplicates"] if arguments.copies else []
    else:
        SyntheticCorpus(accounts=60, posts_per_account=100).write(directory)
        inputs = [f"--posts={directory}/posts.parquet", f"--accounts={directory}/accounts.csv"]
    for name, command in build_commands(inputs, directory, is_synthetic=not data).items():
        if not arguments.only or name in arguments.only:
            yield [f"`{name}`", time_python(*command)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--copies", type=int, choices=range(1, 27), metavar="N")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument("--keep", action="store_true", help="keeps the runs, under $TMPDIR")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(delete=not arguments.keep) as temporary:
        print_table(generate_rows(arguments, Path(temporary)))
