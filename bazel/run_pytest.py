"""The main of every test target. Run directly, a test file would define its tests and pass."""

import os
import sys

import pytest

if __name__ == "__main__":
    temporary, report = os.environ["TEST_TMPDIR"], os.environ["XML_OUTPUT_FILE"]
    options = ["-p", "no:cacheprovider", f"--basetemp={temporary}/pytest", f"--junitxml={report}"]
    sys.exit(pytest.main([*options, *sys.argv[1:]]))
