"""Tiny checkpoints of many families, in the forms that users have them."""

import torch
import transformers
from safetensors.torch import load_file, save_file

from despur.core.compute.resources import Resources
from despur.core.models.model import State
from despur.core.models.spec import ModelSpec
from despur.core.models.transformer import family
from tests.support.tiny_bert import PIECES

SIZES = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 64,
    "initializer_range": 0.2,
}


SPECIAL = {"pad_token_id": 1, "bos_token_id": 2, "eos_token_id": 3}


OWN = {
    "t5": {"d_kv": 16, "d_ff": 64, "num_decoder_layers": 2, "decoder_start_token_id": 1},
    "xlnet": {"d_head": 16, "d_inner": 64, "d_model": 32, "n_head": 2},
    "albert": {"embedding_size": 8},
    "modernbert": {"cls_token_id": 2, "sep_token_id": 3},
    "llama": {"num_key_value_heads": 2},
    "deberta-v2": {
        "pooler_hidden_size": 32,
        "relative_attention": True,
        "pos_att_type": ["p2c", "c2p"],
        "position_buckets": 16,
        "share_att_key": True,
        "position_biased_input": False,
    },
    "bart": {"decoder_layers": 1, "decoder_attention_heads": 2, "encoder_ffn_dim": 64, "decoder_ffn_dim": 64},
    "qwen3": {"num_key_value_heads": 2, "head_dim": 16},
}


def built(folder, kind="bert", labels=("bad", "good"), **options):
    torch.manual_seed(0)
    settings = {"vocab_size": len(PIECES)} | SIZES | SPECIAL | OWN.get(kind, {}) | options
    if kind == "gemma3":
        settings = {
            "text_config": settings | {"num_key_value_heads": 2, "head_dim": 16},
            "vision_config": SIZES | {"num_hidden_layers": 1, "image_size": 4, "patch_size": 2},
            "mm_tokens_per_image": 4,
            "initializer_range": SIZES["initializer_range"],
        }
    config = transformers.AutoConfig.for_model(kind, id2label=dict(enumerate(labels)), **settings)
    (network := transformers.AutoModelForSequenceClassification.from_config(config).eval()).save_pretrained(folder)
    names = ["input_ids", "attention_mask"]
    transformers.BertTokenizer({piece: at for at, piece in enumerate(PIECES)}, model_input_names=names).save_pretrained(
        folder
    )
    return network


def chatting(folder, **options):
    """A reward model whose tokenizer has a chat template and an end of text."""
    network = built(folder, "llama", labels=("LABEL_0",), **options)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, eos_token="[SEP]")
    tokenizer.chat_template = (
        "{% for turn in messages %}{{ turn.role }} , {{ turn.content }} [SEP] {% endfor %}"
        "{% if add_generation_prompt %}assistant , {% endif %}"
    )
    tokenizer.save_pretrained(folder)
    return network, tokenizer


def rekeyed(folder, rename):
    weights = load_file(folder / "model.safetensors")
    save_file({rename(key): own for key, own in weights.items()}, folder / "model.safetensors", {"format": "pt"})


def with_adapter(folder, **options):
    import peft

    base = built(folder.with_name("base"))
    base.name_or_path = base.config._name_or_path = str(folder.with_name("base"))
    adapted = peft.get_peft_model(base, peft.LoraConfig(task_type="SEQ_CLS", init_lora_weights=False, **options)).eval()
    torch.nn.init.normal_(adapted.base_model.model.classifier.modules_to_save["default"].weight)
    adapted.save_pretrained(folder)
    (folder / "config.json").unlink(missing_ok=True)
    return adapted


def opened(folder, **facts):
    return family.restore(
        ModelSpec(f"hf:{folder}"),
        State(facts={"classes": ["bad", "good"], "pretrained": True} | facts),
        Resources("cpu"),
    )
