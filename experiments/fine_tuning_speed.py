"""Time a step that fine-tunes every layer of MiniLM, beside PyTorch's on the same texts.

    python -m experiments.fine_tuning_speed PYTHON [SOURCE]

PYTHON is an interpreter that has torch and transformers. Its model has only the mean and a linear
layer on top, and gets batches of texts of like length. Ours has CluE's head and autoencoder too.
"""

import argparse
import json
import subprocess

import numpy as np

import clue_tf
from clue_tf.plan.thresholds import ENGLISH_ENCODER
from experiments.bench import product_timer, ratio
from experiments.report import hardware, markdown_table

ROUNDS, STEPS, BATCH_SIZE = 5, 12, 32
PEER = """
import json, sys, time, torch, transformers
name, size, texts, targets = json.loads(input())
model = transformers.AutoModel.from_pretrained(name, add_pooling_layer=False).train()
model.embeddings.requires_grad_(False)
head = torch.nn.Linear(model.config.hidden_size, max(targets) + 1)
weights = [each for each in (*model.parameters(), *head.parameters()) if each.requires_grad]
adam = torch.optim.AdamW(weights, 1e-4, fused=True)
tokenizer = transformers.AutoTokenizer.from_pretrained(name)
lengths = [len(ids) for ids in tokenizer(texts)["input_ids"]]
order = sorted(range(len(texts)), key=lengths.__getitem__)
groups = [order[start : start + size] for start in range(0, len(order) - size + 1, size)]
for line in sys.stdin:
    # Evenly spread over the lengths, so that a turn has as many pieces as any other.
    steps = int(line)
    chosen = [groups[int((n + 0.5) * len(groups) / steps)] for n in range(steps)]
    batches = [tokenizer([texts[n] for n in x], padding=True, return_tensors="pt") for x in chosen]
    start = time.perf_counter()
    for rows, batch in zip(chosen, batches):
        summed = (model(**batch).last_hidden_state * batch["attention_mask"][..., None]).sum(1)
        scores = head(torch.nn.functional.normalize(summed))
        wanted = torch.tensor([targets[n] for n in rows])
        torch.nn.functional.cross_entropy(scores, wanted).backward()
        torch.nn.utils.clip_grad_norm_(weights, 1)
        adam.step()
        adam.zero_grad()
    print((time.perf_counter() - start) / steps, flush=True)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("python")
    parser.add_argument("source", nargs="?", default="banking77")
    arguments = parser.parse_args()
    data = clue_tf.prepare(arguments.source, encoder=ENGLISH_ENCODER, batch_size=BATCH_SIZE)
    ours, train = product_timer(data), data.corpus.train
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([arguments.python, "-c", PEER], **pipes) as peer:

        def theirs(steps: int) -> float:
            print(steps, file=peer.stdin)
            return float(peer.stdout.readline())

        given = [ENGLISH_ENCODER, BATCH_SIZE, train.rows.texts, train.targets.tolist()]
        print(json.dumps(given), file=peer.stdin)
        theirs(3)
        own, other = np.transpose([(ours(STEPS), theirs(STEPS)) for _ in range(ROUNDS)])
    row = {
        "clue_tf": f"{1000 * np.median(own):.0f} ms",
        "PyTorch": f"{1000 * np.median(other):.0f} ms",
    }
    print(f"{hardware()}; medians of {ROUNDS} rounds\n")
    print(markdown_table([row | {"Speed-up": ratio(other, own)}]))


if __name__ == "__main__":
    main()
