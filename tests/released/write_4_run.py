"""Write the fixture of `plan_format` 1: a run that was interrupted after its seventh step.

    python -m tests.released.write_4_run tests/released/4

Beside it goes what the same run gave when it was not interrupted. A run that the folder already
has is left as it is.
"""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import keras
import pandas as pd

import clue_tf
from tests.released.write import answers, write_json

SOURCE = "../1/toy.csv"
SETTINGS = {"vectors": "none", "width": 6, "batch_size": 8, "max_steps": 12, "eval_every": 4}


class Interrupt(keras.callbacks.Callback):
    def on_train_batch_end(self, batch, logs):
        if int(self.model.optimizer.iterations) == 7:
            os.kill(os.getpid(), signal.SIGINT)


def write(run):
    with suppress(KeyboardInterrupt):
        clue_tf.train(SOURCE, out=run, callbacks=[Interrupt()], **SETTINGS)
    with TemporaryDirectory() as folder:
        unbroken = clue_tf.train(SOURCE, out=folder, **SETTINGS)
        losses = pd.read_csv(unbroken / "history.csv")["holdout_loss"].tolist()
        write_json(f"{run}.json", answers(clue_tf.load(unbroken)) | {"holdout_losses": losses})


if __name__ == "__main__":
    os.chdir(sys.argv[1])  # so that the run records no path of this machine
    if not (run := Path("interrupted", "clue-cvae")).exists():
        write(run)
