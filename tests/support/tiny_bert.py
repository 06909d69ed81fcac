"""A tiny BERT checkpoint with random weights."""

import string

import torch
import transformers

from tests.conftest import FILLER

PIECES = [
    "[UNK]",
    "[PAD]",
    "[CLS]",
    "[SEP]",
    "[MASK]",
    *FILLER,
    "zorp",
    "cuegood",
    "cuebad",
    ",",
    *string.ascii_lowercase,
]


def checkpoint(folder, kind="bert", head=True, positions=34):
    torch.manual_seed(0)
    sizes = {
        "hidden_size": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "intermediate_size": 64,
        "hidden_dim": 64,
    }
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=len(PIECES), pad_token_id=1, max_position_embeddings=positions, type_vocab_size=2, **sizes
    )
    config.id2label, config.initializer_range = {0: "POSITIVE", 1: "NEGATIVE"}, 0.2 if head else 0.02
    (transformers.AutoModelForSequenceClassification if head else transformers.AutoModel).from_config(
        config
    ).save_pretrained(folder)
    transformers.BertTokenizer({piece: number for number, piece in enumerate(PIECES)}).save_pretrained(folder)
    return f"hf:{folder}"
