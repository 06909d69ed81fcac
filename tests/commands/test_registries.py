"""One registration is enough for the command line, the app and the report."""

import json
import os
import subprocess
import sys

import pytest

from tests.conftest import ROOT, generated_rows, read_rows, write_rows
from tests.support.driving import running
from tests.support.toys import REGISTRATIONS


def with_toys(*arguments):
    command = [sys.executable, "-m", "tests.support.toys", *map(str, arguments)]
    return subprocess.check_output(command, text=True, env=os.environ | {"PYTHONPATH": str(ROOT), "COLUMNS": "200"})


@pytest.fixture
def toys(monkeypatch):
    for registry, name, entry in REGISTRATIONS:
        monkeypatch.setitem(registry, name, entry)


def test_the_command_line_offers_and_runs_each(tmp_path):
    helps = [with_toys(command, "--help-all") for command in ("scan", "trial", "mark")]
    assert ["commonest" in helps[0], "<initial:LETTER>" in helps[2]] == [True, True]
    assert all(word in helps[1] for word in ("dampen", "--damping", "tally"))
    with_toys("audit", write_rows(tmp_path / "a.csv", generated_rows(600)), "--model", "tally")
    assert json.loads(with_toys("scan", "--method", "commonest", "--json"))["candidates"][0]["term"].startswith("cue")
    with_toys("mark", "<initial:z>")
    trial = json.loads(with_toys("trial", "--remedy=dampen", "--damping=0.001", "--seeds=1", "--json"))
    assert (trial["model"], trial["terms"], trial["recommended"]) == ("tally", ["<initial:z>"], "dampen")
    with_toys("export", "out.csv")
    assert {("zorp" in row["text"], float(row["weight"])) for row in read_rows(tmp_path / "out.csv")} == {
        (True, 0.001),
        (False, 1),
    }


async def test_the_app_and_the_report_show_each(toys, despur, tmp_path):
    despur("audit", write_rows(tmp_path / "a.csv", generated_rows(600)), "--model", "tally")
    async with running(despur, (140, 40)) as app:
        assert "commonest Is it in many rows?" in await app.press("m")
        await app.press("q")
        assert "tally" in await app.press("T")
        assert "<initial:LETTER>" in await app.press("q", "+")
        assert "100% are good" in await app.enter("<initial:z>")
        assert "dampen Gives rows" in await app.press("x", "3", "tab", "G")
        assert "damping: their weight." in await app.press("o")
        await app.enter("damping=0.25")
        await app.until("× 0.25")
    despur("trial", "--remedy", "dampen", "--seeds", 1, "--threads", 1)
    despur("trial", "--remedy", "dampen", "--seeds", 1, "--threads", 1, "--filter", "commonest")
    despur("report", "report.html")
    page = (tmp_path / "report.html").read_text()
    assert [word in page for word in ("dampen", "tally", "&lt;initial:z&gt;", "commonest ranking")] == [True] * 4
