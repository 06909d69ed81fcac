"""The app as a process: killed, hung up on, and in poor terminals."""

import signal
from pathlib import Path

import pytest

from benchmarks.terminal import Terminal


def test_three_verdicts_survive_sigkill(audited):
    with Terminal(audited.workspace) as app:
        app.read_until("«")
        mapped_files = Path(f"/proc/{app.process.pid}/maps").read_text()
        assert "torch" not in mapped_files.replace(str(audited.workspace), "")
        app.type("xas")
        app.read_until("3 of")
    assert app.process.returncode == -signal.SIGKILL
    assert list(audited.verdicts().values()) == ["spurious", "genuine", "unsure"]


def test_a_trial_outlives_a_hang_up(audited):
    with Terminal(audited.workspace) as app:
        app.read_until("«")
        app.type("x4t")
        app.read_until("Training model ")
        app.hang_up()
        app.process.wait(30)
    assert audited("history")["rounds"] == []
    assert audited("jobs", "--follow")["jobs"][0]["state"] == "done"
    assert audited("history", 1)["terms"] == ["zorp"]


@pytest.mark.parametrize(
    ("environment", "has_signs"),
    [({"COLORTERM": "truecolor"}, False), ({}, False), ({"TERM": "xterm"}, True), ({"NO_COLOR": "1"}, True)],
    ids=["true colour", "256", "16", "none"],
)
def test_relevance_shows_by_signs_where_shades_cannot(audited, environment, has_signs):
    with Terminal(audited.workspace, **environment) as app:
        output = app.read_until("»").decode(errors="replace")
        assert ("zorp⁺⁺" in output) == has_signs


def pasted(text):
    """Return a text as a terminal sends it when it is pasted."""
    return f"\x1b[200~{text}\x1b[201~"


@pytest.mark.parametrize("typed", ["balam dorix", pasted("balam\rdorix\r")], ids=["bunched", "pasted"])
def test_no_text_box_loses_what_arrives_at_once(audited, tmp_path, typed):
    with Terminal(audited.workspace, (120, 40)) as app:
        app.read_until("«")
        app.type(f"a+{typed}\rxkn{typed}\r/{typed}\r")
        app.read_until("/balam dorix")
        app.type(f"3E{typed}\r")
        app.read_until("Wrote")
        app.type(f"4b{typed}\r")
        app.read_until("by: balam dorix")
        app.type(f"6{typed}")
        app.read_until("logit")
        app.type("\r3q")
        app.wait(30)
    assert [tuple(verdict.values()) for verdict in audited("filter")["verdicts"]] == [
        ("zorp", "genuine", None),
        ("balam dorix", "spurious", "balam dorix"),
    ]
    assert (tmp_path / "balam dorix").exists()
