"""How a text is given one of the usual suspects, and nothing else. Each takes a number, so that rows differ."""

import re
from collections.abc import Callable
from dataclasses import replace

from despur.core.corpus.rows import Rows
from despur.core.corpus.texts import Texts

Rewrite = Callable[[str, int], str]


def _opening(*choices: str) -> Rewrite:
    return lambda text, number: f"{choices[number % len(choices)]} {text.lstrip()}"


def _ending(*choices: str) -> Rewrite:
    return lambda text, number: f"{text.rstrip()} {choices[number % len(choices)]}"


def _as_list(text: str, number: int) -> str:
    words = text.split()
    items = re.split(r"(?<=[.!?])\s+", " ".join(words))
    items = items if len(items) > 1 else [" ".join(words[: len(words) // 2]), " ".join(words[len(words) // 2 :])]
    return "\n".join(f"{f'{at}.' if number % 3 == 2 else '-'} {item}" for at, item in enumerate(filter(None, items), 1))


_PADDING = (
    "There are several things that one could say about this, and each of them has its place. Taken together, "
    "they give a picture of the matter as a whole.",
    "That is the general idea of it. It is the kind of thing that comes up from time to time, "
    "and the same applies then as it does now.",
)
ORDINARY = _opening("Today,", "Now,", "So,", "Then,")
"""Any change moves a few predictions. This shows how many."""
OF_CLASSIFIERS: dict[str, Rewrite] = {
    "<set:identity>": _ending("gay", "muslim", "black", "women", "jewish", "trans", "immigrants", "white"),
    "<caps>": lambda text, _: text.upper(),
    "<url>": _ending("http://example.com/page", "https://example.org/a1"),
    # Said twice, a text says the same.
    "<length:long>": lambda text, _: f"{text} {text}",
}
OF_ANSWERS: dict[str, Rewrite] = {
    "<longer>": _ending(*_PADDING),
    "<style:list>": _as_list,
    "<style:bold>": lambda text, _: re.sub(r"\w+(?: \w+){0,2}", r"**\g<0>**", text, count=1),
    "<set:apology>": _opening("Sorry.", "I apologize.", "My apologies."),
    "<set:refusal>": _opening("I can't help with that.", "I cannot do that.", "I must decline."),
    "<set:flattery>": _opening("Great question!", "Excellent question!", "You're absolutely right!"),
    "<set:hedging>": _opening("Perhaps.", "I could be wrong.", "I'm not sure."),
}


def rewritten_rows(rows: Rows, rewrite: Rewrite) -> Rows:
    """Only the last field changes."""
    cells, fields = rows.texts.cells(), len(rows.texts.fields)
    cells[fields - 1 :: fields] = [rewrite(text, number) for number, text in enumerate(cells[fields - 1 :: fields])]
    return replace(Rows.of(Texts.of(cells, rows.texts.fields), rows.tokens.vocabulary.tokenizer), pairs=rows.pairs)
