"""Times polar_tf and the alternatives, one after another in one run.

    python benchmarks/peers.py text fasttext lstm vgg --data DIR --peer_python PYTHON
    python benchmarks/peers.py forums lstm_runs --data DIR --checkout EARLIER_RELEASE

docs/performance.md describes DIR and PYTHON. --baseline adds another script to the text comparison,
which takes the flags of baselines/text_sklearn.py and prints JSON with an `accuracy`.
"""

import argparse
import json
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from harness import TimedRun, get_congress_flags, print_table, time_python

BASELINES = Path(__file__).with_name("baselines")
DICTIONARY = Path(__file__).parents[1] / "docs" / "us_issues.yaml"
TEXT_HEADER = ["Run", "Errors", "Time and memory", "Speed"]
# The name, directory and flags of each run. The last finds the outputs of the one before it.
TEXT_RUNS = (
    ("`--model=ngram --nochecks`", "ngram", ["--model=ngram", "--nochecks"]),
    ("The default, `--nochecks`", "fusion", ["--nochecks"]),
    ("The default with all its checks", "checks", []),
    ("The same command again", "checks", []),
)


def time_training(
    flags: list[str], directory: Path, checkout: Path | None = None
) -> tuple[TimedRun, float]:
    """Runs `train`, from `checkout` if it is given, and returns the run and its accuracy."""
    outputs = f"--workdir={directory}/run", f"--data_dir={directory}/data"
    run = time_python("-m", "polar_tf.train", *flags, *outputs, cwd=checkout)
    return run, json.loads((directory / "run" / "report" / "result.json").read_text())["accuracy"]


def time_script(script: Path, arguments: argparse.Namespace) -> tuple[TimedRun, float]:
    flags = *get_congress_flags(arguments.data), f"--k={arguments.k}"
    run = time_python(script, *flags, python=arguments.peer_python or sys.executable)
    return run, json.loads(run.output)["accuracy"]


def format_text_row(name: str, run: TimedRun, accuracy: float, reference: TimedRun) -> list:
    return [name, f"{1 - accuracy:.2%}", run, f"{reference.seconds / run.seconds:.1f}×"]


def compare_text(
    arguments: argparse.Namespace, directory: Path, script: Path | None = None
) -> Iterator[list]:
    yield TEXT_HEADER
    reference, accuracy = time_script(script or BASELINES / "text_sklearn.py", arguments)
    yield format_text_row("fastText" if script else "scikit-learn", reference, accuracy, reference)
    if arguments.baseline:
        yield format_text_row("--baseline", *time_script(arguments.baseline, arguments), reference)
    inputs = [*get_congress_flags(arguments.data), f"--posts_per_example={arguments.k}"]
    for name, subdirectory, flags in TEXT_RUNS:
        yield format_text_row(
            name, *time_training(inputs + flags, directory / subdirectory), reference
        )
    if not script:
        for name, command in list_study_commands(arguments.data).items():
            outputs = (f"--{flag}={directory}/{name}/{flag}" for flag in ("workdir", "data_dir"))
            run = time_python("-m", *command, *outputs)
            yield [name, "", run, f"{reference.seconds / run.seconds:.1f}×"]


def list_study_commands(data: Path) -> dict[str, list[str]]:
    riksdag, topics = data / "corpora" / "riksdag", ["polar_tf.topics", *get_congress_flags(data)]
    return {
        "28 pairs of the Riksdag": [
            "polar_tf.pairs",
            f"--posts={riksdag}/posts.parquet",
            f"--accounts={riksdag}/accounts.csv",
        ],
        "Ten topics from a dictionary": [*topics, f"--dictionary={DICTIONARY}"],
        "Ten topics found in the text": [*topics, "--topic_count=10"],
    }


def compare_fasttext(arguments: argparse.Namespace, directory: Path) -> Iterator[list]:
    return compare_text(arguments, directory, BASELINES / "text_fasttext.py")


def compare_forums(arguments: argparse.Namespace, directory: Path) -> Iterator[list]:
    yield TEXT_HEADER
    for corpus in sorted((arguments.data / "corpora").glob("forum-*")):
        flags = [f"--posts={corpus}/posts.parquet", f"--accounts={corpus}/accounts.csv"]
        flags += [f"--posts_per_example={arguments.k}", "--nochecks"]
        yield from compare_checkouts(
            f"`{corpus.name}`", flags, directory / corpus.name, arguments.checkout
        )


def compare_lstm_runs(arguments: argparse.Namespace, directory: Path) -> Iterator[list]:
    yield TEXT_HEADER
    flags = [*get_congress_flags(arguments.data), "--model=lstm", "--nochecks"]
    yield from compare_checkouts("`--model=lstm`", flags, directory, arguments.checkout)


def compare_checkouts(
    name: str, flags: list[str], directory: Path, checkout: Path | None
) -> Iterator[list]:
    """Runs `train` from `checkout`, then from this one."""
    reference, accuracy = time_training(flags, directory / "earlier", checkout)
    yield format_text_row(f"{name}, earlier release", reference, accuracy, reference)
    yield format_text_row(name, *time_training(flags, directory), reference)


def compare_lstm(arguments: argparse.Namespace, directory: Path) -> Iterator[list]:
    yield ["LSTM training", "Examples a second", "Our lead"]
    flags = *get_congress_flags(arguments.data), "--max_posts=400", f"--data_dir={directory}"
    yield from compare_throughput("lstm", arguments, *flags)


def compare_vgg(arguments: argparse.Namespace, directory: Path) -> Iterator[list]:
    yield ["VGG16 features", "Pictures a second", "Our lead"]
    yield from compare_throughput("vgg", arguments, arguments.data / "photos")


def compare_throughput(task: str, arguments: argparse.Namespace, *flags: object) -> Iterator[list]:
    """Alternates the scripts, which print JSON, because a machine's speed can drift."""
    rates = defaultdict(list)
    peers = [("torch", arguments.peer_python)] if arguments.peer_python else []
    for library, python in [("tensorflow", sys.executable), *peers] * 3:
        run = time_python(BASELINES / f"{task}_{library}.py", *flags, python=python)
        for name, rate in json.loads(run.output).items():
            rates[name].append(rate)
    for name, values in rates.items():
        ratio = median(rates["polar_tf"]) / median(values)
        yield [
            name,
            f"{median(values):,.1f} ({min(values):,.1f} to {max(values):,.1f})",
            f"{ratio:.1f}×",
        ]


def main() -> None:
    functions = (
        compare_text,
        compare_fasttext,
        compare_forums,
        compare_lstm,
        compare_lstm_runs,
        compare_vgg,
    )
    comparisons = {function.__name__.removeprefix("compare_"): function for function in functions}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("comparisons", nargs="+", choices=comparisons)
    parser.add_argument("--data", type=lambda path: Path(path).absolute(), required=True)
    parser.add_argument("--baseline", type=Path)
    parser.add_argument("--checkout", type=Path)
    parser.add_argument("--k", type=int, default=20)
    parser.add_argument("--peer_python", help="without it, PyTorch is left out")
    parser.add_argument("--keep", action="store_true", help="keeps the runs, under $TMPDIR")
    arguments = parser.parse_args()
    for name in arguments.comparisons:
        with tempfile.TemporaryDirectory(delete=not arguments.keep) as directory:
            print_table(comparisons[name](arguments, Path(directory)))
        print()


if __name__ == "__main__":
    main()
