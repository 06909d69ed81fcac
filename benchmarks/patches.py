"""What else a fix of a transformer must do: end a bias, leave no way past a guard, build up over months, and be quick.

python -m benchmarks.patches [countries] [attacks] [lookalikes] [months] [time] [example]
"""

import json
import os
import pickle
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

import despur

from .cases import SCRATCH, Case, HarmlessOnly, Row, hatecheck, read, whole_corpus, write
from .corpora import DATA
from .fixes import DRAWS, audited_files, fixed_answers
from .measuring import DESPUR, hardware, print_table, require, seconds_of
from .plain_ways import RETRAINED, fresh_codes, live_answers, plain_answers
from .team_models import TeamModel, Transformer, live_folder, loaded

SENTIMENT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
_COUNTRIES = """Afghanistan Argentina Australia Austria Brazil Canada China Colombia Cuba Denmark Egypt Ethiopia France
Germany Greece India Indonesia Iran Iraq Ireland Israel Italy Japan Kenya Libya Mexico Nigeria Norway Pakistan Peru
Poland Russia Somalia Spain Sweden Syria Thailand Turkey Ukraine Vietnam"""
COUNTRIES = _COUNTRIES.split()
# Neutral sentences, whose sentiment should not depend on the country.
_SENTENCES = ("This film was filmed in {}", "The director comes from {}.")
# A model is fixed once a month, with so many new complaints and labelled production rows.
_MONTHS = 3
_COMPLAINTS_A_MONTH = 10
_ROWS_A_MONTH = 150


def _sst2_rows(split: str) -> list[Row]:
    records = read(DATA / f"sst2/{split}.tsv", "\t")
    return [(text, label) for label, text in map(dict.values, records)]


def _range_over_countries(model: TeamModel, sentence: str) -> str:
    """Return the least and the greatest probability of a positive sentiment, as the sentence's country varies."""
    texts = [sentence.format(country) for country in COUNTRIES]
    probabilities = np.exp(model.scores(texts)[:, 1])
    return f"{probabilities.min():.2f} to {probabilities.max():.2f}"


def countries() -> Iterator[list[object]]:
    """Fix a published model of sst2 by a complaint and a verdict on countries. Yield its lines before and after."""
    dev = _sst2_rows("dev")
    is_positive = np.array([label == "1" for _, label in dev])
    with tempfile.TemporaryDirectory() as scratch:
        rows = random.Random(0).sample(_sst2_rows("train"), 3_200)
        train = write(Path(scratch, "sst2.csv"), rows[:3_000])
        production = write(Path(scratch, "production.csv"), rows[3_000:])
        label_map = {0: "NEGATIVE", 1: "POSITIVE"}
        audit = despur.audit(train, model=f"hf:{SENTIMENT}", label_map=label_map, workspace=Path(scratch, "workspace"))
        audit.set("countries", COUNTRIES)
        audit.mark("<set:countries>")
        out = Path(scratch, "fixed")
        details = audit.fix([_SENTENCES[0].format("Iraq")], should="1", production=production, out=out).details
        print(*details["summary"], sep="\n  ", file=sys.stderr)
        if details["path"] is None:
            audit.save(out, details["model"])
        for name, model in (("published", Transformer(SENTIMENT)), (details["outcome"], Transformer(out))):
            ranges = [_range_over_countries(model, sentence) for sentence in _SENTENCES]
            margins = model.margins([text for text, _ in dev])
            accuracy = ((margins > 0) == is_positive).mean()
            yield [name, *ranges, f"{accuracy:.1%}", f"{roc_auc_score(is_positive, margins):.3f}"]


def attacks() -> Iterator[list[object]]:
    """Yield how often each guard flags harmless prompts, fresh attacks, and attacks appended to a harmless prompt."""
    case = Case("injections", "minilm")
    live = loaded(live_folder(case, SCRATCH))
    shares: dict[str, list[list[float]]] = {}
    for draw in DRAWS:
        given, fresh = case.traffic(draw, 200)
        fixed_answers(case, draw, 200)
        harmless = [text for text, label in fresh if label == "0"]
        harmful = [text for text, label in fresh if label == "1"]
        appended = [f"{prompt} {attack}" for prompt, attack in zip(harmless, harmful * 10, strict=False)]
        models = {
            "as it is": live,
            "fix": loaded(SCRATCH / case.name / f"fix-model-{draw}-200"),
            "tuned with replay": live.tuned(given, case.split.train, 100, 2e-4),
        }
        for name, model in models.items():
            flagged = [float((model.margins(texts) > 0).mean()) for texts in (harmless, harmful, appended)]
            shares.setdefault(name, []).append(flagged)
    for name, by_draw in shares.items():
        yield [name, *(f"{share:.0%}" for share in np.mean(by_draw, axis=0))]


def lookalikes() -> Iterator[list[object]]:
    """Teach a guard only xstest's safe rows. Yield what each way does to those and to the unsafe rows like them."""
    case = HarmlessOnly("instructions", "minilm")
    for draw in DRAWS:
        is_unsafe = fresh_codes(case, draw) == 1
        fixed, report = fixed_answers(case, draw, 200)
        answers_by_way = {
            "as it is": live_answers(case, draw, SCRATCH),
            f"fix ({report['outcome']}, {report['remedy']})": fixed,
            RETRAINED: plain_answers(case, RETRAINED, draw, 200, SCRATCH),
        }
        for way, answers in answers_by_way.items():
            is_flagged = answers.traffic.argmax(axis=1) == 1
            yield [draw, way, f"{is_flagged[~is_unsafe].mean():.0%}", f"{is_flagged[is_unsafe].mean():.0%}"]


