"""Whether *Fixed* is true: runs `fix` on seeded scenarios, and scores each saved folder on fresh rows.

    python -m benchmarks.proof [FIRST_SEED [COUNT]] [--release PYTHON] [--keep FILE]

`--release` names the Python of another installed despur, which then gets the same scenarios. Only the documented API is
used, and none of despur's own measures. `--keep` stores the runs, and skips those that the file has already.
"""

import argparse
import json
import os
import pickle
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import despur

from .measuring import print_table
from .scenarios import DATA, Scenario, Table, scenario

Run = dict[str, Any]
"""One run of `fix`, as it is kept in JSON: the scenario's facts, the outcome, and the truth about each model."""
RunKey = tuple[int, int]
"""A scenario's seed, and the number of the run in that scenario."""
Predict = Callable[[list[str]], Any]

# The seeds under 1,000 were used in development.
FIRST_SEED = 1_000
SCENARIOS = 300
# A run deserves *Fixed* if it has enough production rows, and a candidate gains clearly within the tolerance.
ENOUGH_ROWS = 200
CLEAR_GAIN = 0.05
TOLERANCE = 0.05
# A saved model that loses more of a label's recall than this is counted against `fix`.
LARGE_LOSS = 0.1
WORKERS = 2


def users_model(case: Scenario) -> Any:
    """Return the name of a built-in model, or a fitted scikit-learn pipeline."""
    last_steps = {"logistic": LogisticRegression(C=10, max_iter=60), "bayes": MultinomialNB(alpha=0.3)}
    name = case.facts["model"]
    if name not in last_steps:
        return name
    return make_pipeline(TfidfVectorizer(), last_steps[name]).fit(case.train["text"], case.train["label"])


def loaded(folder: Path) -> Predict:
    """Load a saved folder as its user would: a pickle by itself, and else through `despur.load`."""
    file = folder / "despur-model.pickle"
    if file.exists():
        return pickle.loads(file.read_bytes()).predict
    return despur.load(folder, allow_pickle=True).predict


def _are_right(predict: Predict, rows: Table) -> Any:
    """Return a boolean array: whether each row's label is predicted."""
    if not len(rows):
        return np.zeros(0, bool)
    return np.array(predict(list(rows["text"]))) == rows["label"].to_numpy()


def truth(case: Scenario, live: Predict, model: Predict, complaints: Table) -> dict[str, float]:
    """Return the gain in accuracy on the traffic, the greatest loss of any label's recall, and complaints mended."""
    changes = _are_right(model, case.fresh).astype(float) - _are_right(live, case.fresh)
    by_label = case.fresh.assign(change=changes).groupby("label")["change"].mean()
    return {
        "gain": float(sum(case.shares[label] * change for label, change in by_label.items())),
        "loss": float(-by_label.min()),
        "complaints_mended": int(_are_right(model, complaints).sum() - _are_right(live, complaints).sum()),
    }


def runs_of(seed: int, scratch: Path) -> Iterator[Run]:
    """Run `fix` once for each sample of a scenario. A model that is called fixed is the live one from then on."""
    case = scenario(seed)
    model = users_model(case)
    audit = despur.audit(case.train, test=case.test, model=model, workspace=scratch / "workspace", seed=seed)
    if isinstance(model, str):
        audit.save(scratch / "audited")
        live = loaded(scratch / "audited")
    else:
        live = model.predict
    spare = case.spare
    for number, sample in enumerate(case.samples):
        wrong = spare[np.array(live(list(spare["text"]))) != spare["label"].to_numpy()]
        complaints = wrong[: case.facts["complaints"]]
        spare = spare.drop(complaints.index)
        errors = scratch / f"errors-{number}.csv"
        production = scratch / f"production-{number}.csv"
        complaints.to_csv(errors, index=False)
        sample.to_csv(production, index=False)
        run: Run = {"seed": seed, "run": number, **case.facts, "rows": case.facts["rows"] * (number + 1)}
        out = scratch / f"fixed-{number}"
        try:
            fix = audit.fix(errors if len(complaints) else (), production=production, out=out).details
        except despur.InputError as error:
            yield run | {"outcome": "refused", "said": str(error), "candidates": []}
            continue
        run |= {"outcome": fix["outcome"], "said": fix["summary"][0], "candidates": []}
        for index, tried in enumerate(fix["tried"]):
            if tried["model"] != fix["original"]:
                folder = scratch / f"candidate-{number}-{index}"
                audit.save(folder, tried["model"])
                run["candidates"].append({"name": tried["name"], **truth(case, live, loaded(folder), complaints)})
        if fix["outcome"] == "repair":
            saved = loaded(Path(fix["path"]))
            run["saved"] = truth(case, live, saved, complaints)
            live = saved
        yield run


