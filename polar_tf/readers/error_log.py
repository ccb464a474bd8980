"""Counts broken records, shows the first few, and stops reading when they are too many."""

from polar_tf.errors import InputError
from polar_tf.progress import logger
from polar_tf.readers import limits

_MAX_SHOWN = 10
_EARLY_STOP_COUNT = 20_000  # above it, reading stops as soon as most records are broken


class NoPostsError(InputError):
    """A file holds something other than posts."""


class ParseErrorLog:
    def __init__(self) -> None:
        self.broken_records: list[str] = []
        self.skipped_files: list[str] = []
        self.valid_count = 0

    def add_valid(self, count: int) -> None:
        self.valid_count += count
        if len(self.broken_records) > max(_EARLY_STOP_COUNT, self.valid_count):
            self._raise_too_many()

    def finalize(self) -> None:
        """Logs the errors, or raises if they are too many. Call it after the last record."""
        count = len(self.broken_records)
        total = count + self.valid_count
        if count > max(limits.MAX_BROKEN_COUNT, limits.MAX_BROKEN_SHARE * total):
            self._raise_too_many()
        if not self.valid_count:
            causes = [f"No record could be read. {x}." for x in self.broken_records[:1]]
            raise InputError([*causes, *self.skipped_files, "--posts holds no posts."][0])
        for label, messages in (("Skipped", self.skipped_files), ("Broken", self.broken_records)):
            for message in messages[:_MAX_SHOWN]:
                logger.info(f"{label}: {message}")
            if len(messages) > _MAX_SHOWN:
                logger.info(f"{label}: {len(messages) - _MAX_SHOWN:,} more.")

    def _raise_too_many(self) -> None:
        count = len(self.broken_records)
        raise InputError(
            f"{count:,} of {count + self.valid_count:,} records are broken, too many to trust the "
            "rest. Repair the files or export them again. The first are:\n  "
            + "\n  ".join(self.broken_records[:3])
        )
