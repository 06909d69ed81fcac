"""A frozen encoder that gives each text one vector: the mean of its pieces' states, at unit length."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import torch

from ...arrays import Array
from ...corpus.tokenizer import Tokenizer
from ...progress import Progress, silent
from ...threads import thread_count
from ..batches import by_length
from .attribution import by_piece, methods_for, tokens_a_second
from .loading import Checkpoint
from .pieces import SENTENCES, Pieces, most_pieces

_MOST_PIECES = 256
_BATCH_PIECES = {"cpu": 2_048, "cuda": 32_768}


class Embedder:
    def __init__(self, checkpoint: Checkpoint, device: str) -> None:
        self.network, self.tokenizer, self.device = checkpoint.encoder().to(device), checkpoint.tokenizer(), device
        self.most_pieces = min(most_pieces(self.network, self.tokenizer), _MOST_PIECES)
        self.batch_pieces = _BATCH_PIECES[torch.device(device).type]
        self._explained: dict[Hashable, list[tuple[Array, Array]]] = {}
        torch.set_num_threads(thread_count())

    def pooled(self, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
        states, mask = self.network(**inputs).last_hidden_state, inputs["attention_mask"][..., None]
        means = (states * mask).sum(dim=1) / mask.sum(dim=1).clamp(min=1)
        # The length is held constant, so that relevance passes through it.
        return means / means.detach().norm(dim=1, keepdim=True).clamp(min=1e-9)

    @torch.no_grad()
    def embed(self, texts: Sequence[str], progress: Progress = silent) -> Array:
        pieces = Pieces([list(texts)], self.tokenizer, self.most_pieces)
        vectors, done = np.empty((len(texts), self.network.config.hidden_size), np.float32), 0
        for batch, found in by_length(
            pieces.lengths, self.batch_pieces, lambda own: self.pooled(pieces.batch(own, self.device))
        ):
            progress("Encoding", done / pieces.lengths.sum())
            vectors[batch], done = found.cpu().numpy(), done + pieces.lengths[batch].sum()
        return vectors

    def relevance(
        self, texts: list[str], directions: Array, method: str, tokenizer: Tokenizer
    ) -> list[tuple[Array, Array]]:
        """For each text: its tokens' relevance for its vector's product with its direction, and which were read."""
        # The seeds of an arm mostly have the same head, and ask the same.
        if (key := (tuple(texts), directions.tobytes(), method)) not in self._explained:
            self._explained = dict(list(self._explained.items())[-3:]) | {
                key: self._relevance(texts, directions, method, tokenizer)
            }
        return self._explained[key]

    def _relevance(
        self, texts: list[str], directions: Array, method: str, tokenizer: Tokenizer
    ) -> list[tuple[Array, Array]]:
        pieces, found = Pieces([texts], self.tokenizer, self.most_pieces), dict[int, tuple[Array, Array]]()

        def work(batch: Array) -> Array:
            own = torch.tensor(directions[batch], device=self.device)
            return by_piece(
                self.network, lambda: self.pooled(pieces.batch(batch, self.device)), own.mul, method, len(batch)
            )[1]

        for batch, values in by_length(pieces.lengths, self.batch_pieces // 2, work):
            found |= {
                row: pieces.onto_tokens(row, own, tokenizer) for row, own in zip(batch.tolist(), values, strict=True)
            }
        return [found[row] for row in range(len(texts))]

    def facts(self) -> dict[str, Any]:
        sentence = Pieces([[SENTENCES[0]]], self.tokenizer, self.most_pieces)
        return {
            "methods": methods_for(self.network, lambda: self.pooled(sentence.batch([0], self.device))),
            "reach": self.most_pieces * 2 // 3,
            "tokens_a_second": tokens_a_second(self.network, self.device),
        }
