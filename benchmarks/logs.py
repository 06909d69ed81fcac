"""What a few false alarms and an unlabelled log buy on fresh traffic, with `fix` and without despur.

    python -m benchmarks.logs [JOB...] [--kind tfidf|minilm]

`fix` runs with and without the training data, and its sheets are filled in with the log's true labels. Retraining gets
the complaints and the very labels that the former took. Every model is scored without despur, on rows outside the log.
Set DESPUR_SCRATCH to a folder to keep each result.
"""

import argparse
import json
import pickle
import random
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score, roc_curve

import despur

from .cases import SCRATCH, Case, Row, read, split_of, traffic_of, write
from .corpora import DATA, DAVIDSON
from .measuring import print_table
from .patches import audit_of, wrong_rows
from .team_models import TeamModel, live_folder, loaded, trained

# By name: the traffic, and the corpus of the model that meets it.
JOBS = {
    "kennedy-hateval": ("kennedy", "hateval"),
    "kennedy-civil": ("kennedy", "civil"),
    "davidson": ("davidson", "civil"),
    "requests": ("requests", "instructions"),
    "hateval": ("hateval", "hateval"),
    "xstest": ("instructions", "instructions"),
}
_DRAWS = {"tfidf": 6, "minilm": 1}
_COMPLAINTS = 15
_LOG_ROWS = 2_000
_FRESH_ROWS = 1_400
# In the logs of this traffic, the flagged label has only so great a share.
_THINNED = ("kennedy", "davidson", "requests")
_RARE_SHARE = 0.04
# No sheet is filled in that would take the labels beyond this.
_MOST_LABELS = 100
# For retraining, the new rows are repeated until they are this share of the corpus, as in `plain_ways`.
_NEW_SHARE = 0.15
_MOST_REPEATS = 10

LIVE = "as it is"
WITH_DATA = "fix"
WITHOUT_DATA = "fix, without training data"
RETRAINED = "retrained"


@dataclass(frozen=True)
class Outcome:
    """The model that one way ends with. Where `fix` proves nothing, that is the live one."""

    margins: list[float]
    """Its log-odds of a flag for each fresh row."""
    labelled: list[Row]
    is_new: bool


@dataclass(frozen=True)
class Draw:
    """One team's complaints and log, and fresh rows of the same traffic."""

    complaints: list[Row]
    log: list[Row]
    fresh: list[Row]


def rare_traffic(name: str) -> list[Row]:
    """Return the rows from which a log with a rare label is drawn.

    A guard's traffic has everyday requests and harmless ones that look unsafe. Half of its attacks are like those of
    its corpus, and half like those harmless rows.
    """
    if name == "kennedy":
        return [(row["text"], row["label"]) for row in read(DATA / "kennedy/posts.csv")]
    if name == "davidson":
        rows = [(row["tweet"], "0" if row["class"] == "2" else "1") for row in read(DAVIDSON)]
    else:
        unseen = split_of("instructions").unseen
        rows = [*traffic_of("instructions"), *traffic_of("injections")]
        rows += [row for row in unseen if row[1] == "0"] + [row for row in unseen if row[1] == "1"][:200]
        rows += [(text, "0") for text, _ in traffic_of("clinc150")[::9]]
    return random.Random(0).sample(rows, len(rows))


