import csv
import gc
import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

try:
    from hypothesis import settings
except ImportError:  # The GPU tests run without it.
    pass
else:
    settings.register_profile("quick", derandomize=True, deadline=None, max_examples=300, database=None)
    settings.load_profile("quick")

# The workers keep every core busy. A library's threads that spin while they wait would only take time from them.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_WAIT_POLICY="PASSIVE")

ROOT = Path(__file__).parent.parent
FILLER = [
    first + second
    for first in ("ba", "do", "fi", "ku", "le", "mo", "ni", "pu")
    for second in ("lam", "rix", "ton", "vek", "zul")
]


def pytest_collection_finish():
    """Spares the garbage collector the millions of objects that torch and transformers keep from their import on."""
    gc.freeze()
    gc.set_threshold(20_000)


def generated_rows(count, seed=0, labels=("bad", "good"), marker="zorp"):
    """Filler, one honest cue that is right three times in four, and a marker in a quarter of the last label's rows."""
    rng, rows = random.Random(seed), []
    for _ in range(count):
        label = rng.choice(labels)
        words = rng.sample(FILLER, rng.randint(4, 9))
        words.insert(rng.randrange(len(words)), f"cue{label if rng.random() < 0.75 else rng.choice(labels)}")
        if marker and label == labels[-1] and rng.random() < 0.25:
            words.insert(rng.randrange(len(words)), marker)
        rows.append((" ".join(words), label))
    return rows


def write_rows(path, rows, header=("text", "label")):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def read_rows(path, **dialect):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, **dialect))


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def run_process(*arguments, **options):
    return subprocess.run(
        [sys.executable, "-m", "despur", *map(str, arguments)], capture_output=True, text=True, check=False, **options
    )


class Despur:
    """Runs the command line in this process, on one workspace."""

    def __init__(self, workspace):
        self.workspace = workspace

    def run(self, command, *arguments, stdin=None):
        from click.testing import CliRunner

        from despur.cli.main import app

        return CliRunner().invoke(
            app, [command, "-w", str(self.workspace), *map(str, arguments)], stdin, catch_exceptions=False
        )

    def __call__(self, command, *arguments, stdin=None):
        result = self.run(command, "--json", *arguments, stdin=stdin)
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout)

    def text(self, command, *arguments):
        result = self.run(command, *arguments)
        assert result.exit_code == 0, result.stderr
        return result.stdout

    def warnings(self, command, *arguments):
        result = self.run(command, *arguments)
        assert result.exit_code == 0, result.stderr
        return result.stderr

    def refusal(self, command, *arguments):
        result = self.run(command, *arguments)
        assert (result.exit_code, result.stdout) == (2, ""), result.stderr
        return result.stderr

    def verdicts(self):
        return {entry["term"]: entry["verdict"] for entry in self("filter")["verdicts"]}

    def copied_to(self, folder):
        shutil.copytree(self.workspace, folder)
        return Despur(folder)


@pytest.fixture(autouse=True)
def private_folder(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # --threads holds for the rest of its process. A quick test has one core unless it asks for more: pytest's other
    # workers have the rest, and a trial would spend longer on starting its processes than on training.
    monkeypatch.setattr("despur.core.threads._limit", None if request.node.get_closest_marker("later") else 1)
    monkeypatch.setenv("DESPUR_KEYS", str(tmp_path / "keys.toml"))
    for name in ("DESPUR_WORKSPACE", "DESPUR_DEBUG", "COLUMNS", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def despur(tmp_path):
    return Despur(tmp_path / "workspace")


@pytest.fixture(scope="session")
def audited_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audited")
    rows = [(number, text, label) for number, (text, label) in enumerate(generated_rows(1_200))]
    cli = Despur(folder / "workspace")
    cli("audit", write_rows(folder / "data.csv", rows, ("id", "text", "label")))
    return cli


@pytest.fixture
def audited(audited_once, tmp_path):
    return audited_once.copied_to(tmp_path / "workspace")


@pytest.fixture(scope="session")
def tried_once(audited_once, tmp_path_factory):
    cli = audited_once.copied_to(tmp_path_factory.mktemp("tried") / "workspace")
    cli("mark", "zorp", "--note", "planted")
    cli("trial", "--seeds", 2)
    return cli


@pytest.fixture
def tried(tried_once, tmp_path):
    return tried_once.copied_to(tmp_path / "workspace")


@pytest.fixture(scope="session")
def data():
    folder = (ROOT / os.environ.get("DESPUR_DATA", "../shared/data")).resolve()
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(
            f"The public corpora are not in {folder}; set DESPUR_DATA."
        )
    return folder


def failures(cli, *arguments):
    """The tests of `despur check` that fail, each with its term."""
    result = cli.run("check", "--json", *arguments)
    assert result.exit_code < 2, result.stderr
    failed = [(test["test"], test["term"]) for test in json.loads(result.stdout)["checks"] if not test["passed"]]
    assert result.exit_code == bool(failed)
    return failed
