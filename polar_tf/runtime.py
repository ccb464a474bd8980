"""TensorFlow start-up. Call `import_tensorflow` before importing a module that needs it."""

import contextlib
import os
import sys
from collections.abc import Iterator

from polar_tf.progress import logger


def import_tensorflow() -> None:
    """Configures and imports TensorFlow, suppressing its start-up log messages."""
    # XLA defaults to 256-bit vectors, which makes the LSTM a tenth slower on AVX-512 CPUs.
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_prefer_vector_width=512")
    # malloc unmaps large buffers when they are freed, so every LSTM step would fault them in again.
    os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")
    # By default a process reserves all the memory of every visible GPU.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    if "tensorflow" in sys.modules:
        return
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    logger.info("Starting TensorFlow.")
    with suppress_stderr():
        import tensorflow  # noqa: F401


@contextlib.contextmanager
def suppress_stderr() -> Iterator[None]:
    """Redirects file descriptor 2 to the null device, for C++ logs that ignore the log level."""
    saved_descriptor = os.dup(2)
    null_descriptor = os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(null_descriptor, 2)
        yield
    finally:
        os.dup2(saved_descriptor, 2)
        os.close(saved_descriptor)
        os.close(null_descriptor)
