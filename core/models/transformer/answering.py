"""An instruction-tuned model, asked questions whose answer is yes or no. It never writes any text."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch

from despur.core.arrays import Array
from despur.core.models.batches import by_length, half_precision_on_a_gpu
from despur.core.progress import Progress, silent
from despur.core.threads import thread_count

from .loading import Checkpoint
from .pieces import Pieces

# A batch has a logit for every piece of the vocabulary at every place, so it is small.
_BATCH_PIECES = {"cpu": 1_500, "cuda": 8_192}
_MOST_PIECES = 256


class Answerer:
    """A language model, of which only the logits of its first piece are read."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._network = checkpoint.language_model()
        self._tokenizer = checkpoint.tokenizer()
        self._device = checkpoint.device
        self._is_decoder = not checkpoint.config.is_encoder_decoder
        self._yes = self._first_pieces("yes")
        self._no = self._first_pieces("no")
        torch.set_num_threads(thread_count())

    @torch.no_grad()
    def ask(self, questions: Sequence[str], progress: Progress = silent) -> Array:
        """Return the logit of yes less that of no, or NaN for a question with characters that it has no piece for."""
        prompts = [self._prompt(question) for question in questions]
        pieces = Pieces([prompts], self._tokenizer, _MOST_PIECES, marked=not self._has_template)
        batch_pieces = _BATCH_PIECES[torch.device(self._device).type]
        answers = np.empty(len(questions), np.float32)
        done = 0
        for batch, logits in by_length(pieces.lengths, batch_pieces, partial(self._next_logits, pieces)):
            progress("Asking the language model", done / len(questions))
            answers[batch] = (
                (logits[:, self._yes].logsumexp(dim=1) - logits[:, self._no].logsumexp(dim=1)).cpu().numpy()
            )
            done += len(batch)
        if not self._is_decoder:
            answers[pieces.count_by_row(self._tokenizer.unk_token_id) > 0] = np.nan
        return answers

    @property
    def _has_template(self) -> bool:
        return self._is_decoder and bool(self._tokenizer.chat_template)

    def _prompt(self, question: str) -> str:
        """Return a question in the form that the model was tuned on."""
        # A term must not pass for one of the model's own marks, such as the end of a turn.
        for mark in self._tokenizer.added_tokens_encoder:
            if mark.strip():
                question = question.replace(mark, " ")
        if self._has_template:
            turns = [{"role": "user", "content": question}]
            return str(self._tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True))
        return f"{question}\nAnswer:" if self._is_decoder else question

    def _next_logits(self, pieces: Pieces, batch: Array) -> torch.Tensor:
        """Return the logits of the first piece of each answer."""
        inputs = pieces.batch(batch, self._device)
        inputs.pop("token_type_ids", None)
        with half_precision_on_a_gpu(self._device):
            if self._is_decoder:
                logits = self._network(**inputs, use_cache=False).logits
                return logits[np.arange(len(batch)), pieces.lengths[batch] - 1].float()
            starts = torch.full((len(batch), 1), self._network.config.decoder_start_token_id, device=self._device)
            return self._network(**inputs, decoder_input_ids=starts, use_cache=False).logits[:, 0].float()

    def _first_pieces(self, word: str) -> list[int]:
        """Return the pieces that spell a word whole, in any form that an answer may have, or else its first piece."""
        forms = [word, word.title(), f" {word}", f" {word.title()}"] if self._is_decoder else [word]
        encoded = [self._tokenizer(form, add_special_tokens=False)["input_ids"] for form in forms]
        return sorted({ids[0] for ids in encoded if len(ids) == 1} or {encoded[0][0]})
