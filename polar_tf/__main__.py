"""Lists the commands."""

import sys

from polar_tf.cli.commands import format_command_list

if __name__ == "__main__":
    if sys.argv[1:] and sys.argv[1] not in ("-h", "--help"):
        print(
            f"Error: python -m polar_tf takes no arguments, but has {sys.argv[1]!r}. Join the "
            f"command with a dot.\n\n{format_command_list()}",
            file=sys.stderr,
        )
        sys.exit(2)
    print(format_command_list())
