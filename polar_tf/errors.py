"""Exceptions that a command prints as a message instead of a traceback."""


class InputError(ValueError):
    """Invalid input files or options. The message names the value and the remedy."""


class RunError(RuntimeError):
    """A failure of the machine or of another worker. Rerunning the command resumes the run."""
