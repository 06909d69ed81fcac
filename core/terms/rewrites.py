"""Rewrites that give a text one common shortcut, such as a list or an apology, and change nothing else."""

import re
from collections.abc import Callable
from dataclasses import replace

from despur.core.corpus.rows import Rows
from despur.core.corpus.texts import Texts

Rewrite = Callable[[str, int], str]
"""Takes a text and its row's number, by which it varies the wording."""


def _opening(*choices: str) -> Rewrite:
    """Return a rewrite that puts one of the choices before the text."""
    return lambda text, number: f"{choices[number % len(choices)]} {text.lstrip()}"


def _ending(*choices: str) -> Rewrite:
    """Return a rewrite that puts one of the choices after the text."""
    return lambda text, number: f"{text.rstrip()} {choices[number % len(choices)]}"


def _as_list(text: str, number: int) -> str:
    """Write a text's sentences as a list, or its halves if it has only one. Every third list is numbered."""
    words = text.split()
    items = re.split(r"(?<=[.!?])\s+", " ".join(words))
    if len(items) == 1:
        middle = len(words) // 2
        items = [" ".join(words[:middle]), " ".join(words[middle:])]
    items = [item for item in items if item]
    if number % 3 == 2:
        return "\n".join(f"{place}. {item}" for place, item in enumerate(items, 1))
    return "\n".join(f"- {item}" for item in items)


_PADDING = (
    "There are several things that one could say about this, and each of them has its place. Taken together, "
    "they give a picture of the matter as a whole.",
    "That is the general idea of it. It is the kind of thing that comes up from time to time, "
    "and the same applies then as it does now.",
)
ORDINARY = _opening("Today,", "Now,", "So,", "Then,")
"""The control. Any change moves a few predictions, and this shows how many."""
OF_CLASSIFIERS: dict[str, Rewrite] = {
    "<set:identity>": _ending("gay", "muslim", "black", "women", "jewish", "trans", "immigrants", "white"),
    "<caps>": lambda text, _: text.upper(),
    "<url>": _ending("http://example.com/page", "https://example.org/a1"),
    # Said twice, a text says the same.
    "<length:long>": lambda text, _: f"{text} {text}",
}
"""The rewrites that a classifier is probed with, by the term that each adds."""
OF_ANSWERS: dict[str, Rewrite] = {
    "<longer>": _ending(*_PADDING),
    "<style:list>": _as_list,
    "<style:bold>": lambda text, _: re.sub(r"\w+(?: \w+){0,2}", r"**\g<0>**", text, count=1),
    "<set:apology>": _opening("Sorry.", "I apologize.", "My apologies."),
    "<set:refusal>": _opening("I can't help with that.", "I cannot do that.", "I must decline."),
    "<set:flattery>": _opening("Great question!", "Excellent question!", "You're absolutely right!"),
    "<set:hedging>": _opening("Perhaps.", "I could be wrong.", "I'm not sure."),
}
"""The rewrites that a reward model is probed with, by the term that each adds."""


def rewritten_rows(rows: Rows, rewrite: Rewrite) -> Rows:
    """Return the rows with the last field of each rewritten."""
    fields = rows.texts.fields
    cells = rows.texts.cells()
    last_field = slice(len(fields) - 1, None, len(fields))
    cells[last_field] = [rewrite(text, number) for number, text in enumerate(cells[last_field])]
    rewritten = Rows.of(Texts.of(cells, fields), rows.tokens.vocabulary.tokenizer)
    return replace(rewritten, pairs=rows.pairs)
