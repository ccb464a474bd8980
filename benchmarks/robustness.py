"""Checks that the default run is right on messy data, and that it leaves sound data alone.

    python benchmarks/robustness.py cases --data DIR [--only mojibake clones] [--seeds 1]
    python benchmarks/robustness.py repairs --data DIR [--corpora catalonia]
    python benchmarks/robustness.py duplicates --data DIR

DIR holds congress/, photos/ and corpora/, as docs/robustness.md describes. Each command prints a
Markdown table. Every study is appended to results.jsonl in --output, and is not repeated: delete
that directory after a change to the code.
"""

import argparse
import json
import re
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from harness import print_table
from robustness_cases import CASES, MAX_DIFFERENCE, Case
from robustness_data import (
    Source,
    build_synthetic_duplicates,
    find_largest_groups,
    get_corpus_paths,
    read_accounts,
)

import polar_tf
from polar_tf.config.data import DataOptions
from polar_tf.corpus.duplicates import merge_duplicate_accounts
from polar_tf.corpus.load import load_corpus
from polar_tf.studies.cluster import cluster

type Record = dict[str, Any]

REPAIR_FLAGS = ("repair_text", "harmonize", "merge_duplicates", "deduplicate_images")
MAX_ACCURACY_LOSS = 0.003


class RecordLog:
    """The records of finished runs, in a JSON Lines file."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        self._path = path
        self._records = {x["key"]: x for x in map(json.loads, path.read_text().splitlines())}

    def ensure_record(self, key: str, run: Callable[[], Record]) -> Record:
        """Returns the record of `key`, from `run` unless the file has it."""
        if key not in self._records:
            start = time.process_time()
            self._records[key] = {"key": key, **run()}
            self._records[key]["cpu_seconds"] = round(time.process_time() - start, 1)
            with self._path.open("a") as file:
                print(json.dumps(self._records[key]), file=file)
        return self._records[key]


def get_directory_options(output_directory: Path, run_name: str) -> dict[str, Path]:
    return {"workdir": output_directory / "runs" / run_name, "data_dir": output_directory / "data"}


def run_case(case: Case, source: Source) -> Record:
    """Runs one seed. The record's `is_right` is None if the case does not apply to the corpus."""
    if (inputs := case.build(source)) is None:
        return {"is_right": None}
    # Cases share a work directory, so one that is repaired exactly reuses the checkpoints.
    run_name = f"{source.corpus}-{case.study}-{source.seed}"
    inputs |= get_directory_options(source.output_directory, run_name)
    study = {"measure": partial(polar_tf.measure, checks=case.checks), "cluster": cluster}
    try:
        result = study[case.study](**inputs, seed=source.seed)
    except polar_tf.InputError as error:
        is_right = bool(case.refusal and re.search(case.refusal, str(error)))
        return {"is_right": is_right, "error": str(error)}
    return {
        "is_right": not case.refusal and case.verify(result),
        "value": case.get_value(result),
        "repairs": dict(result.repairs),
        "warnings": getattr(result, "warnings", ()),
    }


def compute_mean(records: list[Record]) -> float | None:
    values = [record.get("value") for record in records if record["is_right"] is not None]
    return fmean(values) if values and None not in values else None


