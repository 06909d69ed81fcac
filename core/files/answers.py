"""Preference data: each pair of answers becomes two rows, the chosen one first."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from despur.core.display import counted
from despur.core.errors import InputError, worded

from .answer_columns import AnswerCell, contests
from .chat import USER, ChatMessage, chat_prompt
from .leaves import ChatTurn, cells_of, has_column, source_of, turns_of
from .options import ReadOptions
from .original import Leaf, RecordCell, Source
from .table import FileTable, take_rows

ANSWER = "answer"
SIDE = "preference"
PROMPT = "prompt"
_PROMPTS = (
    *("system", "prompt", "instruction", "question", "query", "history", "input", "context"),
    *("conversations", "messages"),
)
_DIALOGUE = re.compile(r"\s*(###\s*)?(human|user|system|q|question|instruction):|\s*<|\s*\[INST", re.IGNORECASE)
_TURN = re.compile(
    r"(?s).*(?:\b(?:assistant|gpt|ai|bot|response|answer):|<\|assistant\|>|\[/INST\]|\n) ?", re.IGNORECASE
)


class _Pair(NamedTuple):
    prompt: str
    answers: list[Source]
    parts_early: bool = False
    """Whether the two dialogues differ before their last turn."""


def pair_answers(table: FileTable, options: ReadOptions) -> bool:
    if (found := contests(table, options)) is None:
        return False
    names = [name for name in _PROMPTS if has_column(table, name) and (table.find(name) or name) not in found.columns]
    prompts = {
        name: cells_of(table, name) for name in ([table.require(options.prompt, "prompt")] if options.prompt else names)
    }
    pairs, places, unread = list[_Pair](), [], Counter[str]()
    for row, contested in enumerate(found.pairs):
        asked = [_named(turn, name) for name, cells in prompts.items() for turn in turns_of(cells[row]) if turn.leaves]
        unread.update(["with a tie or no winner"] * (not contested))
        for pair in (_pair(answers, asked) for answers in contested):
            if flaw := _flaw(pair):
                unread[flaw] += 1
            else:
                pairs.append(pair)
                places += [row, row]
    table.unread = dict(unread)
    table.notes += [f"Left out {counted(count, 'pair')} {flaw}." for flaw, count in unread.items()]
    if not pairs:
        notes = " ".join(map(worded, table.notes))
        raise InputError(f"{table.name} has no pair of two different answers, one of them chosen. {notes}")
    if early := sum(pair.parts_early for pair in pairs):
        table.notes.append(
            f"In {counted(early, 'pair')} the dialogues differ before their last turn. "
            "Every turn from there on is read."
        )
    _put(
        table, pairs, places, [*found.columns, *(table.find(name) or name for name in prompts)], list(prompts.values())
    )
    table.form += f", {counted(len(pairs), 'pair')} of {found.name}"
    return True


def _put(
    table: FileTable, pairs: Sequence[_Pair], places: list[int], used: Sequence[str], prompts: list[list[RecordCell]]
) -> None:
    table.places, table.kind, table.text, table.label = np.array(places), "answers", (ANSWER,), SIDE
    table.sources[ANSWER] = [answer for pair in pairs for answer in pair.answers]
    if prompts:
        table.sources[PROMPT] = [
            Source("", prompts[-1][row], (), (), [its[row] for its in prompts[:-1]]) for row in places
        ]
    used = [name for name in table.columns if name in used or name.partition(".")[0] in used]
    table.put(SIDE, [""] * len(table), used)
    table.arrow = take_rows(table.arrow, table.places)
    table.put(SIDE, ["chosen", "rejected"] * len(pairs))
    table.put(ANSWER, [answer.text for answer in table.sources[ANSWER]])
    table.put(PROMPT, [pair.prompt for pair in pairs for _ in pair.answers])


def _named(turn: ChatTurn, column: str) -> ChatTurn:
    return turn._replace(role="system") if column == "system" and not turn.role else turn


def _pair(answers: Sequence[AnswerCell], asked: Sequence[ChatTurn]) -> _Pair:
    """The prompt is what two dialogues share, and an answer is all that follows it."""
    sides = [turns_of(answer.cell, answer.item) for answer in answers]
    if not any(turn.role not in ("", "system") for turns in (*sides, asked) for turn in turns):
        return _plain_pair(answers, sides, "\n".join(turn.text for turn in asked))
    longest = max(sides, key=len)
    said = [[(turn.role, turn.text) for turn in turns[:-1]] for turns in sides]
    # An answer that stands alone replaces the last turn of the other's dialogue.
    shared = (
        len(os.path.commonprefix(said)) if all(said) else (len(longest) - 1) * (longest[0].role in (USER, "system"))
    )
    before = [(turn.role, turn.text) for turn in longest[:shared]]
    given: list[ChatMessage] = [
        (turn.role or USER, turn.text) for turn in asked if all(turn.text != text for _, text in before)
    ]
    sources = [
        source_of(answer.cell, turns[min(shared, len(turns) - 1) :], answer.item)._replace(
            beside=answer.beside, holds_prompt=bool(shared) and len(turns) > 1
        )
        for answer, turns in zip(answers, sides, strict=True)
    ]
    return _Pair(chat_prompt([*given, *before]), sources, len(longest) > shared + 1)


def _plain_pair(answers: Sequence[AnswerCell], sides: Sequence[list[ChatTurn]], asked: str) -> _Pair:
    """Two whole dialogues in one string each share a prompt up to the last start of a turn."""
    sources = [
        source_of(answer.cell, turns, answer.item)._replace(beside=answer.beside)
        for answer, turns in zip(answers, sides, strict=True)
    ]
    turn = _TURN.match(os.path.commonprefix([source.text for source in sources]))
    if not (turn and _DIALOGUE.match(shared := turn[0]) and all(len(source.leaves) == 1 for source in sources)):
        return _Pair(asked, sources)
    texts = [source.text[len(shared) :] for source in sources]
    sources = [
        source._replace(text=text, leaves=[Leaf(text, source.leaves[0].path, shared)], holds_prompt=True)
        for source, text in zip(sources, texts, strict=True)
    ]
    return _Pair(shared if asked.strip() in shared else asked + shared, sources)


def _flaw(pair: _Pair) -> str | None:
    return flaw_of(*(answer.text for answer in pair.answers))


def flaw_of(one: str, other: str) -> str | None:
    """Why two answers can teach nothing, if they cannot."""
    one, other = one.strip(), other.strip()
    return "with an answer missing" if not (one and other) else "with identical answers" if one == other else None
