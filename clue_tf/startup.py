"""Starting TensorFlow."""

import gc
import os
import sys

from clue_tf.errors import ClueError

_started_in: set[int] = set()  # process ids, which a forked child inherits


def start_tensorflow() -> None:
    """Import TensorFlow quietly, unless the user has set TF_CPP_MIN_LOG_LEVEL to see more."""
    _started_in.add(os.getpid())
    if len(_started_in) > 1:
        raise ClueError(
            "TensorFlow hangs in a process that was forked after it started. Use multiprocessing's "
            '"spawn" method, or fork before you load or train this model.'
        )
    os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # or it takes all of the card
    # A pool for tensors: malloc would hand each step's large ones back to the system.
    os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")
    if "tensorflow" in sys.modules or os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") != "3":
        return
    # Some messages are written to the descriptor before the log level is read.
    sys.stderr.flush()
    stderr, was_collecting = os.dup(2), gc.isenabled()
    gc.disable()  # the import makes a million objects that last, and searching them takes a second
    try:
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 2)
            import tensorflow as tf

            tf.config.list_physical_devices()
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
        if was_collecting:
            gc.enable()
    tf.get_logger().setLevel("ERROR")


def count_gpus() -> int:
    start_tensorflow()
    import tensorflow as tf

    return len(tf.config.get_visible_devices("GPU"))