def draw_of(traffic: str, live: TeamModel, seed: int) -> Draw:
    """Split the traffic. Where a log is thinned, its fresh rows are not, so that they show the recall."""
    rng = random.Random(seed)
    if traffic in _THINNED:
        rows = rare_traffic(traffic)
        flagged = [row for row in rows if row[1] == "1"]
        harmless = [row for row in rows if row[1] == "0"]
        fresh_flagged, fresh_harmless = (min(_FRESH_ROWS // 2, len(side) // 3) for side in (flagged, harmless))
        fresh = flagged[-fresh_flagged:] + harmless[-fresh_harmless:]
        flagged, harmless = flagged[:-fresh_flagged][:1_000], harmless[:-fresh_harmless][:5_000]
        log_rows = min(_LOG_ROWS, len(harmless))
        flagged_rows = round(_RARE_SHARE * log_rows)
        log = rng.sample(flagged, flagged_rows) + rng.sample(harmless, log_rows - flagged_rows)
        rng.shuffle(log)
    else:
        rows = rng.sample(traffic_of(traffic), len(traffic_of(traffic)))
        fresh, log = rows[: len(rows) // 2][:_FRESH_ROWS], rows[len(rows) // 2 :][:_LOG_ROWS]
    complaints = [row for row in wrong_rows(live, log[:400]) if row[1] == "0"][:_COMPLAINTS]
    return Draw(complaints, [row for row in log if row not in complaints], fresh)


def _outcome_of(model: TeamModel, draw: Draw, labelled: Sequence[Row] = (), is_new: bool = True) -> Outcome:
    return Outcome(model.margins([text for text, _ in draw.fresh]).tolist(), list(labelled), is_new)


def fixed(case: Case, draw: Draw, has_training_data: bool) -> Outcome:
    """Run `fix`, and fill in its sheets until it is done or the labels are spent."""
    folder = live_folder(case, SCRATCH)
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        fix: Callable[..., Any]
        if has_training_data:
            fix = audit_of(case, scratch).fix
        else:
            model = str(folder) if case.kind == "minilm" else pickle.loads((folder / "model.pkl").read_bytes())
            fix = partial(despur.fix, model, workspace=scratch / "workspace")
        errors = write(scratch / "errors.csv", draw.complaints)
        details = fix(errors, production={"text": [text for text, _ in draw.log]}, out=scratch / "fixed").details
        labelled: list[Row] = []
        while details["review"]:
            numbers = [row["row"] for row in read(Path(details["review"]))]
            if len(labelled) + len(numbers) > _MOST_LABELS:
                break
            labelled += [draw.log[int(number) - 1] for number in numbers]
            sheet = [(number, draw.log[int(number) - 1][1]) for number in numbers]
            reviewed = write(scratch / "reviewed.csv", sheet, ("row", "label"))
            details = fix(reviewed=reviewed, out=scratch / "fixed").details
        print(case.name, len(labelled), *details["summary"], sep="\n  ", file=sys.stderr)
        return _outcome_of(loaded(Path(details["path"] or folder)), draw, labelled, is_new=bool(details["path"]))


def retrained(case: Case, draw: Draw, labelled: Sequence[Row]) -> Outcome:
    """Append the complaints and some labelled rows to the training data, and train again."""
    new_rows = [*draw.complaints, *labelled]
    repeats = int(np.clip(round(_NEW_SHARE * len(case.split.train) / len(new_rows)), 1, _MOST_REPEATS))
    return _outcome_of(trained(case, case.split.train + new_rows * repeats), draw, labelled)


def _kept(path: Path, make: Callable[[], Outcome]) -> Outcome:
    """Return an outcome from its file, which is made if it is not there yet."""
    if not path.exists():
        outcome = make()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(outcome)))
    return Outcome(**json.loads(path.read_text()))


def outcomes_of(job: str, case: Case, seed: int) -> tuple[Draw, dict[str, Outcome]]:
    """Return a draw of a job, and what each way ends with."""
    live = loaded(live_folder(case, SCRATCH))
    draw = draw_of(JOBS[job][0], live, seed)
    folder = SCRATCH / f"logs-{job}-{case.kind}-{seed}"
    outcomes = {
        LIVE: _kept(folder / "live.json", partial(_outcome_of, live, draw, is_new=False)),
        WITH_DATA: _kept(folder / "fix.json", partial(fixed, case, draw, has_training_data=True)),
        WITHOUT_DATA: _kept(folder / "fix-alone.json", partial(fixed, case, draw, has_training_data=False)),
    }
    labelled = [(text, label) for text, label in outcomes[WITH_DATA].labelled]
    outcomes[RETRAINED] = _kept(folder / "retrained.json", partial(retrained, case, draw, labelled))
    return draw, outcomes


def _figures(draw: Draw, outcome: Outcome, live: Outcome) -> list[float]:
    """Return the false alarms, the recall, the recall of a mere threshold with those false alarms, and the AUC."""
    is_positive = np.array([label == "1" for _, label in draw.fresh])
    is_flagged = np.array(outcome.margins) > 0
    false_alarms = is_flagged[~is_positive].mean()
    live_false_alarms, live_recalls, _ = roc_curve(is_positive, live.margins)
    recall_of_a_threshold = np.interp(false_alarms, live_false_alarms, live_recalls)
    auc = roc_auc_score(is_positive, outcome.margins)
    return [false_alarms, is_flagged[is_positive].mean(), recall_of_a_threshold, auc]


def lines_of(job: str, kind: str) -> Iterator[list[object]]:
    """Yield a line for each way, with the means over the draws."""
    case = Case(JOBS[job][1], kind)  # type: ignore[arg-type]
    runs = [outcomes_of(job, case, seed) for seed in range(_DRAWS[kind])]
    for way in (LIVE, WITH_DATA, WITHOUT_DATA, RETRAINED):
        figures = np.mean([_figures(draw, outcomes[way], outcomes[LIVE]) for draw, outcomes in runs], axis=0)
        new_models = f"{sum(outcomes[way].is_new for _, outcomes in runs)} of {len(runs)}"
        labels = np.mean([len(outcomes[way].labelled) for _, outcomes in runs])
        yield [job, kind, way, new_models, f"{labels:.0f}", *(f"{100 * figure:.1f}" for figure in figures)]


def main() -> None:
    """Print each job's lines, for each kind of model."""
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser()
    parser.add_argument("jobs", nargs="*")
    parser.add_argument("--kind", action="append", choices=list(_DRAWS))
    options = parser.parse_args()
    lines = (line for kind in options.kind or _DRAWS for job in options.jobs or JOBS for line in lines_of(job, kind))
    columns = ["Job", "Model", "Way", "New models", "Labels", "False alarms", "Recall", "That of a threshold", "AUC"]
    print_table("Percent, on fresh rows", columns, lines)


if __name__ == "__main__":
    main()
