"""Prints docs/options.md, which is generated from the option declarations."""

from polar_tf.cli.commands import COMMANDS, RESULT_COMMANDS
from polar_tf.cli.flags import format_flag_name

_INTRODUCTION = """# Options

<!-- Made by: python -m polar_tf.cli.reference > docs/options.md -->

Each flag is also a keyword of the Python functions: `--posts_per_example=5` is
`posts_per_example=5`, and `--nochecks` is `checks=False`.

`--flagfile=FILE` reads flags from a file, one on each line. Its paths are relative to the working
directory, a comment needs a line of its own, and the last value of a flag wins unless the flag may
repeat; `--posts` and other files named on the command line replace the flagfile's. A flagfile
may hold the flags of other commands, so that one file serves a whole study.

A mistake in the flags or files ends with exit status 2; a full disk or a lost worker, with 1.
"""


def format_reference() -> str:
    """Returns the Markdown page, with one table for each set of commands that share flags."""
    commands_by_row: dict[str, list[str]] = {}
    for command, options_class in (COMMANDS | RESULT_COMMANDS).items():
        for spec in options_class.get_specs():
            help_text = spec.format_help().replace("|", "&#124;")
            row = f"| `{format_flag_name(spec)}` | {help_text} |\n"
            commands_by_row.setdefault(row, []).append(f"`{command}`")
    tables: dict[str, str] = {}
    for row, commands in sorted(commands_by_row.items(), key=lambda item: -len(item[1])):
        reads_posts = commands == [f"`{command}`" for command in COMMANDS]
        title = "Every command that reads posts" if reads_posts else ", ".join(commands)
        tables[title] = tables.get(title, "| Flag | Meaning |\n| --- | --- |\n") + row
    return _INTRODUCTION + "".join(f"\n## {title}\n\n{table}" for title, table in tables.items())


if __name__ == "__main__":
    print(format_reference(), end="")
