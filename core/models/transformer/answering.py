"""An instruction-tuned model, asked questions whose answer is yes or no. It never writes any text."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch

from despur.core.arrays import Array
from despur.core.models.batches import by_length, half_precision_on_a_gpu, moved
from despur.core.progress import Progress, silent
from despur.core.threads import thread_count

from .loading import Checkpoint
from .pieces import Pieces

_BATCH_PIECES, _MOST_PIECES = {"cpu": 1_500, "cuda": 8_192}, 256


class Answerer:
    def __init__(self, checkpoint: Checkpoint, device: str) -> None:
        self._network, self._tokenizer, self._device = (
            moved(checkpoint.language_model(), device),
            checkpoint.tokenizer(),
            device,
        )
        self._is_decoder = not checkpoint.config.is_encoder_decoder
        self._answers = [self._first_pieces(word) for word in ("yes", "no")]
        torch.set_num_threads(thread_count())

    @torch.no_grad()
    def ask(self, questions: Sequence[str], progress: Progress = silent) -> Array:
        """The logit of yes less that of no, or NaN for a question with characters that the model has no piece for."""
        pieces = Pieces([list(map(self._prompt, questions))], self._tokenizer, _MOST_PIECES, not self._has_template)
        found, done = np.empty(len(questions), np.float32), 0
        for batch, logits in by_length(
            pieces.lengths, _BATCH_PIECES[torch.device(self._device).type], partial(self._next_logits, pieces)
        ):
            progress("Asking the language model", done / len(questions))
            yes, no = (logits[:, answer].logsumexp(dim=1) for answer in self._answers)
            found[batch], done = (yes - no).cpu().numpy(), done + len(batch)
        unknown = None if self._is_decoder else self._tokenizer.unk_token_id
        return np.where([unknown in own for own in pieces.ids], np.nan, found)

    @property
    def _has_template(self) -> bool:
        return self._is_decoder and bool(self._tokenizer.chat_template)

    def _prompt(self, question: str) -> str:
        # A term must not pass for one of the model's own marks, such as the end of a turn.
        for mark in self._tokenizer.added_tokens_encoder:
            question = question.replace(mark, " ") if mark.strip() else question
        if self._has_template:
            turns = [{"role": "user", "content": question}]
            return str(self._tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True))
        return question + "\nAnswer:" * self._is_decoder

    def _next_logits(self, pieces: Pieces, batch: Array) -> torch.Tensor:
        inputs = {name: own for name, own in pieces.batch(batch, self._device).items() if name != "token_type_ids"}
        with half_precision_on_a_gpu(self._device):
            if self._is_decoder:
                return (
                    self._network(**inputs, use_cache=False)
                    .logits[np.arange(len(batch)), pieces.lengths[batch] - 1]
                    .float()
                )
            starts = torch.full((len(batch), 1), self._network.config.decoder_start_token_id, device=self._device)
            return self._network(**inputs, decoder_input_ids=starts, use_cache=False).logits[:, 0].float()

    def _first_pieces(self, word: str) -> list[int]:
        forms = [word, *((word.title(), f" {word}", f" {word.title()}") if self._is_decoder else ())]
        encoded = [self._tokenizer(form, add_special_tokens=False)["input_ids"] for form in forms]
        return sorted({own[0] for own in encoded if len(own) == 1} or {encoded[0][0]})
