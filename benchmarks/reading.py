"""Speed and memory of reading: python benchmarks/reading.py [--scale=1] [--checkout=DIRECTORY]

At scale 1 the largest export is 5 GB, and the temporary directory needs about 15 GB.
Each case runs in its own process. Times exclude Python's start and the imports.
"""

import argparse
import functools
import logging
import multiprocessing
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
from baselines.json_exports import EXPORTS, read_with_json_loop, write_export

from polar_tf.config.inputs import InputOptions
from polar_tf.corpus.load import load_corpus
from polar_tf.corpus.writer import write_table
from polar_tf.errors import InputError
from polar_tf.studies.ingest import ingest, write_follower_sample

BATCH_SIZE = 100_000
WORDS = "the of vote today café &amp; #news @someone “yes”, https://t.co/a1B2c3D4e5 health tax"


def generate_posts(count: int) -> Iterator[pl.DataFrame]:
    """Yields synthetic posts of about 180 bytes by 2,000 accounts, with quotes and line breaks."""
    rng = np.random.default_rng(0)
    words = [*WORDS.split(), *(f"word{n}" for n in range(40)), '"so"', "end\n"]
    texts = pl.Series([" ".join(rng.choice(words, 25)) for _ in range(5_000)])
    for start in range(0, count, BATCH_SIZE):
        number = np.arange(start, min(start + BATCH_SIZE, count))
        account = rng.integers(2_000, size=len(number))
        yield pl.DataFrame(
            {
                "post_id": pl.Series(1_300_000_000_000_000_001 + 7 * number).cast(pl.String),
                "account_id": pl.Series(900_000_000_000_000_001 + account).cast(pl.String),
                "created_at": pl.Series(1_600_000_000_000 + 1000 * number).cast(pl.Datetime("ms")),
                "text": texts.sample(len(number), with_replacement=True, seed=start),
                "group": np.where(account % 2, "A", "B"),
            }
        ).with_columns(text=pl.format("{} {}", "text", "post_id"))


def run_ingest(path: Path) -> int:
    return ingest(InputOptions(posts=(path,)), path.with_name("out.parquet"))["read"]


def run_load_corpus(path: Path) -> int:
    return load_corpus(InputOptions(posts=(path,))).ledger.read


def run_follower_sample(directory: Path) -> int:
    options = InputOptions(followers=(f"A={directory}/a.txt", f"B={directory}/b.txt"))
    counts = write_follower_sample(options, directory / "sample.csv")
    return sum(counts["followers"]["listed"].values())


def measure_case(run: Callable[[Path], int], path: Path) -> str:
    logging.getLogger("polar_tf").setLevel(logging.WARNING)
    wall, cpu = time.perf_counter(), time.process_time()
    try:
        count = run(path)
    except InputError:
        return "refused | | | |"
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    # Linux only. getrusage would report the parent's peak if that is higher.
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 2**20
    return f"{count:,} | {wall:.2f} | {cpu:.2f} | {count / wall:,.0f} | {peak:.2f}"


def report_case(case: str, run: Callable[[Path], int], path: Path, checkout: str | None) -> None:
    """Prints a row for this code, and one for the code in the directory `checkout`."""
    for directory in [None, checkout] if checkout else [None]:
        original_path = sys.path.copy()
        sys.path[:0] = [directory] if directory else []  # a spawned process inherits it
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            cells = process.submit(measure_case, run, path).result()
        sys.path[:] = original_path
        print(f"| {case}{' (other checkout)' if directory else ''} | {cells} |", flush=True)


def benchmark_tables(scale: float, directory: Path, checkout: str | None) -> None:
    for suffix in ("parquet", "csv", "jsonl"):
        path = directory / f"posts.{suffix}"
        write_table(generate_posts(int(2_000_000 * scale)), path)
        report_case(f"Table in {suffix}, to a corpus", run_load_corpus, path, checkout)
        report_case(f"Table in {suffix}, ingest", run_ingest, path, checkout)
        path.unlink()


def benchmark_exports(scale: float, directory: Path, checkout: str | None) -> None:
    for name, export in EXPORTS.items():
        path = directory / "export.json"
        write_export(export, generate_posts(int(400_000 * scale)), path)
        loop = functools.partial(read_with_json_loop, name)
        report_case(f"{name}, `json.loads` loop", loop, path, None)
        report_case(f"{name}, ingest", run_ingest, path, checkout if export.is_in_0_1 else None)
        path.unlink()


def benchmark_small_files(scale: float, directory: Path, checkout: str | None) -> None:
    (path := directory / "small").mkdir()
    for index, post in enumerate(next(generate_posts(5_000)).iter_slices(1)):
        post.write_csv(path / f"{index}.csv")
    report_case("5,000 one-post CSV files, ingest", run_ingest, path, checkout)


def benchmark_large_file(scale: float, directory: Path, checkout: str | None) -> None:
    # A table is the hard case for memory: it has the most posts for its size.
    path = directory / "export.csv"
    write_table(generate_posts(int(19_400_000 * scale)), path)
    report_case(f"CSV of {path.stat().st_size / 1e9:.1f} GB, ingest", run_ingest, path, checkout)
    path.unlink()


def benchmark_followers(scale: float, directory: Path, checkout: str | None) -> None:
    ids = pl.DataFrame({"id": np.random.default_rng(0).integers(2**62, size=int(13e6 * scale))})
    ids.head(int(8e6 * scale)).write_csv(directory / "a.txt", include_header=False)
    ids.tail(int(6e6 * scale)).write_csv(directory / "b.txt", include_header=False)
    report_case("Two follower lists, sample", run_follower_sample, directory, checkout)


SECTIONS = {
    "tables": benchmark_tables,
    "exports": benchmark_exports,
    "small_files": benchmark_small_files,
    "large_file": benchmark_large_file,
    "followers": benchmark_followers,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the record counts")
    parser.add_argument("--checkout", help="another checkout of polar_tf to measure as well")
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    arguments = parser.parse_args()
    print("| Case | Records | Seconds | CPU seconds | Records a second | Peak GiB |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as temporary:
        for section in arguments.sections:
            SECTIONS[section](arguments.scale, Path(temporary), arguments.checkout)