def tabulate_cases(arguments: argparse.Namespace, log: RecordLog) -> Iterator[list]:
    def run_seeds(name: str, corpus: str) -> list[Record]:
        sources = (
            Source(arguments.data, arguments.output, corpus, x) for x in range(arguments.seeds)
        )
        return [
            log.ensure_record(f"{corpus}/{name}/{x.seed}", partial(run_case, CASES[name], x))
            for x in sources
        ]

    def list_cells(name: str, corpus: str) -> list:
        case, records = CASES[name], run_seeds(name, corpus)
        verdicts = [record["is_right"] for record in records if record["is_right"] is not None]
        if not verdicts:
            return ["", "Does not apply"]
        mean = compute_mean(records)
        cell = "" if mean is None else f"{mean:.1%}"
        verdict = "Yes" if all(verdicts) else f"**No**: {sum(verdicts)} of {len(verdicts)} seeds"
        if case.reference and mean is not None:
            references = zip(run_seeds(case.reference, corpus), records, strict=True)
            reference = compute_mean([x for x, y in references if y["is_right"] is not None])
            cell += f" ({reference:.1%})"
            if abs(mean - reference) > MAX_DIFFERENCE:
                verdict = "**No**"
        return [cell, verdict if case.expected else ""]

    corpora = arguments.corpora or ["congress", "riksdag"]
    headers = [header for corpus in corpora for header in (f"`{corpus}`", "Holds")]
    yield ["Case", "Right result", *headers]
    for name in arguments.only:
        cells = [cell for corpus in corpora for cell in list_cells(name, corpus)]
        yield [CASES[name].description, CASES[name].expected, *cells]


def tabulate_repairs(arguments: argparse.Namespace, log: RecordLog) -> Iterator[list]:
    def measure_corpus(corpus: str, has_repairs: bool) -> Record:
        result = polar_tf.measure(
            *get_corpus_paths(arguments.data, corpus),
            groups=find_largest_groups(read_accounts(arguments.data, corpus)),
            checks=False,
            **dict.fromkeys(REPAIR_FLAGS, has_repairs),
            **get_directory_options(arguments.output, corpus),
        )
        return {"value": result.accuracy, "repairs": dict(result.repairs)}

    yield ["Corpus", "Repairs off", "Repairs on", "Loss of at most 0.3 points", "Repairs counted"]
    for corpus in list_corpora(arguments):
        off, on = (
            log.ensure_record(f"{corpus}/repairs/{x}", partial(measure_corpus, corpus, x))
            for x in (False, True)
        )
        verdict = "Yes" if off["value"] - on["value"] <= MAX_ACCURACY_LOSS else "**No**"
        counts = ", ".join(f"`{code}` {count:,}" for code, count in on["repairs"].items())
        yield [f"`{corpus}`", off["value"], on["value"], verdict, counts or "None"]


def tabulate_duplicates(arguments: argparse.Namespace, log: RecordLog) -> Iterator[list]:
    """Times the search for duplicate accounts. One synthetic account in ten is a near-copy."""

    def time_search(posts: Any, accounts: Any) -> list:
        options = DataOptions(posts=posts, accounts=accounts)
        corpus = load_corpus(options, pair_only=False)
        start = time.process_time()
        count = merge_duplicate_accounts(corpus, options).repairs.get("duplicate_accounts", 0)
        seconds = time.process_time() - start
        return [f"{x:,}" for x in (corpus.accounts.height, corpus.posts.height, count)] + [
            f"{seconds:.1f}"
        ]

    yield ["Corpus", "Accounts", "Posts", "Merged", "CPU seconds"]
    for corpus in list_corpora(arguments):
        yield [f"`{corpus}`", *time_search(*get_corpus_paths(arguments.data, corpus))]
    for account_count in (5_000, 50_000):
        yield ["Synthetic", *time_search(**build_synthetic_duplicates(account_count))]


def list_corpora(arguments: argparse.Namespace) -> list[str]:
    names = sorted(path.name for path in (arguments.data / "corpora").iterdir())
    return arguments.corpora or [*names, "congress"]


def main() -> None:
    commands = {
        "cases": tabulate_cases,
        "repairs": tabulate_repairs,
        "duplicates": tabulate_duplicates,
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=commands)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--output", type=Path, default=Path("runs/robustness"))
    parser.add_argument("--corpora", nargs="+", help="congress, or directories of DIR/corpora")
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES), metavar="CASE")
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    log = RecordLog(arguments.output / "results.jsonl")
    print_table(commands[arguments.command](arguments, log))


if __name__ == "__main__":
    main()
