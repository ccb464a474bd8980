"""Bounds on input, far above real use, so that no file can hang or exhaust the machine."""

MAX_RECORD_BYTES = 64 * 2**20  # a line, or one item of a JSON array; a page of 500 tweets is 5 MB
MAX_RECORD_LINES = 5_000  # of one row of a CSV file
MAX_TEXT_CHARACTERS = 100_000
MAX_IN_MEMORY_BYTES = 2**30  # of a file that is parsed whole, such as a workbook, uncompressed

# A compressed file may expand by this ratio, or to this size, whichever is more.
MAX_EXPANSION_RATIO = 500
MIN_EXPANSION_BYTES = 256 * 2**20

# Reading stops when the broken records exceed both.
MAX_BROKEN_COUNT = 100
MAX_BROKEN_SHARE = 0.01
