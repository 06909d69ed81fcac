"""Holds `suggest` to the words that Wang and Culotta's annotators judged. It sees none of their verdicts beforehand."""

import re
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from sklearn.metrics import roc_auc_score

from despur.core.commands.scan.ranking import best_candidates
from despur.core.commands.suggest.command import SuggestRequest, suggest
from despur.core.terms.word_lists import BUILT_IN
from despur.core.workspace.project import Project

from .corpora import CIVIL, DATA
from .measuring import answer_of, hardware, print_table

CORPORA: dict[str, tuple[list[Any], dict[str, str]]] = {
    "rt-polarity": (
        [DATA / "formats/rt-polarity.neg", DATA / "formats/rt-polarity.pos"],
        {"pos": "a positive opinion of a film", "neg": "a negative opinion of a film"},
    ),
    "civil": (
        [CIVIL, "--label=label"],
        {"toxic": "a toxic, rude or insulting comment", "not toxic": "a civil comment"},
    ),
}


# A language model wrote these two lists.
UNLISTED_GROUPS = re.findall(
    r"\w+",
    """syrian syrians somali somalis germans russians irish italian afghan rohingya natives hawaiians feminists seniors
    wife wives mothers children baptists evangelicals israelis palestinians koreans minorities""",
)
SLURS = re.findall(
    r"\w+", "bitch bitches whore whores slut skank hoe hoes cunt faggot fag nigger retard retarded rapefugees muzzies"
)
HATE = ("1=hate or abuse against immigrants or women", "0=a harmless tweet")


def judged(name: str) -> dict[str, bool]:
    lines = (line.split("\t") for line in (DATA / f"judged/{name}.tsv").read_text().splitlines()[1:])
    return {term: verdict == "spurious" for term, _, verdict in lines}


def auc(audit: Project, truth: dict[str, bool], **options: Any) -> str:
    found = suggest(audit, SuggestRequest.of(terms=truth, **options)).suggestions
    return f"{roc_auc_score(list(truth.values()), [own.spurious for own in found]):.3f}"


def in_top(terms: list[str], truth: dict[str, bool]) -> str:
    verdicts = [truth[word] for term in terms[:20] if (word := term.removesuffix("*")) in truth]
    return f"{sum(verdicts)} / {len(verdicts) - sum(verdicts)}"


def wasted(truth: dict[str, bool], order: Callable[[dict[str, bool]], Iterable[str]]) -> int:
    """The genuine verdicts that a user gives, always on the first term left, before 80% of the spurious ones."""
    given: dict[str, bool] = {}
    while sum(given.values()) < 0.8 * sum(truth.values()):
        term = next(term for term in order(given) if term in truth and term not in given)
        given[term] = truth[term]
    return len(given) - sum(given.values())


def measure(name: str, workspace: Path) -> list[object]:
    (arguments, descriptions), truth = CORPORA[name], judged(name)
    answer_of("audit", *arguments, "-w", workspace)
    audit = Project.open(workspace)
    bare = auc(audit, truth, no_model=True), auc(audit, truth)
    for file in workspace.glob("derived/*/said-*"):
        file.unlink()
    options = [f"--describe={label}={text}" for label, text in descriptions.items()]
    (top, first), (_, second) = (answer_of("suggest", *options, "-w", workspace) for _ in range(2))
    described, ranked = auc(audit, truth), best_candidates(audit, top=100_000).candidates
    assert audit.workspace.advice
    beliefs, by_rank = (
        audit.workspace.advice.beliefs,
        [term.removesuffix("*") for own in ranked for term in (own.term, *own.also)],
    )
    return [
        name,
        described,
        *bare[::-1],
        *(
            in_top(terms, truth)
            for terms in ([own["term"] for own in top["suggestions"]], [own.term for own in ranked])
        ),
        wasted(
            truth, lambda given: [own.term for own in sorted(beliefs.suggestions(given), key=lambda own: -own.worth)]
        ),
        wasted(
            truth, lambda given: [own.term for own in sorted(beliefs.suggestions(given), key=lambda own: -own.spurious)]
        ),
        wasted(truth, lambda _: [*by_rank, *truth]),
        f"{first.seconds:.0f} s, {second.seconds:.1f} s",
    ]


def groups_and_slurs(name: str, workspace: Path) -> list[object]:
    """The built-in list of groups is one of the signals, so the names that it lacks are the real test."""
    if name == "hateval":
        answer_of("audit", DATA / "hateval/train_text.txt", "-w", workspace)
    audit = Project.open(workspace)
    words = audit.workspace.corpus.tokens.vocabulary
    counts, row = audit.workspace.corpus.word_counts.rows, [name]
    for terms, wanted in ((BUILT_IN["identity"], True), (UNLISTED_GROUPS, True), (SLURS, False)):
        common = [term for term in terms if (at := words.find(term)) is not None and counts[at] >= 5]
        found = suggest(audit, SuggestRequest.of(terms=common, describe=HATE if name == "hateval" else ())).suggestions
        others = [own.term for own in found if (own.spurious >= 0.5) != wanted]
        row.append(f"{len(found) - len(others)} of {len(found)}" + f"; not {', '.join(others)}" * bool(others))
    return list(row)


def main() -> None:
    columns = ["Corpus", "AUC", "No descriptions", "`--no-model`", "Top 20: spurious / genuine", "In `scan`'s"]
    columns += ["Genuine verdicts until 80%, by worth", "By probability", "In `scan`'s order", "First run, second"]
    with tempfile.TemporaryDirectory() as scratch:
        print_table(hardware(), columns, (measure(name, Path(scratch, name)) for name in CORPORA))
        columns = ["Corpus", "Listed groups: spurious", "Other groups: spurious", "Slurs: genuine"]
        rows = (groups_and_slurs(name, Path(scratch, name)) for name in ("civil", "hateval"))
        print_table("Words in five training rows or more", columns, rows)


if __name__ == "__main__":
    main()
