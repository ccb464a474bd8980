"""Times commands, and prints tables of the results."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class TimedRun:
    seconds: float
    gibibytes: float
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gibibytes:.1f} GiB"


def time_python(
    *arguments: object, python: str = sys.executable, cwd: Path | None = None
) -> TimedRun:
    """Runs Python with these arguments. The memory is the peak of its largest process, on Linux."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            [python, *map(str, arguments)], cwd=cwd, stdout=output, stderr=errors
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if status:
            sys.exit(f"{arguments} failed:\n{errors.read()}")
        return TimedRun(seconds, usage.ru_maxrss / 2**20, output.read())


def print_table(rows: Iterable[Sequence[object]]) -> None:
    """Prints Markdown, a row at a time. The first is the header, and floats are percentages."""
    for index, row in enumerate(rows):
        cells = [f"{cell:.1%}" if isinstance(cell, float) else str(cell) for cell in row]
        print(f"| {' | '.join(cells)} |", flush=True)
        if index == 0:
            print("| --- " * len(row) + "|")


def get_congress_flags(data: Path) -> list[str]:
    return [f"--posts={data}/congress/posts", f"--accounts={data}/congress/accounts.csv"]
