"""Made-up profiles, on which the plan is tested without any data."""

import re
from dataclasses import replace

from clue_tf.plan.planner import plan
from clue_tf.plan.profile import EncoderFacts, Machine, Profile, Texts


def profile(rows=1000, length=12, classes=6, cores=2, gpus=0, memory=2**34, **others):
    """Of English texts, with an encoder of MiniLM's sizes at hand."""
    train = Texts(rows * 9 // 10, (length,))
    encoder = EncoderFacts(
        depth=6,
        width=384,
        window=512,
        pieces=Texts(train.count, (length + 4,)),
        table_rows=30_522,
        usual_slice=2,
        table_bytes={size: 30_522 * (384 // size + 2) for size in (1, 2, 3, 4, 8, 16)},
        tokenizer_bytes=200_000,
        kernel_shapes=((384, 1152), (384, 384), (384, 1536), (1536, 384)),
        vector_bytes=20_000,
        pieces_used=2500,
    )
    usual = Profile(
        train=train,
        holdout_rows=rows - train.count,
        classes=classes,
        words=3 * rows,
        median_length=length,
        english_share=0.9,
        encoder=encoder,
        machine=Machine(cores=cores, gpus=gpus, memory=memory),
    )
    return replace(usual, **others)


def settings_of(facts, **request):
    return plan(facts, request).settings


def names_of(facts, **request):
    """Of each candidate, with "encoder" in place of a pretrained one's name."""
    each = (candidate.name for candidate in plan(facts, request).candidates)
    return [re.sub(r"sentence-transformers/.*", "encoder", name) for name in each]
