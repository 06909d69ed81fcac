"""A Hugging Face sequence classifier as a Model."""

from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ...arrays import Array
from ...corpus.rows import Rows
from ...threads import thread_count
from ..batches import by_length
from ..model import Explanation, Model, Rule, State
from .attribution import by_piece, methods_for, tokens_a_second
from .pieces import Pieces, most_pieces

_BATCH_PIECES = {"cpu": 2_048, "cuda": 16_384}


class Encoder(Model):
    def __init__(self, network: Any, tokenizer: Any, outputs: list[int], facts: dict[str, Any], device: str) -> None:
        self.network, self.tokenizer, self.outputs, self.device = network.to(device), tokenizer, outputs, device
        self._facts, self._kind = facts, torch.device(device).type
        self.classes, self.pretrained = tuple(facts["classes"]), facts["pretrained"]
        self.parameters = sum(weight.numel() for weight in network.parameters())
        self.most_pieces = most_pieces(network, tokenizer)
        self.reach = self.most_pieces * 2 // 3
        self.tokens_a_second = tokens_a_second(network, device)
        if network.config.pad_token_id is None:
            network.config.pad_token_id = tokenizer.pad_token_id
        torch.set_num_threads(thread_count())

    @cached_property
    def methods(self) -> tuple[str, ...]:  # type: ignore[override]
        return methods_for(self.network, self.tokenizer, self.device)

    def state(self) -> State:
        weights = {} if self.pretrained else self.network.state_dict()
        return State({name: tensor.cpu().numpy() for name, tensor in weights.items()}, dict(self._facts))

    def save(self, folder: Path) -> State:
        self.network.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        return State(facts=self.stored().facts)

    def precision(self) -> AbstractContextManager[Any]:
        mixed = self._kind == "cuda" and torch.cuda.is_bf16_supported()
        return torch.autocast("cuda", torch.bfloat16) if mixed else nullcontext()

    def pieces(self, rows: Rows) -> Pieces:
        return Pieces(rows.texts.columns(), self.tokenizer, self.most_pieces)

    def forward(self, pieces: Pieces, batch: Array) -> torch.Tensor:
        with self.precision():
            return self.network(**pieces.batch(batch, self.device)).logits[:, self.outputs].float()

    def read_tokens(self, rows: Rows) -> Array:
        if not len(rows):
            return np.empty(0, bool)
        pieces = self.pieces(rows)
        return np.concatenate(
            [
                pieces.onto_tokens(row, np.zeros(length), rows.tokens.vocabulary.tokenizer)[1]
                for row, length in enumerate(pieces.lengths)
            ]
        )

    def by_piece(self, pieces: Pieces, batch: Array, method: str, targets: Array | None) -> tuple[Array, Array]:
        """The logits, and rows × pieces of relevance: by `lrp`, `sa`, or else plain gradient × input."""

        def score(logits: torch.Tensor) -> torch.Tensor:
            chosen = logits.argmax(dim=1) if targets is None else torch.tensor(targets[batch].astype(np.int64))
            return logits.gather(1, chosen.to(self.device)[:, None])

        return by_piece(self.network, partial(self.forward, pieces, batch), score, method, len(batch))

    @torch.no_grad()
    def _logits(self, rows: Rows) -> Array:
        pieces, logits = self.pieces(rows), np.empty((len(rows), len(self.classes)), np.float32)
        for batch, found in by_length(pieces.lengths, _BATCH_PIECES[self._kind], partial(self.forward, pieces)):
            logits[batch] = found.cpu().numpy()
        return logits

    def _explain(self, rows: Rows, rule: Rule, targets: Array | None) -> Explanation:
        pieces, offsets = self.pieces(rows), rows.tokens.offsets
        logits = np.empty((len(rows), len(self.classes)), np.float32)
        relevance, read = np.zeros(offsets[-1], np.float32), np.zeros(offsets[-1], bool)
        work = partial(self.by_piece, pieces, method=rule.method, targets=targets)
        for batch, (logits[batch], values) in by_length(pieces.lengths, _BATCH_PIECES[self._kind] // 2, work):
            for row, own in zip(batch.tolist(), values, strict=True):
                span = slice(offsets[row], offsets[row + 1])
                relevance[span], read[span] = pieces.onto_tokens(row, own, rows.tokens.vocabulary.tokenizer)
        return Explanation(logits, logits.argmax(axis=1) if targets is None else targets, relevance, read)
