"""The main job on a synthetic corpus with a known best accuracy, and the tutorial's corpus."""

import dataclasses
import shlex
from pathlib import Path

from polar_tf import files
from polar_tf.corpus.synthetic import SyntheticCorpus
from polar_tf.corpus.synthetic_parties import SyntheticParties
from polar_tf.errors import InputError
from polar_tf.progress import logger
from polar_tf.studies.measure import plan_measurement
from polar_tf.studies.runner import run_and_print
from polar_tf.study_options.demo import DemoOptions
from polar_tf.study_options.measure import MeasureOptions


def run_demo(options: DemoOptions) -> None:
    if options.tutorial:
        _write_tutorial(options)
    else:
        _measure_synthetic_corpus(MeasureOptions.select_from(options))


def _write_tutorial(options: DemoOptions) -> None:
    if options.posts or options.accounts:
        raise InputError("--tutorial writes its own corpus. Remove --posts and --accounts.")
    workdir = Path(options.workdir or "runs/tutorial")
    directory = workdir / "synthetic_parties"
    SyntheticParties(seed=options.seed).write(directory)
    paths = {
        "posts": directory / "posts.parquet",
        "accounts": directory / "accounts.csv",
        "data_dir": options.data_dir or workdir / "data",
    }
    flagfile = workdir / "tutorial.cfg"
    files.write_text(flagfile, "".join(f"--{flag}={path}\n" for flag, path in paths.items()))
    print(f"Wrote a synthetic corpus to {directory}. Continue with docs/tutorial.md:\n")
    print(f"  python -m polar_tf.pairs {shlex.quote(f'--flagfile={flagfile}')}")


def _measure_synthetic_corpus(options: MeasureOptions) -> None:
    workdir = Path(options.workdir or "runs/demo")
    directory = workdir / "synthetic_corpus"
    posts, accounts = directory / "posts.parquet", directory / "accounts.csv"
    requested = {Path(path).absolute() for path in (*options.posts, options.accounts) if path}
    if requested - {posts.absolute(), accounts.absolute()}:
        raise InputError(f"The demo reads only {directory}. For other files, run polar_tf.train.")
    corpus = SyntheticCorpus(seed=options.seed)
    logger.info(f"Writing a synthetic corpus to {directory}.")
    corpus.write(directory)
    options = dataclasses.replace(options, posts=(posts,), accounts=accounts, workdir=str(workdir))
    if result := run_and_print(plan_measurement, options):
        best = corpus.compute_bayes_accuracy(result.posts_per_example)
        print(
            f"Best possible on this synthetic corpus: {best:.1%}. Measured: {result.accuracy:.1%}."
        )
