"""A Hugging Face sequence classifier, or reward model, as a Model."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy, deepcopy
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from ...arrays import Array, RowNumbers
from ...corpus.rows import Rows
from ...errors import InputError
from ...formats.chat import answer_messages, is_chat, plain_prompt, prompt_messages
from ...threads import thread_count
from ..batches import Result, by_length, has_bfloat16, moved
from ..heads import Link, stored_head
from ..model import Explanation, Model, Rule, State
from .attribution import by_piece, methods_for, tokens_a_second
from .pieces import SENTENCES, Pieces, most_pieces

_BATCH_PIECES = {"cpu": 2_048, "cuda": 16_384}
# Where the two likeliest labels' logits are closer than this, sixteen bits could put them in the wrong order.
_CLOSE = 0.25


class Encoder(Model):
    def __init__(self, network: Any, tokenizer: Any, outputs: list[int], facts: dict[str, Any], device: str) -> None:
        """`outputs` is the network's output for each label. One output alone speaks for the label whose entry is 0."""
        self.network, self.tokenizer, self.outputs, self.device = moved(network, device), tokenizer, outputs, device
        self._facts, self._kind = facts, torch.device(device).type
        self.head, self.pretrained = stored_head(facts, _link(network.config, outputs, facts)), facts["pretrained"]
        self.parameters = sum(weight.numel() for weight in network.parameters())
        self.most_pieces, self.tokens_a_second = most_pieces(network, tokenizer), tokens_a_second(network, device)
        self.reach = self.most_pieces * 2 // 3
        self._sixteen_bits, self.is_padded = has_bfloat16(device), True
        self._rewards: dict[tuple[int, bool], Array] = {}
        torch.set_num_threads(thread_count())
        self._hold_to_single_rows()

    @cached_property
    def methods(self) -> tuple[str, ...]:  # type: ignore[override]
        with self.in_full_precision():
            return methods_for(
                self.network,
                partial(self.forward, Pieces([[SENTENCES[0]]], self.tokenizer, self.most_pieces), np.arange(1)),
            )

    def state(self) -> State:
        """Of a model that came trained, only the weights that a patch changed."""
        weights = self.network.state_dict()
        names = self._facts.get("patched", ()) if self.pretrained else weights
        return State({name: weights[name].float().cpu().numpy() for name in names}, dict(self._facts))

    def with_weights(self, weights: dict[str, torch.Tensor]) -> Self:
        """A copy that shares all other weights with this one."""
        model = copy(self)
        model._rewards = {}
        model.network = sharing_weights(self.network)
        model._facts = self._facts | {"patched": sorted({*weights, *self._facts.get("patched", ())})}
        for name, values in weights.items():
            module, _, kind = name.rpartition(".")
            setattr(model.network.get_submodule(module), kind, torch.nn.Parameter(values, requires_grad=False))
        return model

    def save(self, folder: Path) -> State:
        self.network.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        return State(facts=self.stored().facts)

    @property
    def precision(self) -> torch.dtype:
        return torch.bfloat16 if self._sixteen_bits else torch.float32

    @contextmanager
    def in_full_precision(self) -> Iterator[None]:
        before, self._sixteen_bits = self._sixteen_bits, False
        try:
            yield
        finally:
            self._sixteen_bits = before

    def pieces(self, rows: Rows) -> Pieces:
        """An answer follows its prompt as in TRL's RewardTrainer. A cross-encoder has its own form for two texts."""
        columns, tokenizer = rows.texts.columns(), self.tokenizer
        if rows.pairs is None:
            return Pieces(columns, tokenizer, self.most_pieces)
        prompts, end = rows.pairs.prompt_texts, tokenizer.eos_token or ""
        if tokenizer.chat_template and any(map(is_chat, prompts)):
            return Pieces(
                [list(map(self._chat, prompts, columns[0]))], tokenizer, self.most_pieces, False, keeps_end=True
            )
        prompts = list(map(plain_prompt, prompts))
        if not tokenizer.chat_template and (not end or (tokenizer.cls_token and tokenizer.sep_token)):
            return Pieces([prompts, *columns] if any(prompts) else columns, tokenizer, self.most_pieces)
        texts = [(prompt + answer).removesuffix(end) + end for prompt, answer in zip(prompts, columns[0], strict=True)]
        return Pieces([texts], tokenizer, self.most_pieces, keeps_end=True)

    def forward(self, pieces: Pieces, batch: Array) -> torch.Tensor:
        """All of the network's own outputs."""
        return self.run(self.network, pieces, batch).logits.float()

    def run(self, network: Any, pieces: Pieces, batch: Array, **options: Any) -> Any:
        with torch.autocast(self._kind, torch.bfloat16, enabled=self._sixteen_bits):
            return network(**pieces.batch(batch, self.device, self.network.config.pad_token_id), **options)

    def batches(self, lengths: Array, work: Callable[[Array], Result]) -> Iterator[tuple[Array, Result]]:
        return by_length(lengths, _BATCH_PIECES[self._kind], work, self.is_padded)

    def by_label(self, outputs: torch.Tensor) -> torch.Tensor:
        return (torch.cat([outputs, -outputs], dim=1) if outputs.shape[1] == 1 else outputs)[:, self.outputs]

    def read_tokens(self, rows: Rows) -> Array:
        pieces = self.pieces(rows) if len(rows) else None
        found = (
            [self._onto_tokens(rows, pieces, row, np.zeros(size))[1] for row, size in enumerate(pieces.lengths)]
            if pieces
            else []
        )
        return np.concatenate([np.empty(0, bool), *found])

    def by_piece(self, pieces: Pieces, batch: Array, method: str, targets: Array | None) -> tuple[Array, Array]:
        """The logits, and rows × pieces of relevance: by `lrp`, `sa`, or else plain gradient × input."""

        def score(outputs: torch.Tensor) -> torch.Tensor:
            logits = self.by_label(outputs)
            chosen = logits.argmax(dim=1) if targets is None else torch.tensor(targets[batch].astype(np.int64))
            return logits.gather(1, chosen.to(self.device)[:, None])

        outputs, values = by_piece(self.network, partial(self.forward, pieces, batch), score, method, len(batch))
        return self._reported(torch.from_numpy(outputs)), values

    def _reported(self, outputs: torch.Tensor) -> Array:
        """Beside labels that the corpus lacks, only log-probabilities keep each label's own chance."""
        return self.by_label(outputs.log_softmax(dim=1) if self.head.link == "log" else outputs).cpu().numpy()

    def logits(self, rows: Rows) -> Array:
        """Close calls, between labels or between two answers, are made again in 32 bits."""
        logits = super().logits(rows)
        if self._sixteen_bits and len(close := np.flatnonzero(self.head.closest_call(logits) < _CLOSE)):
            with self.in_full_precision():
                logits[close] = super().logits(rows.take(close))
        return logits

    @torch.no_grad()
    def _logits(self, rows: Rows) -> Array:
        pieces = self.pieces(rows)
        return self._remembered(pieces) if rows.pairs and self.pretrained else self._run(pieces, np.arange(len(rows)))

    def _remembered(self, pieces: Pieces) -> Array:
        """An answer is scored again each time that it is a rival, so its reward is kept."""
        keys = [(hash(tuple(ids)), self._sixteen_bits) for ids in pieces.ids]
        missing = np.array(
            list({key: at for at, key in enumerate(keys) if key not in self._rewards}.values()), np.int64
        )
        self._rewards.update(zip((keys[at] for at in missing), self._run(pieces, missing), strict=True))
        return np.array([self._rewards[key] for key in keys])

    def _run(self, pieces: Pieces, rows: RowNumbers) -> Array:
        logits = np.empty((len(rows), len(self.classes)), np.float32)
        for batch, found in self.batches(pieces.lengths[rows], lambda batch: self.forward(pieces, rows[batch])):
            logits[batch] = self._reported(found)
        return logits

    def _explain(self, rows: Rows, rule: Rule, targets: Array | None) -> Explanation:
        pieces, offsets = self.pieces(rows), rows.tokens.offsets
        logits = np.empty((len(rows), len(self.classes)), np.float32)
        relevance, read = np.zeros(offsets[-1], np.float32), np.zeros(offsets[-1], bool)
        work = partial(self.by_piece, pieces, method=rule.method, targets=targets)
        # These logits are the audit's predictions too.
        with self.in_full_precision():
            for batch, (logits[batch], values) in by_length(
                pieces.lengths, _BATCH_PIECES[self._kind] // 2, work, self.is_padded
            ):
                for row, own in zip(batch.tolist(), values, strict=True):
                    span = slice(offsets[row], offsets[row + 1])
                    relevance[span], read[span] = self._onto_tokens(rows, pieces, row, own)
        return Explanation(logits, logits.argmax(axis=1) if targets is None else targets, relevance, read)

    def _onto_tokens(self, rows: Rows, pieces: Pieces, row: int, values: Array) -> tuple[Array, Array]:
        within = None
        if rows.pairs:
            answer, whole = rows.texts.cell(row), pieces.columns[-1][row]
            if (start := whole.rfind(answer.strip())) < 0:
                # The template has put its own marks between the answer's turns.
                return np.zeros(size := rows.tokens.lengths[row]), np.ones(size, bool)
            within = slice(start, start + len(answer.strip()))
        return pieces.onto_tokens(row, values, rows.tokens.vocabulary.tokenizer, within)

    def _chat(self, prompt: str, answer: str) -> str:
        turns = [{"role": role, "content": text} for role, text in (*prompt_messages(prompt), *answer_messages(answer))]
        return str(self.tokenizer.apply_chat_template(turns, tokenize=False))

    @torch.no_grad()
    def _hold_to_single_rows(self) -> None:
        """Batches must give what the model gives each row alone. Failing that, rows of one length go unpadded."""
        encode, config = (
            partial(self.tokenizer, truncation=True, max_length=self.most_pieces, return_tensors="pt"),
            self.network.config,
        )
        own = torch.cat([self.network(**encode([text]).to(self.device)).logits for text in SENTENCES])
        if config.pad_token_id is None:
            # A decoder reads the last piece that is not padding, so the padding must be none that ends a text.
            ends = {self.tokenizer.eos_token_id, self.tokenizer.sep_token_id} & set(
                encode(["a"])["input_ids"][0].tolist()
            )
            config.pad_token_id = next(
                one
                for one in (self.tokenizer.pad_token_id, self.tokenizer.unk_token_id, 0, 1)
                if one not in (*ends, None)
            )
        pieces = Pieces([list(SENTENCES * 2)], self.tokenizer, self.most_pieces)
        for is_padded in (True, False):
            self.is_padded = is_padded
            with self.in_full_precision():
                if np.allclose(self._run(pieces, np.arange(2 * len(own)))[: len(own)], self._reported(own), 1e-3, 1e-3):
                    return
        raise InputError(
            "This model answers otherwise in a batch than on single rows. Wrap it in a function, "
            "and use py:module:name."
        )


def sharing_weights(network: Any) -> Any:
    """A copy whose modules can be changed, at no cost in memory."""
    return deepcopy(network, {id(tensor): tensor for tensor in (*network.parameters(), *network.buffers())})


def _link(config: Any, outputs: Sequence[int], facts: dict[str, Any]) -> Link:
    if config.num_labels == 1:
        return "sigmoid"
    if config.problem_type == "multi_label_classification" or facts.get("loss") == "each":
        return "apart"
    return "log" if len(outputs) < config.num_labels else "softmax"
