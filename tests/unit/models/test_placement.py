"""Where a checkpoint is loaded, and in which precision."""

from pathlib import Path

import numpy as np
import pytest
import torch
from accelerate import dispatch_model

from despur.core.corpus.rows import Rows
from despur.core.corpus.texts import Texts
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.errors import InputError
from despur.core.models.model import Rule
from despur.core.models.transformer.placement import placement
from despur.core.models.transformer.tensor_files import Slot
from tests.support.checkpoints import built, opened

GB = 10**9


def placed(weights, dtype, is_trained=False, **gigabytes):
    slots = [Slot(Path(), "weight", dtype, (weights,), 0, weights * dtype.itemsize)]
    room = {name.replace("_", ":"): size * GB for name, size in gigabytes.items()}
    return placement("model", slots, room, is_trained)


def test_an_8b_model_goes_straight_to_a_24_gb_card_in_its_own_precision():
    assert placed(8 * GB, torch.bfloat16, cuda_1=24) == {"dtype": torch.bfloat16, "device_map": "cuda:1"}
    assert placed(8 * GB, torch.float16, cuda_0=140) == {"dtype": torch.float16, "device_map": "cuda:0"}


@pytest.mark.parametrize(
    ("weights", "is_trained", "room"),
    [(GB // 10, False, {"cuda_0": 80}), (GB, True, {"cuda_0": 80}), (GB, False, {"cpu": 80})],
)
def test_16_bits_are_widened_where_every_weight_is_tuned_or_the_cpu_computes(weights, is_trained, room):
    assert placed(weights, torch.bfloat16, is_trained, **room)["dtype"] == torch.float32


def test_a_model_is_spread_over_no_more_cards_than_it_needs():
    options = placed(27 * GB, torch.bfloat16, cuda_2=80, cuda_0=70, cuda_1=60)
    assert options == {"dtype": torch.bfloat16, "device_map": "balanced", "max_memory": {2: 80 * GB, 0: 70 * GB}}
    with pytest.raises(InputError, match=r"140\.0 GB, and the 2 GPUs have 80\.0 GB"):
        placed(70 * GB, torch.bfloat16, cuda_0=40, cuda_1=40)


def test_a_spread_network_is_explained_and_its_copies_use_their_own_weights(tmp_path):
    built(tmp_path, "llama")
    rows = Rows.of(Texts.of(["zorp a b", "cuegood"]), Tokenizer())
    plain, spread = opened(tmp_path), opened(tmp_path)
    # These are the hooks that move a spread network's activations from card to card.
    dispatch_model(spread.network, {"model": "cpu", "score": "cpu"}, force_hooks=True)
    assert hasattr(spread.network.score, "_hf_hook")
    assert spread.explain(rows, Rule()).relevance == pytest.approx(plain.explain(rows, Rule()).relevance)
    doubled = spread.with_weights({"score.weight": 2 * spread.network.score.weight})
    with doubled.in_full_precision(), spread.in_full_precision():
        assert doubled.logits(rows) == pytest.approx(2 * spread.logits(rows), rel=1e-4)
    assert np.abs(spread.logits(rows)).min() > 0
