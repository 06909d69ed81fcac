"""The answer of an audit: what it suspects most and why, and how good the model is."""

from collections.abc import Collection, Mapping
from typing import Any

from despur.core.display import counted, listed, percent, shortened
from despur.core.find.candidates import ListedFor

from .model_figures import model_cautions, model_score


def audit_opening(summary: Mapping[str, Any], judged: Collection[str]) -> list[str]:
    """Return the answer, and then the model's score and cautions. Terms `judged` genuine are no longer suspected."""
    lines = [_answer(summary, judged)]
    if model := summary["model"]:
        lines.append(model_score(model, summary["corpus"]["rows"]))
        lines += model_cautions(model)
    return lines


def top_suspect(summary: Mapping[str, Any], judged: Collection[str]) -> Mapping[str, Any] | None:
    """Return the best significant candidate that is not among the `judged` terms."""
    for candidate in summary["candidates"]:
        if candidate["significant"] and candidate["term"] not in judged:
            return candidate
    return None


def moving_suspects(summary: Mapping[str, Any]) -> list[str]:
    """Return the usual suspects that move the model's score when they are added to a text, the strongest first."""
    model = summary["model"] or {}
    suspects = sorted(model.get("suspects", ()), key=lambda suspect: -suspect["shift"])
    return [suspect["term"] for suspect in suspects if suspect["moves"]]


def _answer(summary: Mapping[str, Any], judged: Collection[str]) -> str:
    """Return the line that names what is most suspect."""
    candidate = top_suspect(summary, judged)
    # A term that predicts the label is often genuine. A usual suspect that moves the model seldom is.
    moving = [term for term in moving_suspects(summary) if term not in judged]
    if not moving:
        return _suspicion(candidate, summary["corpus"]) if candidate else _no_suspect(summary)
    which = "it" if len(moving) == 1 else "any one of them"
    answer = f"Most suspect: {listed(moving, 3)}. Adding {which} to a text moves the model's score."
    if candidate:
        answer += f" In the data, {shortened(candidate['term'], 40)} stands out most."
    return answer


def _suspicion(candidate: Mapping[str, Any], corpus: Mapping[str, Any]) -> str:
    """Return a candidate's figures in the data, and what the model does with it if that is why it is listed."""
    label = candidate["label"]
    rows = counted(candidate["rows"], "training row")
    shares = f"{percent(candidate['label_share'], 0)} of its {rows} are '{label}'"
    if label_rows := corpus["labels"].get(label):
        shares += f", against {percent(label_rows / corpus['rows'], 0)} of all rows"
    answer = f"Most suspect: {shortened(candidate['term'], 40)}. {shares}."

    why = candidate["why"]
    if candidate["listed_for"] == ListedFor.RELIANCE:
        answer += f" {why.capitalize()} to '{label}'."
    elif candidate["listed_for"] == ListedFor.ERRORS:
        answer += f" The model errs there: {why}."
    return answer


def _no_suspect(summary: Mapping[str, Any]) -> str:
    """Return the answer where no term is significant, or those that are have been judged."""
    if summary["significant"]:
        return f"{counted(summary['significant'], 'term')} predict the label beyond chance."
    answer = "No term is significant. None predicts the label more than chance could."
    if summary["candidates"]:
        answer += f" The nearest is {shortened(summary['candidates'][0]['term'], 40)}."
    return answer
