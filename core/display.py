"""Words figures and lists, and makes users' text safe to show. Every front end passes text through here."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

# Control characters, line separators and the marks that reorder the text around them.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_INVISIBLE = re.compile("[\u00ad\u200b\u2060-\u2064\ufeff]")
_BOUND = re.compile(r"(<(?:set|length):[^=<>]+)=[^<>]*>")
_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def printable(text: str) -> str:
    """Replaces characters one for one, so that offsets into the text still hold."""
    visible = _INVISIBLE.sub("·", text)
    return _UNSAFE.sub(lambda match: " " if match[0].isspace() else "\ufffd", visible)


def unbound(text: str) -> str:
    """Terms as users spell them, without the members or the bound that were filled in from the workspace."""
    return _BOUND.sub(r"\1>", text)


def with_terms_unbound(facts: Any) -> Any:
    if isinstance(facts, dict):
        return {unbound(key): with_terms_unbound(value) for key, value in facts.items()}
    if isinstance(facts, list | tuple):
        return list(map(with_terms_unbound, facts))
    return unbound(facts) if isinstance(facts, str) else facts


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def listed(names: Iterable[object], most: int = 12) -> str:
    spelled = [str(name) for name in names]
    rest = f" and {len(spelled) - most:,} more" if len(spelled) > most else ""
    return ", ".join(spelled[:most]) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def probability_of(prediction: str, probabilities: Mapping[str, float]) -> float:
    """Of several labels, that of the least sure. Of none, the chance that the likeliest is absent."""
    if prediction in probabilities:
        return probabilities[prediction]
    said = [own for label, own in probabilities.items() if f", {label}, " in f", {prediction}, "]
    return min(said, default=1 - max(probabilities.values()))


def percent(share: float | None, digits: int = 1) -> str:
    return "–" if share is None else f"{share:.{digits}%}"


def figure(value: float) -> str:
    """Three significant digits, without an exponent for thousands."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}" if abs(value) < 0.1 else f"{value:#.3g}"


def spreadsheet_text(cell: str) -> str:
    """A leading apostrophe stops a spreadsheet from running the cell as a formula."""
    return f"'{cell}" if cell.lstrip("' ").startswith(_FORMULA) else cell


def from_spreadsheet_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell.lstrip("' ").startswith(_FORMULA) else cell