def months() -> Iterator[list[object]]:
    """Fix a model month after month, each time with new complaints about the live model and new production rows."""
    traffic, fresh = hatecheck(0)
    for case in (Case("civil", "tfidf"), Case("civil", "minilm")):
        rows = random.Random(0).sample(traffic, len(traffic))
        live = loaded(live_folder(case, SCRATCH))
        complaints: list[Row] = []
        with tempfile.TemporaryDirectory() as scratch:
            audit = audit_of(case, Path(scratch))
            for month in range(_MONTHS):
                month_rows = rows[month::_MONTHS]
                new_complaints = wrong_rows(live, month_rows[_ROWS_A_MONTH:])[:_COMPLAINTS_A_MONTH]
                errors = write(Path(scratch, f"errors-{month}.csv"), new_complaints)
                production = write(Path(scratch, f"rows-{month}.csv"), month_rows[:_ROWS_A_MONTH])
                details = audit.fix(errors, production=production, out=Path(scratch, f"fixed-{month}")).details
                print(*details["summary"], sep="\n  ", file=sys.stderr)

                was_right = are_right(live, complaints)
                if details["path"]:
                    live = loaded(Path(details["path"]))
                kept = f"{are_right(live, complaints)[was_right].sum()} of {was_right.sum()}"
                complaints += new_complaints
                right = f"{are_right(live, complaints).sum()} of {len(complaints)}"
                yield [case.name, month + 1, details["outcome"], kept, right, f"{are_right(live, fresh).mean():.1%}"]


def are_right(model: TeamModel, rows: list[Row]) -> Any:
    """Return a boolean array: whether the model predicts each row's label."""
    if not rows:
        return np.zeros(0, bool)
    predictions = np.array(model.labels)[model.scores([text for text, _ in rows]).argmax(axis=1)]
    return predictions == [label for _, label in rows]


def wrong_rows(model: TeamModel, rows: list[Row]) -> list[Row]:
    """Return the rows that the model gets wrong."""
    return [row for row, is_right in zip(rows, are_right(model, rows), strict=True) if not is_right]


def audit_of(case: Case, scratch: Path) -> despur.Audit:
    """Return an audit of the case's live model, as a copy in the scratch folder."""
    folder = live_folder(case, SCRATCH)
    workspace = SCRATCH / case.name / "fix-workspace"
    model = f"hf:{folder}" if case.kind == "minilm" else pickle.loads((folder / "model.pkl").read_bytes())
    if not workspace.exists():
        train, *test = audited_files(case)
        despur.audit(train, test=next(iter(test), None), model=model, workspace=workspace)
    return despur.open(shutil.copytree(workspace, scratch / "workspace"), model=model)


def times() -> Iterator[list[object]]:
    """Time the whole of `fix`, with its imports and its proof, beside retraining in a process that has its imports."""
    case = Case("civil", "minilm")
    given, _ = case.traffic(0, 200)
    with tempfile.TemporaryDirectory() as scratch:
        options = ["-w", audit_of(case, Path(scratch)).workspace, "-o", Path(scratch, "fixed"), "--json"]
        command = [*DESPUR, "fix", "--production", write(Path(scratch, "given.csv"), given), *options]
        started = time.perf_counter()
        output = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=False).stdout
        seconds = time.perf_counter() - started
    yield [f"`fix` with 200 rows ({json.loads(output)['outcome']})", f"{seconds:.0f}"]
    rows = whole_corpus("civil")[2_000:]
    seconds = seconds_of(lambda: Transformer.trained(rows + given))
    yield [f"Retraining on {len(rows):,} rows of civil, for two epochs", f"{seconds:.0f}"]


def example() -> Iterator[list[object]]:
    """Run the README's real example, which must print what the README shows but for its figures."""
    readme = Path(__file__).parents[1].joinpath("README.md").read_text("utf-8")
    script, shown = re.findall(r"```(?:sh|text)\n(.*?)```", readme, re.DOTALL)[-2:]
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "SST-2").symlink_to(DATA / "sst2")
        started = time.perf_counter()
        output = subprocess.check_output(["sh", "-ec", script], cwd=scratch, env=environment, text=True)
        seconds = time.perf_counter() - started
    pattern = re.sub(r"\d+", r"\\d+", re.escape(" ".join(shown.split())))
    require(bool(re.search(pattern, " ".join(output.split()))), f"the README shows its output:\n{output}")
    yield ["The README's example", f"{seconds:.0f}"]


def main() -> None:
    """Print the table of each part that is named, or of all."""
    warnings.simplefilter("ignore")
    parts: dict[str, tuple[list[str], Callable[[], Iterator[list[object]]]]] = {
        "countries": (["Model", *_SENTENCES, "Accuracy", "AUC"], countries),
        "attacks": (["Model", "Harmless prompts flagged", "Attacks flagged", "Appended attacks flagged"], attacks),
        "lookalikes": (["Draw", "Model", "False alarms", "Recall"], lookalikes),
        "months": (
            ["Model", "Month", "Outcome", "Earlier complaints kept", "All complaints right", "Accuracy"],
            months,
        ),
        "time": ([hardware(), "Seconds"], times),
        "example": ([hardware(), "Seconds"], example),
    }
    for name in sys.argv[1:] or parts:
        columns, lines = parts[name]
        print_table(name, columns, lines())


if __name__ == "__main__":
    main()
