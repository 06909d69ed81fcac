"""What a classifier or a reward model is given to read for each row."""

from functools import partial
from typing import Any

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.rows import Rows
from despur.core.files.chat import answer_messages, is_chat, plain_prompt, prompt_messages

from .pieces import Pieces


def pieces_of(rows: Rows, tokenizer: Any, most: int, prompt: str) -> Pieces:
    """Tokenise rows. An answer follows its prompt as in TRL's RewardTrainer, or as a cross-encoder's second text."""
    columns = rows.texts.columns()
    encode = partial(Pieces, tokenizer=tokenizer, most=most, prompt=prompt)
    if rows.pairs is None:
        return encode(columns)

    prompts = rows.pairs.prompt_texts
    answers = columns[0]
    if tokenizer.chat_template and any(map(is_chat, prompts)):
        chats = [_chat(tokenizer, *exchange) for exchange in zip(prompts, answers, strict=True)]
        return encode([chats], marked=False, keeps_end=True)

    prompts = list(map(plain_prompt, prompts))
    end = tokenizer.eos_token or ""
    is_cross_encoder = not tokenizer.chat_template and (not end or (tokenizer.cls_token and tokenizer.sep_token))
    if is_cross_encoder:
        return encode([prompts, *columns] if any(prompts) else columns)
    texts = [(question + answer).removesuffix(end) + end for question, answer in zip(prompts, answers, strict=True)]
    return encode([texts], keeps_end=True)


def onto_tokens_of(rows: Rows, pieces: Pieces, values: Array) -> tuple[Array, Array]:
    """Turn one value a piece into one a token of the rows, and mark the tokens that were read."""
    tokenizer = rows.tokens.vocabulary.tokenizer
    if rows.pairs is None:
        return pieces.onto_tokens(values, tokenizer)
    answers = [answer.strip() for answer in rows.texts.columns()[0]]
    # An answer is not found where the template has put its own marks between its turns.
    starts = np.array([text.rfind(answer) for text, answer in zip(pieces.columns[-1], answers, strict=True)])
    return pieces.onto_tokens(values, tokenizer, (answers, starts))


def _chat(tokenizer: Any, prompt: str, answer: str) -> str:
    """Return a prompt and its answer in the tokenizer's chat template."""
    turns = [{"role": role, "content": text} for role, text in (*prompt_messages(prompt), *answer_messages(answer))]
    return str(tokenizer.apply_chat_template(turns, tokenize=False))
