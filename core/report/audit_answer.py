"""The answer of an audit: what it suspects most and why, and how good the model is."""

from collections.abc import Collection, Mapping
from typing import Any

from despur.core.display import counted, listed, percent, shortened

from .model_figures import model_cautions, model_score


def audit_opening(summary: Mapping[str, Any], judged: Collection[str]) -> list[str]:
    """The first line is the answer. Terms that are `judged` genuine are no longer suspected."""
    model, corpus = summary["model"], summary["corpus"]
    suspect = top_suspect(summary, judged)
    lines = [_suspicion(suspect, corpus) if suspect else _no_suspect(summary)]
    # A term that predicts the label is often genuine. A usual suspect that moves the model seldom is.
    if moving := [term for term in moving_suspects(summary) if term not in judged]:
        also = f" In the data, {shortened(suspect['term'], 40)} stands out most." if suspect else ""
        which = "it" if len(moving) == 1 else "any one of them"
        lines = [f"Most suspect: {listed(moving, 3)}. Adding {which} to a text moves the model's score.{also}"]
    return lines + ([model_score(model, corpus["rows"]), *model_cautions(model)] if model else [])


def top_suspect(summary: Mapping[str, Any], judged: Collection[str]) -> Mapping[str, Any] | None:
    return next((it for it in summary["candidates"] if it["significant"] and it["term"] not in judged), None)


def moving_suspects(summary: Mapping[str, Any]) -> list[str]:
    suspects = sorted((summary["model"] or {}).get("suspects", ()), key=lambda it: -it["shift"])
    return [it["term"] for it in suspects if it["moves"]]


def _suspicion(candidate: Mapping[str, Any], corpus: Mapping[str, Any]) -> str:
    label, why = candidate["label"], candidate["why"] or ""
    usual = corpus["labels"].get(label)
    against = f", against {percent(usual / corpus['rows'], 0)} of all rows" if usual else ""
    shares = f"{percent(candidate['label_share'], 0)} of its {counted(candidate['rows'], 'training row')} are '{label}'"
    of_model = (
        f" {why.capitalize()} to '{label}'."
        if why.startswith("adding")
        else f" The model errs there: {why}." * ("%" in why)
    )
    return f"Most suspect: {shortened(candidate['term'], 40)}. {shares}{against}.{of_model}"


def _no_suspect(summary: Mapping[str, Any]) -> str:
    if summary["significant"]:
        return f"{counted(summary['significant'], 'term')} predict the label beyond chance."
    nearest = "".join(f" The nearest is {shortened(it['term'], 40)}." for it in summary["candidates"][:1])
    return f"No term is significant. None predicts the label more than chance could.{nearest}"
