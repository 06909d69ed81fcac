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
from .scenarios import DATA, Scenario, scenario

Run = dict[str, Any]
Predict = Callable[[list[str]], Any]

# The seeds under 1,000 were used in development.
FIRST_SEED, SCENARIOS = 1_000, 300
TOLERANCE, LARGE_LOSS, CLEAR_GAIN, ENOUGH_ROWS = 0.05, 0.1, 0.05, 200
WORKERS = 2


def users_model(case: Scenario) -> Any:
    """Return the name of a built-in model, or a fitted scikit-learn pipeline."""
    last_steps = {"logistic": LogisticRegression(C=10, max_iter=60), "bayes": MultinomialNB(alpha=0.3)}
    if (name := case.facts["model"]) not in last_steps:
        return name
    return make_pipeline(TfidfVectorizer(), last_steps[name]).fit(case.train["text"], case.train["label"])


def loaded(folder: Path) -> Predict:
    """Load a saved folder as its user would: a pickle by itself, and else through `despur.load`."""
    if (file := folder / "despur-model.pickle").exists():
        return pickle.loads(file.read_bytes()).predict
    return despur.load(folder, allow_pickle=True).predict


def truth(case: Scenario, live: Predict, model: Predict, complaints: Any) -> dict[str, float]:
    """Return the gain in accuracy on the traffic, the greatest loss of any label's recall, and complaints mended."""

    def is_right(predict: Predict, rows: Any) -> Any:
        return np.array(predict(list(rows["text"]))) == rows["label"].to_numpy() if len(rows) else np.zeros(0, bool)

    changes = case.fresh.assign(change=1.0 * is_right(model, case.fresh) - is_right(live, case.fresh))
    by_label = changes.groupby("label")["change"].mean()
    return {
        "gain": float(sum(case.shares[label] * change for label, change in by_label.items())),
        "loss": float(-by_label.min()),
        "complaints_mended": int(is_right(model, complaints).sum() - is_right(live, complaints).sum()),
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
        errors, production = scratch / f"errors-{number}.csv", scratch / f"production-{number}.csv"
        complaints.to_csv(errors, index=False)
        sample.to_csv(production, index=False)
        run: Run = {"seed": seed, "run": number, **case.facts, "rows": case.facts["rows"] * (number + 1)}
        try:
            fix = audit.fix(
                errors if len(complaints) else (), production=production, out=scratch / f"fixed-{number}"
            ).details
        except despur.InputError as error:
            yield run | {"outcome": "refused", "said": str(error), "candidates": []}
            continue
        run |= {"outcome": fix["outcome"], "said": fix["summary"][0], "candidates": []}
        for at, tried in enumerate(fix["tried"]):
            if tried["model"] != fix["original"]:
                audit.save(folder := scratch / f"candidate-{number}-{at}", tried["model"])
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
            print("\n".join(map(json.dumps, list(runs_of(seed, Path(scratch))))), flush=True)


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
        calls = [f"from benchmarks.proof import work; work({missing[at::WORKERS]})" for at in range(WORKERS)]
        workers = [subprocess.Popen([python, "-c", it], cwd=scratch, env=environment, stdout=output) for it in calls]
        if any([worker.wait() for worker in workers]):  # noqa: C419
            sys.exit("A scenario ended in an error.")
    return stored()


def truly_gains(saved: dict[str, float]) -> bool:
    """Return whether the model is more often right in production, or as often and mends complaints."""
    return saved["gain"] > 0 or (saved["gain"] == 0 and saved["complaints_mended"] > 0)


def deserving(runs: Sequence[Run]) -> set[tuple[int, int]]:
    """Return the runs with enough rows in which some candidate gains clearly and keeps every label."""
    return {
        (run["seed"], run["run"])
        for run in runs
        if run["rows"] >= ENOUGH_ROWS
        and any(tried["gain"] >= CLEAR_GAIN and tried["loss"] <= TOLERANCE for tried in run["candidates"])
    }


def share(marks: Sequence[bool]) -> str:
    return f"{sum(marks)} of {len(marks)}" + (f" ({np.mean(marks):.1%})" if marks else "")


def figures(runs: Sequence[Run], deserved_by_any: set[tuple[int, int]]) -> list[str]:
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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, nargs="?", default=FIRST_SEED)
    parser.add_argument("count", type=int, nargs="?", default=SCENARIOS)
    parser.add_argument("--release")
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.count)
    pythons = {"this": sys.executable} | ({"release": options.release} if options.release else {})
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
    return run["rows"] * run["rare_share"]


if __name__ == "__main__":
    main()
