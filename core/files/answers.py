"""Preference data: each pair of answers becomes two rows, the chosen one first."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from despur.core.display import counted
from despur.core.errors import InputError, worded

from .answer_columns import AnswerPair, Comparisons, find_comparisons
from .chat import SYSTEM, USER, chat_prompt
from .leaves import ChatTurn, cells_of, has_column, source_of, turns_of
from .options import ReadOptions
from .original import Leaf, RecordCell, Source
from .table import FileTable, take_rows

# The columns that a table of pairs is given.
ANSWER = "answer"
SIDE = "preference"
PROMPT = "prompt"

# The columns that hold a part of the prompt, in the order in which the parts are joined.
_PROMPT_COLUMNS = (
    "system",
    "prompt",
    "instruction",
    "question",
    "query",
    "history",
    "input",
    "context",
    "conversations",
    "messages",
)
# For a whole dialogue in one string: how it starts, and all of it up to the last start of a turn or a line.
_DIALOGUE_START = re.compile(r"\s*(###\s*)?(human|user|system|q|question|instruction):|\s*<|\s*\[INST", re.IGNORECASE)
_UP_TO_LAST_TURN = re.compile(
    r"(?s).*(?:\b(?:assistant|gpt|ai|bot|response|answer):|<\|assistant\|>|\[/INST\]|\n) ?", re.IGNORECASE
)

_PromptCells = dict[str, list[RecordCell]]
"""The cells of each column that holds a part of the prompt."""


class _Pair(NamedTuple):
    """A prompt, with its chosen answer and its rejected one."""

    prompt: str
    answers: list[Source]
    diverges_early: bool = False
    """Whether the two dialogues differ before their last turn."""


def pair_answers(table: FileTable, options: ReadOptions) -> bool:
    """Rewrite a table of preference data with two rows for each pair. Return whether it is preference data."""
    comparisons = find_comparisons(table, options)
    if comparisons is None:
        return False
    prompt_cells = {name: cells_of(table, name) for name in _prompt_columns(table, options, comparisons)}

    pairs: list[_Pair] = []
    places: list[int] = []
    left_out: Counter[str] = Counter()
    for record, answer_pairs in enumerate(comparisons.pairs):
        prompt_turns = _prompt_turns(prompt_cells, record)
        if not answer_pairs:
            left_out["with a tie or no winner"] += 1
        for answers in answer_pairs:
            pair = _read_pair(answers, prompt_turns)
            chosen, rejected = pair.answers
            if flaw := flaw_of(chosen.text, rejected.text):
                left_out[flaw] += 1
            else:
                pairs.append(pair)
                places += [record, record]

    table.unread = dict(left_out)
    table.notes += [f"Left out {counted(count, 'pair')} {flaw}." for flaw, count in left_out.items()]
    if not pairs:
        notes = " ".join(map(worded, table.notes))
        raise InputError(f"{table.name} has no pair of two different answers, one of them chosen. {notes}")
    if diverging := sum(pair.diverges_early for pair in pairs):
        table.notes.append(
            f"In {counted(diverging, 'pair')} the dialogues differ before their last turn. "
            "Every turn from there on is read."
        )
    _put_pairs(table, pairs, places, comparisons.columns, prompt_cells)
    table.form += f", {counted(len(pairs), 'pair')} of {comparisons.description}"
    return True


def flaw_of(first: str, second: str) -> str | None:
    """Return why two answers can teach nothing, in words that follow 'a pair'. None if they are a sound pair."""
    if not (first.strip() and second.strip()):
        return "with an answer missing"
    if first.strip() == second.strip():
        return "with identical answers"
    return None


def _prompt_columns(table: FileTable, options: ReadOptions, comparisons: Comparisons) -> list[str]:
    """Return the prompt's column that the options name, or else all with a usual name that hold no answer."""
    if options.prompt:
        return [table.require(options.prompt, "prompt")]
    present = [name for name in _PROMPT_COLUMNS if has_column(table, name)]
    return [name for name in present if (table.find(name) or name) not in comparisons.columns]


def _prompt_turns(prompt_cells: _PromptCells, record: int) -> list[ChatTurn]:
    """Return the turns of one record's prompt. A plain text in the column `system` gets that role."""
    turns = []
    for column, cells in prompt_cells.items():
        for turn in turns_of(cells[record]):
            if turn.leaves:
                turns.append(turn._replace(role=SYSTEM) if column == SYSTEM and not turn.role else turn)
    return turns


