"""Formats numbers and lists, and makes users' text safe to show. Every front end passes text through here."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

# Control characters, line separators and the marks that reorder the text around them.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_INVISIBLE = re.compile("[\u00ad\u200b\u2060-\u2064\ufeff]")
# A set or a length term with the value that the workspace filled in, after the equals sign.
_BOUND_TERM = re.compile(r"(<(?:set|length):[^=<>]+)=[^<>]*>")
# A spreadsheet may run a cell that starts with one of these.
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def printable(text: str) -> str:
    """Return the text with its unsafe and invisible characters replaced.

    They are replaced one for one, so that offsets into the text still hold.
    """
    visible = _INVISIBLE.sub("·", text)
    return _UNSAFE.sub(lambda match: " " if match[0].isspace() else "\ufffd", visible)


def unbound(text: str) -> str:
    """Return the text with its terms as users spell them, without the members or bound that were filled in."""
    return _BOUND_TERM.sub(r"\1>", text)


def with_terms_unbound(facts: Any) -> Any:
    """Apply `unbound` to every key and string of a JSON value."""
    if isinstance(facts, dict):
        return {unbound(key): with_terms_unbound(value) for key, value in facts.items()}
    if isinstance(facts, list | tuple):
        return list(map(with_terms_unbound, facts))
    return unbound(facts) if isinstance(facts, str) else facts


def shortened(text: str, width: int) -> str:
    """Cut the text to `width` characters, the last of which is then an ellipsis."""
    return text if len(text) <= width else text[: width - 1] + "…"


def excerpt(text: str, words: Iterable[str], width: int) -> str:
    """Cut the text to `width` characters. Its start is cut too if the first of some words would otherwise be lost."""
    matches = (re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text, re.IGNORECASE) for word in words)
    first = min(filter(None, matches), key=lambda match: match.start(), default=None)
    if first is None or first.end() < width or len(text) <= width:
        return shortened(text, width)
    start = min(max(first.start() - width // 2, 1), len(text) - width + 1)
    return shortened(f"…{text[start:]}", width)


def listed(names: Iterable[object], most: int = 12) -> str:
    """Join the first `most` names with commas, and say how many more there are."""
    spelled = [str(name) for name in names]
    rest = f" and {len(spelled) - most:,} more" if len(spelled) > most else ""
    return ", ".join(spelled[:most]) + rest


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, as in "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def probability_of(prediction: str, probabilities: Mapping[str, float]) -> float:
    """Return the probability to show beside a prediction.

    If it names several labels, that is the lowest of theirs. If it names none, it is the probability that the
    likeliest label is absent.
    """
    if prediction in probabilities:
        return probabilities[prediction]
    predicted = [probability for label, probability in probabilities.items() if f", {label}, " in f", {prediction}, "]
    return min(predicted, default=1 - max(probabilities.values()))


def percent(share: float | None, digits: int = 1) -> str:
    """Format a share as a percentage, or None as a dash."""
    return "–" if share is None else f"{share:.{digits}%}"


def format_number(value: float) -> str:
    """Format a number to three significant digits, or in full and without decimals from 100 up."""
    if abs(value) >= 100:
        return f"{value:,.0f}"
    if abs(value) < 0.1:
        return f"{value:.3g}"
    return f"{value:#.3g}"


def spreadsheet_text(cell: str) -> str:
    """Escape a cell with a leading apostrophe if a spreadsheet would run it as a formula."""
    return f"'{cell}" if _looks_like_formula(cell) else cell


def from_spreadsheet_text(cell: str) -> str:
    """Remove the apostrophe that `spreadsheet_text` added."""
    return cell[1:] if cell.startswith("'") and _looks_like_formula(cell) else cell


def _looks_like_formula(cell: str) -> bool:
    return cell.lstrip("' ").startswith(_FORMULA_PREFIXES)
