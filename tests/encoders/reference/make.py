"""Write tiny random models with sentence-transformers, and the vectors that it gives for them.

    python tests/encoders/reference/make.py TOKENIZER_JSON

It needs PyTorch and sentence-transformers, which the tests do not. The tokenizer is that of
`tests.tiny_encoder`.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import sentence_transformers
import torch
import transformers
from sentence_transformers import SentenceTransformer, models

WIDTH, LENGTH = 16, 150
WORDS = ["rain", "goal", "the", "plum", "snow", "of", "pear"]
TEXTS = ["Rainy goal, plum", "", " ".join(WORDS[n * n % 11 % 7] for n in range(140))]
SIZES = {"vocab_size": 100, "pad_token_id": 0, "max_position_embeddings": LENGTH + 2}
LAYERS = {"hidden_size": WIDTH, "num_attention_heads": 2, "intermediate_size": 12}
SPECIAL = dict.fromkeys(("bos_token_id", "cls_token_id"), 2)
SPECIAL |= dict.fromkeys(("eos_token_id", "sep_token_id"), 3)


def write(name, config, after, **options):
    torch.manual_seed(0)
    network = transformers.AutoModel.from_config(config)
    for weight_name, weight in network.named_parameters():
        is_scale = "norm" in weight_name.lower() and weight_name.endswith("weight")
        torch.nn.init.normal_(weight, float(is_scale), 0.3)
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_file=sys.argv[1], pad_token="[PAD]", sep_token="[SEP]"
    )
    with tempfile.TemporaryDirectory() as plain:
        network.save_pretrained(plain)
        tokenizer.save_pretrained(plain)
        modules = [models.Transformer(plain, max_seq_length=LENGTH), *after]
        model = SentenceTransformer(modules=modules, device="cpu", **options)
        folder = Path(__file__).with_name(name)
        shutil.rmtree(folder, ignore_errors=True)
        model.save(str(folder), create_model_card=False)
    vectors = model.encode(TEXTS, normalize_embeddings=True).astype(float).round(6).tolist()
    made_by = {each.__name__: each.__version__ for each in (transformers, sentence_transformers)}
    expected = {"made_by": made_by, "texts": TEXTS, "vectors": vectors}
    (folder / "expected.json").write_text(json.dumps(expected))


write(
    "mpnet",
    transformers.MPNetConfig(**SIZES, **LAYERS, num_hidden_layers=2),
    [models.Pooling(WIDTH, "mean"), models.Normalize()],
)
write(
    "modernbert",
    transformers.ModernBertConfig(
        **SIZES, **LAYERS, **SPECIAL, num_hidden_layers=4, local_attention=8
    ),
    [models.Pooling(WIDTH, "cls")],
)
write(
    "distilbert",
    transformers.DistilBertConfig(**SIZES, dim=WIDTH, n_heads=2, hidden_dim=12, n_layers=2),
    [models.Pooling(WIDTH, "max", include_prompt=False), models.Dense(WIDTH, 8)],
    prompts={"topic": "the goal, "},
    default_prompt_name="topic",
)
write(
    "bert",
    transformers.BertConfig(**SIZES, **LAYERS, num_hidden_layers=1),
    [models.Pooling(WIDTH, "weightedmean")],
    prompts={"topic": "of "},
    default_prompt_name="topic",
)
