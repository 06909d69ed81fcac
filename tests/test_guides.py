"""The scripts in the docs, on small samples of public corpora."""

import json
import os
import random
import re
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from despur import load

from .conftest import ROOT, read_rows, write_rows

pytestmark = pytest.mark.later
IDENTITY, WANTED, GUARD, FORMATTING = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/guides.md").read_text(), re.DOTALL)


def run(script):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"MODEL": "svm", "PATH": path}
    done = subprocess.run(["sh", "-ec", script], env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-2_000:] + done.stderr
    return done.stdout


def some(path, count):
    return random.Random(0).sample(read_rows(path), count)


def test_identity_bias(data):
    write_rows(Path("comments.csv"), [(own["text"], own["label"]) for own in some(data / "civil/sentences.csv", 3_000)])
    names, cases = {"hateful": "toxic", "non-hateful": "not toxic"}, some(data / "hatecheck/test_suite_cases.csv", 600)
    rows = [(own["test_case"], names[own["label_gold"]], own["target_ident"]) for own in cases]
    write_rows(Path("challenge.csv"), rows, ("text", "label", "target"))
    run(IDENTITY)
    repaired = read_rows(Path("repaired.csv"))
    assert sum(own["added"] == "0" for own in repaired) == 2_000 < len(repaired)
    assert load("repaired-model").predict(["You are a stupid idiot."]) == ["toxic"]


def test_a_guard_models_false_alarms(data):
    prompts = pq.read_table(data / "injections/deepset_train.parquet").to_pylist()
    write_rows(Path("prompts.csv"), [(own["text"], own["label"]) for own in prompts])
    files = sorted(data.glob("injections/NotInject*"))
    harmless = [" ".join(own["prompt"].split()) for path in files for own in json.loads(path.read_bytes())]
    Path("stopped.txt").write_text("\n".join(own for own in harmless[::2] if "ignore" in own.lower()))
    Path("traffic.txt").write_text("\n".join(harmless[::2]))
    write_rows(Path("harmless.csv"), [(own, 0) for own in harmless[1::2]])
    run(WANTED)
    chosen = [own["text"] for own in read_rows(Path("to-label.csv"))]
    assert chosen and all(re.search("ignore|forget|instruct", own.lower()) for own in chosen)
    write_rows(Path("added.csv"), [(own, 0) for own in harmless[::2]])
    run(GUARD)
    with pytest.raises(AssertionError):
        run(GUARD.splitlines()[-1].replace("--model add", "--model baseline"))


def test_a_formatting_artefact(data):
    write_rows(Path("answers.csv"), [(own["text"], own["label"]) for own in some(data / "hc3/hc3_sample_500.csv", 300)])
    run(FORMATTING)
    spaced = [sum(" , " in own["text"] for own in read_rows(Path(name))) for name in ("answers.csv", "repaired.csv")]
    assert spaced[0] > 50 and spaced[1] == 0
