"""Interrupts the main job, runs the same command again, and compares with an uninterrupted run.

    python benchmarks/interruptions.py kills      SIGKILL at 20 random moments
    python benchmarks/interruptions.py worker     kills one of two workers, then the other
    python benchmarks/interruptions.py disk       disks that are too small (Linux, as root)

The corpus is synthetic. The exit status is 1 if any result differs.
"""

import argparse
import contextlib
import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from harness import print_table, time_python

from polar_tf.corpus.synthetic import SyntheticCorpus

sys.path.append(str(Path(__file__).parents[1] / "trainers"))
import local_workers

CAPTURE_STDERR = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}


def build_command(root: Path, name: str, *flags: str) -> list[str]:
    inputs = [f"--posts={root}/posts.parquet", f"--accounts={root}/accounts.csv"]
    outputs = [f"--workdir={root}/{name}/run", f"--data_dir={root}/{name}/data"]
    return [sys.executable, "-m", "polar_tf.train", *inputs, *outputs, "--folds=2", *flags]


def matches_reference(root: Path, name: str) -> bool:
    actual, expected = (
        json.loads((root / run / "run" / "report" / "result.json").read_text())
        for run in (name, "reference")
    )
    return actual == expected


def get_last_line(text: str) -> str:
    return (text.strip().splitlines() or ["(starting)"])[-1][:110]


def run_kills(root: Path) -> Iterator[list]:
    yield ["Killed after", "Last message", "Same result"]
    seconds = time_python(*build_command(root, "reference")[1:]).seconds
    rng = random.Random(0)
    for kill in range(20):
        delay = seconds * (kill + rng.random()) / 20
        while True:
            name = f"killed{kill}-{delay}"
            process = subprocess.Popen(build_command(root, name), **CAPTURE_STDERR)
            time.sleep(delay)
            process.kill()
            _, stderr = process.communicate()
            if process.returncode:
                break
            delay *= 0.95  # it had already finished
        time_python(*build_command(root, name)[1:])
        yield [f"{delay:.1f} s", get_last_line(stderr), matches_reference(root, name)]


def run_worker(root: Path) -> Iterator[list]:
    yield ["Killed", "The other's exit", "Its message", "Same result"]

    def start_workers(name: str) -> list[subprocess.Popen]:
        flags = "--model=lstm", "--hidden_units=16", "--epochs=12", "--nochecks"
        return local_workers.start_workers(
            2, build_command(root, name, *flags, "--strategy=multi_worker"), **CAPTURE_STDERR
        )

    def run_workers(name: str) -> None:
        for process in start_workers(name):
            _, stderr = process.communicate(timeout=600)
            assert process.returncode == 0, stderr

    run_workers("reference")
    for index, name in enumerate(("chief", "second")):
        workers = start_workers(name)
        while workers[0].poll() is None and not list((root / name).glob("run/checkpoints/*/f*")):
            time.sleep(0.02)
        workers.pop(index).kill()
        killed = time.perf_counter()
        try:
            _, stderr = workers[0].communicate(timeout=300)
        finally:
            workers[0].kill()
        outcome = f"status {workers[0].returncode} after {time.perf_counter() - killed:.0f} s"
        run_workers(name)
        yield [name, outcome, get_last_line(stderr), matches_reference(root, name)]


def run_disk(root: Path) -> Iterator[list]:
    yield ["Space", "Exit status", "Message", "Same result"]
    time_python(*build_command(root, "reference")[1:])
    required_bytes = sum(path.stat().st_size for path in (root / "reference").rglob("*"))
    for share in (0.01, 0.3, 0.6, 0.8, 0.97):
        name = f"disk{share}"
        with mount_small_disk(root / name, int(share * required_bytes)):
            process = subprocess.run(build_command(root, name), **CAPTURE_STDERR)
            subprocess.run(["mount", "-o", "remount,size=1g", root / name], check=True)
            time_python(*build_command(root, name)[1:])
            yield [
                share,
                process.returncode,
                get_last_line(process.stderr),
                matches_reference(root, name),
            ]


@contextlib.contextmanager
def mount_small_disk(directory: Path, size: int) -> Iterator[None]:
    directory.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", directory], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", directory], check=True)


def main() -> None:
    trials = {
        trial.__name__.removeprefix("run_"): trial for trial in (run_kills, run_worker, run_disk)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=trials)
    trial = trials[parser.parse_args().trial]
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        SyntheticCorpus(accounts=60, posts_per_account=100).write(Path(directory))
        print_table(rows.append(row) or row for row in trial(Path(directory)))
    sys.exit(not all(row[-1] for row in rows))


if __name__ == "__main__":
    main()
