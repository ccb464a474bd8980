"""Log messages and progress bars, both on standard error.

`logging.getLogger("polar_tf").setLevel(logging.WARNING)` silences both.
"""

import contextlib
import logging
import sys
import threading
from collections.abc import Iterable, Iterator

from tqdm import tqdm

# In a log file every refresh is a new line, so there a bar updates rarely.
_LOG_FILE_INTERVAL_SECONDS = 20
_SLOW_STEP_SECONDS = 2


class _TqdmHandler(logging.Handler):
    """Writes records above any active progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(self.format(record), file=sys.stderr)


logger = logging.getLogger("polar_tf")
logger.addHandler(_TqdmHandler())
# TFDS installs a root handler, which would print every record a second time.
logger.propagate = False
if logger.level == logging.NOTSET:
    logger.setLevel(logging.INFO)


@contextlib.contextmanager
def log_if_slow(label: str) -> Iterator[None]:
    """Logs `label` once a step with nothing to count proves slow, and periodically after that."""
    is_finished = threading.Event()

    def log_until_finished() -> None:
        elapsed = timeout = _SLOW_STEP_SECONDS
        while not is_finished.wait(timeout):
            logger.info(f"{label} ({elapsed} s so far).")
            timeout = _LOG_FILE_INTERVAL_SECONDS
            elapsed += timeout

    threading.Thread(target=log_until_finished, daemon=True).start()
    try:
        yield
    finally:
        is_finished.set()


def track_progress(
    items: Iterable | None, label: str, *, unit: str, total: int | None = None
) -> tqdm:
    """Wraps `items` in a progress bar that appears only if the step is slow."""
    interval = 0.5 if sys.stderr.isatty() else _LOG_FILE_INTERVAL_SECONDS
    return tqdm(
        items,
        desc=label,
        unit=f" {unit}",
        total=total,
        delay=interval,
        mininterval=interval,
        maxinterval=interval,
        leave=False,
        disable=not logger.isEnabledFor(logging.INFO),
    )
