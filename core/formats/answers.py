"""Preference data: each record's two answers become two rows, the chosen one first."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..display import counted, listed
from ..errors import InputError, Option, worded
from .cells import label_key
from .conventions import nested_cells, turns_of
from .options import ReadOptions
from .original import KeyPath
from .table import Table, take_rows

ANSWER = "answer"
SIDE = "preference"
PROMPT = "prompt"
_PROMPTS = ("prompt", "instruction", "question", "query", "history", "input", "context")
_RANKED = (("chosen", "rejected"), ("chosen_response", "rejected_response"), ("response_j", "response_k"))
_UNRANKED = tuple(
    (f"{stem}{first}", f"{stem}{second}")
    for stem in ("response", "answer", "output", "completion", "conversation")
    for first, second in (("_a", "_b"), ("_0", "_1"), ("_1", "_2"), ("1", "2"))
)
_WINNERS = ("winner", "preference", "preferred", "better_response_id", "choice", "label")
_TURN = re.compile(
    r"(?s).*(?:\b(?:assistant|gpt|ai|bot|response|answer):|<\|assistant\|>|\[/INST\]|\n) ?", re.IGNORECASE
)


class _Answer(NamedTuple):
    prompt: str
    text: str
    path: KeyPath
    opening: str = ""


def pair_answers(table: Table, options: ReadOptions) -> bool:
    if (columns := _answer_columns(table, options)) is None:
        return False
    first, second, winner = columns
    names = (
        [table.require(options.prompt, "prompt")]
        if options.prompt
        else [own for name in _PROMPTS if (own := table.find(name))]
    )
    asked = [
        "\n".join(filter(None, own))
        for own in zip(*(map(_as_text, _cells(table, name)) for name in names), strict=True)
    ] or [""] * len(table)
    winners = _winners(table, winner, first, second) if winner else [0] * len(table)
    answers, places, skipped = list[_Answer](), [], Counter[str]()
    for row, (*cells, won) in enumerate(zip(_cells(table, first), _cells(table, second), winners, strict=True)):
        pair = _pair(cells, [table.path_of(first, row), table.path_of(second, row)])
        if flaw := _flaw(pair, won):
            skipped[flaw] += 1
        else:
            answers += [own._replace(prompt=own.prompt or asked[row]) for own in (pair[::-1] if won else pair)]
            places += [row, row]
    table.notes += [f"Left out {counted(count, 'pair')} {flaw}." for flaw, count in skipped.items()]
    if not answers:
        raise InputError(
            f"{table.name} has no pair of two different answers, one of them chosen. ",
            " ".join(map(worded, table.notes)),
        )
    table.places, table.openings, table.kind = np.array(places), [own.opening for own in answers], "answers"
    table.arrow = take_rows(table.arrow, table.places)
    table.put(SIDE, ["chosen", "rejected"] * (len(answers) // 2))
    table.put(ANSWER, [own.text for own in answers], {first, second, *names, winner or first} - {SIDE})
    table.put(PROMPT, [own.prompt for own in answers])
    table.text, table.label, table.paths[ANSWER] = (ANSWER,), SIDE, lambda row: answers[row].path
    table.form += f", {counted(len(answers) // 2, 'pair')} of {first} and {second}"
    return True


def _answer_columns(table: Table, options: ReadOptions) -> tuple[str, str, str | None] | None:
    named = options.winner or options.label
    if options.chosen or options.rejected:
        if not (options.chosen and options.rejected):
            raise InputError("Give both ", Option("chosen"), " and ", Option("rejected"), ".")
        return (
            table.require(options.chosen, "chosen"),
            table.require(options.rejected, "rejected"),
            named and table.require(named, "winner"),
        )
    for names in (*_RANKED, *_UNRANKED) if not options.text and options.conventions is not False else ():
        if (first := table.find(names[0])) and (second := table.find(names[1])) and not table.find("text"):
            winner = table.require(named, "winner") if named else next(filter(None, map(table.find, _WINNERS)), None)
            if names in _UNRANKED and not winner:
                raise InputError(
                    f"Which column says whether {first} or {second} won? Give ",
                    Option("winner"),
                    f" one of: {listed(table.columns, 20)}.",
                )
            return first, second, winner if named or names in _UNRANKED else None
    if options.winner or options.prompt:
        raise InputError(
            f"Which columns of {table.name} are the two answers? Give ",
            Option("chosen"),
            " and ",
            Option("rejected"),
            ".",
        )
    return None


def _cells(table: Table, name: str) -> list[Any]:
    """Each a text, or the turns of a list of messages."""
    texts = table.strings(name).to_pylist()
    if not any(own.startswith(("[{", "{")) for own in texts[:100]):
        return list(texts)
    return [
        turns_of([own] if isinstance(own, dict) else own) or text
        for own, text in zip(nested_cells(table, name), texts, strict=True)
    ]


def _as_text(cell: Any) -> str:
    return cell if isinstance(cell, str) else "\n".join(f"{role}: {text}" for role, _, text in cell)


def _pair(cells: Sequence[Any], paths: Sequence[KeyPath]) -> list[_Answer]:
    """Of two whole dialogues, the prompt is what they share up to the last start of a turn."""
    if not all(isinstance(own, str) for own in cells):
        return [
            _Answer("", own, path)
            if isinstance(own, str)
            else _Answer(_as_text(own[:-1]), own[-1][2], (*path, len(own) - 1, own[-1][1]))
            for own, path in zip(cells, paths, strict=True)
        ]
    turn = _TURN.match(os.path.commonprefix(cells))
    shared = (
        turn[0]
        if turn and re.match(r"(?i)\s*(###\s*)?(human|user|system|q|question|instruction):|\s*<|\s*\[INST", turn[0])
        else ""
    )
    return [_Answer(shared, own[len(shared) :], path, shared) for own, path in zip(cells, paths, strict=True)]


def _flaw(pair: Sequence[_Answer], won: int | None) -> str | None:
    one, other = (own.text.strip() for own in pair)
    if won is None:
        return "with a tie or no winner"
    return "with an answer missing" if not (one and other) else "with identical answers" if one == other else None


def _winners(table: Table, column: str, first: str, second: str) -> list[int | None]:
    """0 for the first answer, 1 for the second, and None for a tie."""
    cells = list(map(label_key, table.strings(column).to_pylist()))
    numbers = ("1", "2") if "2" in cells else ("0", "1")
    if set(cells) <= {"0", "1", ""} and first[-1] == "1":
        raise InputError(
            f"In the column '{column}', 1 could be {first} or the second answer. Write 1 or 2, or a or b, and tie."
        )
    sides = [
        {number, letter, f"model_{letter}", f"response_{letter}", name.casefold()}
        for number, letter, name in zip(numbers, "ab", (first, second), strict=True)
    ]
    if odd := [
        own
        for own in set(cells) - sides[0] - sides[1]
        if not re.match(r"$|0$|-1$|0\.5$|tie|draw|both|equal|neither|none", own)
    ]:
        raise InputError(
            f"The column '{column}' must name the winner as 1 or 2, a or b, or tie, and has '{odd[0]}'. Check ",
            Option("winner"),
            ".",
        )
    return [0 if own in sides[0] else 1 if own in sides[1] else None for own in cells]
