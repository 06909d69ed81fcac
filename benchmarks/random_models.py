"""Checkpoints with the shapes of known models and random weights, for timings that need no download."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
import transformers

_BERT = {"model_type": "bert", "num_attention_heads": 12}
SHAPES: dict[str, dict[str, Any]] = {
    "tiny": _BERT | {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64},
    "MiniLM": _BERT | {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1_536},
    "BERT-base": _BERT | {"hidden_size": 768, "num_hidden_layers": 12, "intermediate_size": 3_072},
    "tiny decoder": {
        "model_type": "llama",
        "hidden_size": 32,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "intermediate_size": 64,
    },
    "1B decoder": {
        "model_type": "llama",
        "hidden_size": 2_048,
        "num_hidden_layers": 16,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
        "intermediate_size": 8_192,
    },
}
_MOST_PIECES = 30_000


def tokenizer_for(texts: Iterable[str]) -> Any:
    """Return BERT's tokenizer, with word pieces that are learned from these texts."""
    untrained = transformers.BertTokenizer(model_max_length=512, model_input_names=["input_ids", "attention_mask"])
    return untrained.train_new_from_iterator(texts, _MOST_PIECES, show_progress=False)


def write_model(folder: Path, shape: str, tokenizer: Any, device: str = "cpu", is_reward: bool = False) -> Path:
    """Write a classifier of the labels 0 and 1, or a reward model, which is saved in 16 bits as those usually are."""
    transformers.logging.disable_progress_bar()
    labels = {0: "reward"} if is_reward else {0: "0", 1: "1"}
    config = transformers.AutoConfig.for_model(
        **SHAPES[shape], vocab_size=len(tokenizer), pad_token_id=tokenizer.pad_token_id, id2label=labels
    )
    torch.manual_seed(0)
    with torch.device(device):
        network = transformers.AutoModelForSequenceClassification.from_config(config)
    network.to(torch.bfloat16 if is_reward else torch.float32).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