def _put_pairs(
    table: FileTable, pairs: Sequence[_Pair], places: list[int], answer_columns: list[str], prompt_cells: _PromptCells
) -> None:
    """Replace the columns of the answers and the prompt by `SIDE`, `ANSWER` and `PROMPT`, with a row for each answer.

    `places` has each new row's record, whose other columns it keeps.
    """
    table.places = np.array(places)
    table.kind = "answers"
    table.text = (ANSWER,)
    table.label = SIDE
    table.sources[ANSWER] = [answer for pair in pairs for answer in pair.answers]
    if prompt_cells:
        *earlier_parts, last_part = prompt_cells.values()
        table.sources[PROMPT] = [
            Source("", last_part[record], leaves=(), beside=[cells[record] for cells in earlier_parts])
            for record in places
        ]

    used = [*answer_columns, *(table.find(name) or name for name in prompt_cells)]
    replaced = [name for name in table.columns if name in used or name.partition(".")[0] in used]
    # The placeholder keeps the number of rows, even if every other column is dropped.
    table.put(SIDE, [""] * len(table), instead_of=replaced)
    table.arrow = take_rows(table.arrow, table.places)
    table.put(SIDE, ["chosen", "rejected"] * len(pairs))
    table.put(ANSWER, [answer.text for answer in table.sources[ANSWER]])
    table.put(PROMPT, [pair.prompt for pair in pairs for _ in pair.answers])


def _read_pair(answers: AnswerPair, prompt_turns: Sequence[ChatTurn]) -> _Pair:
    """Return the prompt and the texts of two answers.

    Where the answers are dialogues, the turns that they share belong to the prompt, and an answer is all that follows.
    """
    dialogues = [turns_of(answer.cell, answer.item) for answer in answers]
    all_turns = [*dialogues[0], *dialogues[1], *prompt_turns]
    if all(turn.role in ("", SYSTEM) for turn in all_turns):
        return _read_plain_pair(answers, dialogues, "\n".join(turn.text for turn in prompt_turns))

    longest = max(dialogues, key=len)
    shared_count = _count_shared_turns(dialogues)
    shared_messages = [(turn.role, turn.text) for turn in longest[:shared_count]]
    shared_texts = {text for _, text in shared_messages}
    other_messages = [(turn.role or USER, turn.text) for turn in prompt_turns if turn.text not in shared_texts]

    sources = []
    for answer, turns in zip(answers, dialogues, strict=True):
        answer_start = min(shared_count, len(turns) - 1)
        source = source_of(answer.cell, turns[answer_start:], answer.item)
        sources.append(source._replace(beside=answer.beside, holds_prompt=answer_start > 0))
    prompt = chat_prompt(other_messages + shared_messages)
    return _Pair(prompt, sources, diverges_early=len(longest) > shared_count + 1)


def _count_shared_turns(dialogues: Sequence[list[ChatTurn]]) -> int:
    """Count the turns at the start of the longer dialogue that are the prompt of both."""
    histories = [[(turn.role, turn.text) for turn in turns[:-1]] for turns in dialogues]
    if all(histories):
        return len(os.path.commonprefix(histories))
    # An answer that stands alone replaces the last turn of the other's dialogue.
    longest = max(dialogues, key=len)
    return len(longest) - 1 if longest[0].role in (USER, SYSTEM) else 0


def _read_plain_pair(answers: AnswerPair, dialogues: Sequence[list[ChatTurn]], prompt: str) -> _Pair:
    """Return a pair of plain strings. If each is a whole dialogue, what they share up to a turn's start is prompt."""
    sources = [
        source_of(answer.cell, turns, answer.item)._replace(beside=answer.beside)
        for answer, turns in zip(answers, dialogues, strict=True)
    ]
    match = _UP_TO_LAST_TURN.match(os.path.commonprefix([source.text for source in sources]))
    if not (match and _DIALOGUE_START.match(match[0]) and all(len(source.leaves) == 1 for source in sources)):
        return _Pair(prompt, sources)
    shared = match[0]
    prompt = shared if prompt.strip() in shared else prompt + shared
    return _Pair(prompt, [_without_prefix(source, shared) for source in sources])


def _without_prefix(source: Source, prefix: str) -> Source:
    """Return a source of one leaf without the prompt that its string starts with."""
    text = source.text.removeprefix(prefix)
    return source._replace(text=text, leaves=[Leaf(text, source.leaves[0].path, prefix)], holds_prompt=True)
