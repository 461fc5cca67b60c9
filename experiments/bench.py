"""Time a training step of CluE-CVAE against the literal model and against its matrix products.

    python -m experiments.bench [--rounds N] [--shape NAME]... [--also KEY=VALUE]...

The contestants take turns within one process, and each ratio is the median over the rounds, since
only ratios from the same minute mean much on a shared machine.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import clue_tf
from clue_tf.startup import start_tensorflow
from experiments.report import hardware, markdown_table
from experiments.synthetic import SHAPES, Shape, write_corpus

start_tensorflow()

import keras  # noqa: E402
import tensorflow as tf  # noqa: E402

from clue_tf.engine import streams  # noqa: E402
from clue_tf.training.data import Data  # noqa: E402
from experiments.literal import LiteralClue, literal_inputs  # noqa: E402
from experiments.matrix_products import matrix_products  # noqa: E402

BATCH_SIZE = 64
SECONDS_A_TURN = 2.0

# Runs the given number of steps and returns the seconds that one took.
Timer = Callable[[int], float]


def prepared(shape: Shape) -> Data:
    # Enough rows that the words added to complete the vocabulary hardly bend Zipf's law.
    rows = 20 * shape.words // shape.mean_length
    with TemporaryDirectory() as folder:
        return clue_tf.prepare(
            write_corpus(Path(folder, "corpus.csv"), shape, rows),
            recipe="paper",
            vectors="none",
            min_count=1,
            batch_size=BATCH_SIZE,
            max_length=shape.max_length,
            max_holdout_rows=BATCH_SIZE,
        )


def fit_timer(network: keras.Model, stream: tf.data.Dataset) -> Timer:
    """Time `fit`, input pipeline included, from the end of a first step that starts it up."""

    def run(steps: int) -> float:
        ends: list[float] = []
        clock = keras.callbacks.LambdaCallback(
            on_train_batch_end=lambda batch, logs: ends.append(time.perf_counter())
        )
        network.fit(stream, steps_per_epoch=steps + 1, callbacks=[clock], shuffle=False, verbose=0)
        return (ends[-1] - ends[0]) / steps

    return run


def product_timer(data: Data, **settings: object) -> Timer:
    network = clue_tf.build_model("clue-cvae", data, **settings)
    timer = fit_timer(network, streams.steps(data.batches(data.corpus.train), seed=0))
    timer(40 if network.jit_compile else 8)  # until each shape has been traced or compiled
    return timer


def literal_timer(data: Data, *, xla: bool) -> Timer:
    spec = clue_tf.build_model("clue-cvae", data).spec
    network = LiteralClue(spec, use_cudnn=not xla)
    network.compile(
        keras.optimizers.Adam(
            data.plan.config.learning_rate, global_clipnorm=data.plan.config.clip_norm
        ),
        "sparse_categorical_crossentropy",
        metrics=["accuracy"],
        jit_compile=xla,
    )
    # Its time does not depend on the batch, so it is given one that is ready made.
    inputs, labels = data.batches(data.corpus.train).shuffled(0, 0)
    batch = literal_inputs(inputs, spec.vocabulary_size, data.corpus.max_length), labels
    timer = fit_timer(network, tf.data.Dataset.from_tensors(batch).repeat())
    timer(1)
    return timer


def limit_timer(data: Data) -> Timer:
    step = matrix_products(data)
    step()

    def run(steps: int) -> float:
        start = time.perf_counter()
        for _ in range(steps):
            products = step()
        products[-1].numpy()  # a GPU works asynchronously
        return (time.perf_counter() - start) / steps

    return run


def take_turns(timers: dict[str, Timer], rounds: int) -> dict[str, np.ndarray]:
    steps = {name: max(1, round(SECONDS_A_TURN / timer(1))) for name, timer in timers.items()}
    times = np.array(
        [[timer(steps[name]) for name, timer in timers.items()] for _ in range(rounds)]
    )
    return dict(zip(timers, times.T, strict=True))


def compare(name: str, rounds: int, also: list[str]) -> dict[str, str]:
    data = prepared(SHAPES[name])
    timers = {"Product": product_timer(data)}
    for setting in also:
        timers[f"Product, {setting}"] = product_timer(data, **dict([setting.split("=", 1)]))
    if tf.config.get_visible_devices("GPU"):
        timers["Product, bfloat16"] = product_timer(data, precision="mixed_bfloat16")
        timers["Product, cuDNN without XLA"] = product_timer(data, xla=False)
    timers |= {
        "Literal, graph": literal_timer(data, xla=False),
        "Literal, XLA": literal_timer(data, xla=True),
        "Limit": limit_timer(data),
    }
    times = take_turns(timers, rounds)
    literal = min(times["Literal, graph"], times["Literal, XLA"], key=np.median)
    return (
        {"Shape": name}
        | {name: f"{1000 * np.median(seconds):,.0f} ms" for name, seconds in times.items()}
        | {
            "Speed-up": ratio(literal, times["Product"]),
            "Product / limit": ratio(times["Product"], times["Limit"]),
        }
    )


def vocabulary_growth(rounds: int) -> str:
    shape = SHAPES["AG News titles"]
    timers = {str(n): product_timer(prepared(replace(shape, words=n))) for n in (13_000, 130_000)}
    small, large = take_turns(timers, rounds).values()
    return f"Step time with 130,000 words / with 13,000, on AG News titles: {ratio(large, small)}"


def ratio(above: np.ndarray, below: np.ndarray) -> str:
    low, median, high = np.quantile(above / below, [0.25, 0.5, 0.75])
    return f"{median:.2f} ({low:.2f} to {high:.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--shape", choices=SHAPES, action="append")
    parser.add_argument(
        "--also", action="append", default=[], help="time the product with this setting too"
    )
    arguments = parser.parse_args()
    device = "GPU" if tf.config.get_visible_devices("GPU") else "CPU"
    print(f"{device}; {hardware()}; {arguments.rounds} rounds, quartiles in brackets\n")
    shapes = arguments.shape or SHAPES
    print(markdown_table([compare(name, arguments.rounds, arguments.also) for name in shapes]))
    if not arguments.shape:
        print(f"\n{vocabulary_growth(3 * arguments.rounds)}")


if __name__ == "__main__":
    main()