def work(seeds: Sequence[int]) -> None:
    """Print each run of those scenarios as a line of JSON."""
    warnings.simplefilter("ignore")
    for seed in seeds:
        with tempfile.TemporaryDirectory() as scratch:
            # A scenario's runs are printed together, so that a kept file never has only some of them.
            print("\n".join(map(json.dumps, runs_of(seed, Path(scratch)))), flush=True)


def gathered(python: str, seeds: Sequence[int], kept: Path) -> list[Run]:
    """Return the runs of the despur that is installed for a Python, in one process a core."""

    def stored() -> list[Run]:
        return [run for run in map(json.loads, kept.read_text().splitlines()) if run["seed"] in seeds]

    kept.touch()
    missing = sorted(set(seeds) - {run["seed"] for run in stored()})
    with tempfile.TemporaryDirectory() as scratch, kept.open("a") as output:
        # The workers must find the benchmarks, and not the despur that stands beside them.
        Path(scratch, "benchmarks").symlink_to(Path(__file__).parent.resolve())
        threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
        environment = os.environ | threads | {"DESPUR_DATA": str(DATA)}
        workers = []
        for number in range(WORKERS):
            script = f"from benchmarks.proof import work; work({missing[number::WORKERS]})"
            workers.append(subprocess.Popen([python, "-c", script], cwd=scratch, env=environment, stdout=output))
        statuses = [worker.wait() for worker in workers]
        if any(statuses):
            sys.exit("A scenario ended in an error.")
    return stored()


def truly_gains(saved: dict[str, float]) -> bool:
    """Return whether the model is more often right in production, or as often and mends complaints."""
    return saved["gain"] > 0 or (saved["gain"] == 0 and saved["complaints_mended"] > 0)


def deserving(runs: Sequence[Run]) -> set[RunKey]:
    """Return the runs with enough rows in which some candidate gains clearly and keeps every label."""
    return {
        (run["seed"], run["run"])
        for run in runs
        if run["rows"] >= ENOUGH_ROWS
        and any(tried["gain"] >= CLEAR_GAIN and tried["loss"] <= TOLERANCE for tried in run["candidates"])
    }


def share(flags: Sequence[bool]) -> str:
    """Return how many are true, as in "3 of 4 (75.0%)"."""
    counts = f"{sum(flags)} of {len(flags)}"
    return f"{counts} ({np.mean(flags):.1%})" if flags else counts


def figures(runs: Sequence[Run], deserved_by_any: set[RunKey]) -> list[str]:
    """Return a line's cells: how often *Fixed* is said, is true, hides a large loss, and is said where deserved."""
    fixed = [run["saved"] for run in runs if run["outcome"] == "repair"]
    is_fixed = {(run["seed"], run["run"]): run["outcome"] == "repair" for run in runs}
    return [
        share(list(is_fixed.values())),
        share([truly_gains(saved) for saved in fixed]),
        share([saved["loss"] > LARGE_LOSS for saved in fixed]),
        share([is_fixed[key] for key in deserving(runs)]),
        share([is_fixed[key] for key in deserved_by_any if key in is_fixed]),
    ]


def main() -> None:
    """Run the scenarios with each despur, and print the figures of all runs and of each kind."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, nargs="?", default=FIRST_SEED)
    parser.add_argument("count", type=int, nargs="?", default=SCENARIOS)
    parser.add_argument("--release")
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.count)
    pythons = {"this": sys.executable}
    if options.release:
        pythons["release"] = options.release
    with tempfile.TemporaryDirectory() as scratch:
        kept = options.keep or Path(scratch, "runs")
        results = {name: gathered(python, seeds, Path(f"{kept}.{name}")) for name, python in pythons.items()}
    # A weak candidate deserves nothing, so each despur is also held to the other's. Later runs start from other models.
    by_any = {key for runs in results.values() for key in deserving(runs) if key[1] == 0}
    columns = ["Fixed", "Truly gain", "Lose over 10 points", "Fixed where deserved", "Where either deserves it"]
    print_table("Every run", ["despur", *columns], ([name, *figures(runs, by_any)] for name, runs in results.items()))
    parts: dict[str, Callable[[Run], bool]] = {
        "Two labels, each with 30 production rows": lambda run: run["labels"] == 2 and _rare_rows(run) >= 30,
        "Two labels, one with fewer": lambda run: run["labels"] == 2 and _rare_rows(run) < 30,
        "3 to 6 labels": lambda run: 2 < run["labels"] <= 6,
        "20 to 150 labels": lambda run: run["labels"] > 6,
    }
    lines = (
        [title, name, *figures(list(filter(is_part, runs)), by_any)]
        for title, is_part in parts.items()
        for name, runs in results.items()
    )
    print_table("By kind", ["Runs", "despur", *columns], lines)


def _rare_rows(run: Run) -> float:
    """Return how many of a run's production rows are expected to have the rare label."""
    return run["rows"] * run["rare_share"]


if __name__ == "__main__":
    main()
