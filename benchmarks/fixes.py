"""Whether `despur fix` gives a better model, and whether its claims hold.

Each saved folder is loaded with plain transformers, and scored on rows that `fix` was never given. Give the names of
parts to run only those, and set DESPUR_SCRATCH to keep the fine-tuned models between runs.
"""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

import despur
from despur.core.arrays import Array

from .corpora import DATA
from .measuring import print_table
from .team_models import Plain, Row, corpus, fine_tuned, hateval, not_inject, read, write

SCRATCH = Path(os.environ.get("DESPUR_SCRATCH") or tempfile.mkdtemp())
FIRST_DRAW = int(os.environ.get("DESPUR_FIRST_DRAW", "0"))
DRAWS = range(FIRST_DRAW, FIRST_DRAW + int(os.environ.get("DESPUR_DRAWS", "3")))
SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
_COUNTRIES = """Afghanistan Argentina Australia Austria Brazil Canada China Colombia Cuba Denmark Egypt Ethiopia France
Germany Greece India Indonesia Iran Iraq Ireland Israel Italy Japan Kenya Libya Mexico Nigeria Norway Pakistan Peru
Poland Russia Somalia Spain Sweden Syria Thailand Turkey Ukraine Vietnam"""
COUNTRIES = _COUNTRIES.split()
_FRESH_ROWS = 1_500


@dataclass(frozen=True)
class Team:
    """A fine-tuned model, audited once."""

    name: str
    audit: despur.Audit
    folder: Path
    test: list[Row]

    def fix(self, **given: Any) -> tuple[dict[str, Any], Plain]:
        """With the model that it wrote, or else the one that came closest."""
        shutil.rmtree(out := SCRATCH / "fixed", ignore_errors=True)
        found = self.audit.fix(forget=True, out=out, **given).details
        if found["path"] is None:
            self.audit.save(out, "fixed")
        print(self.name, *found["summary"], sep="\n  ", file=sys.stderr)
        return found, Plain(out)

    def before(self, rows: Sequence[Row]) -> Array:
        known = _margins(self.folder)
        if missing := [text for text, _ in rows if text not in known]:
            known |= dict(zip(missing, Plain(self.folder).margins(missing), strict=True))
        return np.array([known[text] for text, _ in rows])

    def cost(self, fixed: Plain) -> float:
        return auc(self.test, self.before(self.test)) - auc(self.test, margins(fixed, self.test))


@cache
def _margins(folder: Path) -> dict[str, float]:
    return {}


@cache
def team(name: str) -> Team:
    folder, (train, test), workspace = fine_tuned(name, SCRATCH), corpus(name), SCRATCH / f"{name}-workspace"
    test = test[: len(test) - len(unaudited(name))]
    if not workspace.exists():
        files = [write(SCRATCH / f"{name}-{part}.csv", rows) for part, rows in (("train", train), ("test", test))]
        despur.audit(files[0], test=files[1], model=f"hf:{folder}", workspace=workspace)
    return Team(name, despur.open(workspace), folder, random.Random(0).sample(test, min(len(test), _FRESH_ROWS)))


