"""The entry point of every command: flag parsing, error messages and exit statuses."""

import gc
import os
import sys
import threading
from collections.abc import Callable
from typing import NoReturn

from tqdm import tqdm

from polar_tf.cli import flags
from polar_tf.cli.commands import get_all_option_names
from polar_tf.config.options import Options
from polar_tf.errors import InputError, RunError

_EXIT_FAILURE = 1
_EXIT_INPUT_ERROR = 2
_EXIT_INTERRUPTED = 130
_GC_THRESHOLD = 50_000


def run_command[OptionsT: Options](
    options_class: type[OptionsT], main: Callable[[OptionsT], None], summary: str | None
) -> None:
    """Parses the flags and calls `main` with the options.

    `main` does its own imports, so that help and flag errors need no numerical library.
    """
    arguments = sys.argv[1:]
    if {"-h", "--help", "--helpfull"} & set(arguments):
        print(flags.format_usage(options_class, summary or ""))
        return
    # Imports and tokens create millions of long-lived objects, which are slow to scan for cycles.
    gc.set_threshold(_GC_THRESHOLD)
    # tqdm's default lock is a named semaphore, which `os._exit` would leak with a warning.
    tqdm.set_lock(threading.RLock())
    try:
        options = flags.parse_flags(options_class, arguments, get_all_option_names())
        main(options)
        gc.freeze()  # skips the garbage collection at exit
    except InputError as error:
        _exit_with_message(_EXIT_INPUT_ERROR, f"Error: {error}")
    except RunError as error:
        _exit_with_message(_EXIT_FAILURE, f"Error: {error}")
    except OSError as error:
        _exit_with_message(
            _EXIT_FAILURE, f"Error: {error}. Fix that and run the same command to continue."
        )
    except KeyboardInterrupt:
        _exit_with_message(_EXIT_INTERRUPTED, "Interrupted. Run the same command to continue.")


def _exit_with_message(status: int, message: str) -> NoReturn:
    print(message, file=sys.stderr, flush=True)
    sys.stdout.flush()
    # `sys.exit` would wait for busy threads, and for peers that may be dead.
    os._exit(status)
