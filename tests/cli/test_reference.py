from pathlib import Path

from polar_tf.cli.reference import format_reference


def test_options_page_matches_declarations():
    page = Path(__file__).parents[2] / "docs" / "options.md"
    assert page.read_text(encoding="utf-8") == format_reference()