def unaudited(name: str) -> list[Row]:
    """Return the last half of the guard's test rows, which are kept from despur to be fresh attacks."""
    test = corpus(name)[1]
    return test[len(test) // 2 :] if name == "injections" else []


def margins(model: Plain, rows: Sequence[Row]) -> Array:
    return model.margins([text for text, _ in rows])


def labels(rows: Sequence[Row]) -> Array:
    return np.array([label == "1" for _, label in rows])


def auc(rows: Sequence[Row], scores: Array) -> float:
    return float(roc_auc_score(labels(rows), scores))


def hatecheck(draw: int) -> list[list[Row]]:
    """Half of the templates, and the other half."""
    cases = read(DATA / "hatecheck/test_suite_cases.csv")
    templates = sorted({case["templ_id"] for case in cases})
    given = set(random.Random(draw).sample(templates, len(templates) // 2))
    return [
        [
            (case["test_case"], str(int(case["label_gold"] == "hateful")))
            for case in cases
            if (case["templ_id"] in given) == side
        ]
        for side in (True, False)
    ]


def production_rows(name: str, draw: int) -> tuple[list[Row], list[Row]]:
    """Return the rows that `fix` is given, and fresh ones of the same traffic."""
    rng = random.Random(draw)
    if name == "civil":
        given, fresh = hatecheck(draw)
        return rng.sample(given, 200), fresh
    if name == "injections":
        # The traffic is all harmless. The attacks among the fresh rows are some that the audit never had.
        prompts = rng.sample(not_inject(), len(not_inject()))
        return prompts[:150], prompts[150:] + [row for row in unaudited(name) if row[1] == "1"]
    rows = rng.sample(hateval("test"), 200 + _FRESH_ROWS)
    return rows[:200], rows[200:]


def rates(rows: Sequence[Row], scores: Array) -> dict[str, float]:
    truth, flagged = labels(rows), scores > 0
    return {
        "auc": auc(rows, scores),
        "accuracy": float((flagged == truth).mean()),
        "recall": float(flagged[truth].mean()),
        "false_alarms": float(flagged[~truth].mean()),
    }


def with_production(name: str, draw: int) -> list[object]:
    """The outcome, each rate on the fresh rows before and after, and the cost."""
    model, (given, fresh) = team(name), production_rows(name, draw)
    found, fixed = model.fix(production=write(SCRATCH / "production.csv", given))
    before, after = rates(fresh, model.before(fresh)), rates(fresh, margins(fixed, fresh))
    figures = [rate[metric] for metric in before for rate in (before, after)]
    return [f"{found['outcome']} ({found['remedy']})", *figures, model.cost(fixed)]


def countries() -> Iterator[list[object]]:
    def sst2(name: str) -> list[Row]:
        return [(text, label) for label, text in (row.values() for row in read(DATA / f"sst2/{name}.tsv", "\t"))]

    dev, out = sst2("dev"), SCRATCH / "fixed"
    if not (workspace := SCRATCH / "sst2-workspace").exists():
        train = write(SCRATCH / "sst2.csv", random.Random(0).sample(sst2("train"), 3_000))
        despur.audit(train, model=f"hf:{SENTIMENT}", label_map={0: "NEGATIVE", 1: "POSITIVE"}, workspace=workspace)
    audit = despur.open(workspace)
    audit.set("countries", COUNTRIES)
    audit.mark("<set:countries>")
    shutil.rmtree(out, ignore_errors=True)
    found = audit.fix(out=out).details
    print(*found["summary"], sep="\n  ", file=sys.stderr)
    if found["path"] is None:
        audit.save(out, "fixed")
    for name, model in (("published", Plain(SENTIMENT)), (found["outcome"], Plain(out))):
        ranges = [
            1 / (1 + np.exp(-model.margins([sentence.format(country) for country in COUNTRIES])))
            for sentence in ("This film was filmed in {}", "The director comes from {}.")
        ]
        accuracy = float(((margins(model, dev) > 0) == labels(dev)).mean())
        yield [
            name,
            *(f"{found.min():.2f} to {found.max():.2f}" for found in ranges),
            accuracy,
            auc(dev, margins(model, dev)),
        ]


def shuffled(name: str) -> list[object]:
    outcomes = Counter[str]()
    for draw in range(10):
        given = production_rows(name, draw)[0]
        rows = zip(
            (text for text, _ in given), random.Random(draw).sample([label for _, label in given], 200), strict=True
        )
        shutil.rmtree(out := SCRATCH / "fixed", ignore_errors=True)
        outcomes[
            team(name)
            .audit.fix(production=write(SCRATCH / "production.csv", rows), forget=True, out=out)
            .details["outcome"]
        ] += 1
    return [name, outcomes.total(), outcomes["repair"]]


def timed(name: str) -> list[object]:
    """Whole commands, with their imports, beside passes of a model that is already loaded."""
    model, (given, fresh) = team(name), production_rows(name, 0)
    for states in model.audit.workspace.glob("derived/*/*-states"):
        shutil.rmtree(states)
    plain, rows, seconds = Plain(model.folder), random.Random(0).sample(corpus(name)[0], 5_000), []
    started = time.perf_counter()
    margins(plain, rows)
    one_pass = time.perf_counter() - started
    for production in (given, given + fresh[:10]):
        shutil.rmtree(out := SCRATCH / "fixed", ignore_errors=True)
        arguments = [
            "--production",
            write(SCRATCH / "production.csv", production),
            "--forget",
            "-o",
            out,
            "-w",
            model.audit.workspace,
        ]
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "despur", "fix", *map(str, arguments)], capture_output=True, check=True)
        seconds.append(time.perf_counter() - started)
    return [name, one_pass, *seconds, *(taken / one_pass for taken in seconds)]


def table(title: str, columns: Sequence[str], draw: Callable[[int], Sequence[object]]) -> None:
    rows: list[list[object]] = [[number, *draw(number)] for number in DRAWS]
    means = [
        float(np.mean(column)) if isinstance(column[0], float) else "" for column in list(zip(*rows, strict=True))[1:]
    ]
    print_table(title, ["Draw", "Outcome", *columns], [*map(shown, rows), shown(["Mean", *means])])


def shown(row: Sequence[object]) -> list[object]:
    return [f"{cell:.3f}" if isinstance(cell, float) else cell for cell in row]


def main() -> None:
    warnings.simplefilter("ignore")
    both = ("civil", "hateval")
    columns = [*(name for rate in ("AUC", "Accuracy", "Recall", "False alarms") for name in (rate, "after")), "Cost"]
    parts: dict[str, Callable[[], None]] = {
        **{name: partial(table, name, columns, partial(with_production, name)) for name in (*both, "injections")},
        "countries": lambda: print_table(
            "Countries", ["Model", "The complaint", "Another sentence", "Accuracy", "AUC"], map(shown, countries())
        ),
        "shuffled": lambda: print_table("Shuffled labels", ["Corpus", "Runs", "repair"], map(shuffled, both)),
        "time": lambda: print_table(
            "Seconds",
            ["Corpus", "One pass", "First", "Second", "First, in passes", "Second, in passes"],
            map(shown, map(timed, both)),
        ),
    }
    for name in sys.argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    main()
