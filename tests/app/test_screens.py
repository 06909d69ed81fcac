"""The other screens, key by key."""

import re

import pytest

from despur.core.workspace.jobs import Job, Jobs
from despur.tui.screens.base import BaseScreen
from despur.tui.screens.jobs import JobsScreen
from tests.conftest import generated_rows, read_rows, write_rows
from tests.support.driving import running

WIDE = (200, 50)


async def test_scores_follow_sigma_and_lead_to_their_outliers(audited):
    def outliers(method, sigma):
        ranking = audited("scan", "--method", method, "--sigma", sigma)
        return [candidate["term"] for candidate in ranking["candidates"]]

    async with running(audited) as app:
        assert f"at 3σ: {', '.join(outliers('ncof', 3))}" in await app.press("8")
        assert f"at 1.5σ: {', '.join(outliers('ncof', 1.5))}" in await app.press(*"-------+")
        assert "ncof: good" in app.text
        assert "∩ lrp" in app.text
        assert "tfidf: bad" in await app.press("m", "l")
        await app.press("enter")
        assert [candidate.term for candidate in app.app.screen.list.items] == outliers("tfidf", 1.5)


async def test_rows_of_a_cell_lead_to_their_words(tried):
    async with running(tried) as app:
        assert "bad as good · training rows" in await app.press("7")
        assert "good as bad" in await app.press("j", "h")
        assert "good as good · test rows" in await app.press("l", "e")
        assert re.search(r"2 of \d+ (✗ zorp|cuegood) \+", await app.press("enter", "j"))
        assert re.search(r"against⁻? bad", await app.press("t", "j", "enter"))
        assert "· occlusion" in await app.press("t", "g", "enter", "m", "G", "enter")
        [word] = app.app.screen.terms_at_cursor()
        await app.press("right", "left", "a")
        assert tried.verdicts()[word] == "genuine"
        assert "· after" in await app.press("tab", "M", "j", "enter")
        await app.press("tab")
        [word] = app.app.screen.terms_at_cursor()
        await app.press("enter")
        assert app.app.current_mode == "candidates"
        assert app.cursor.split()[0] == word


async def test_a_typed_sentence_is_shown_under_each_model(tried):
    async with running(tried) as app:
        await app.press("6")
        await app.pilot.press(*"cuebad qq 1")
        assert "cnn: bad" in await app.press("space")
        await app.pilot.press(*"zor")
        shown = await app.press("p")
        assert "cnn: good" in shown
        assert "after delete: bad" in shown
        assert "logit for good" not in await app.press("enter", "t", "j", "enter")
        await app.press("enter", "m", "G", "enter", "tab", "x")
        assert app.app.screen.method == "occlusion"


async def test_the_filter_previews_and_exports(tried, tmp_path):
    rows = tried("show", "zorp")["rows"]
    async with running(tried, WIDE) as app:
        assert f"are in {rows} training rows" in await app.press("3")
        assert f"drop changes {rows} rows, removing {rows}" in await app.press("tab", "j")
        for key, name in (("e", "out.csv"), ("p", "probes.csv"), ("E", "verdicts.csv")):
            await app.press(key)
            await app.enter(name)
            await app.until(name)
        await app.press("tab", "a")
    assert len(read_rows(tmp_path / "out.csv")) == 800 - rows
    assert [read_rows(tmp_path / name)[0]["term"] for name in ("probes.csv", "verdicts.csv")] == ["zorp", "zorp"]
    assert tried.verdicts() == {"zorp": "genuine"}


async def test_the_whole_loop_from_an_empty_folder(despur, tmp_path):
    labelled_texts = generated_rows(500, marker="zorp blick")
    # The two further columns leave it open which is the label, and which is the text.
    rows = [(*row, "xy"[index % 2], "some other words") for index, row in enumerate(labelled_texts)]
    write_rows(tmp_path / "my data.csv", rows, ("body", "mood", "desk", "title"))
    async with running(despur) as app:
        await app.press("enter")
        assert "There is no file absent" in await app.enter("absent")
        await app.press("enter")
        assert "Which column" in await app.enter("my data.csv")
        assert "Text: body and title" in await app.press("l", "j", "enter", "p", "G", "enter")
        assert "Text: body. Label: mood." in await app.press("t", "enter")
        await app.press("enter")
        await app.until("0 of")
        await app.press("4", "t")
        assert "No term is marked spurious" in app.messages
        await app.press("2", "+")
        await app.enter("zorp")
        await app.press("x", "3", "tab")
        # Take every remedy but delete out of the trial.
        await app.press("space", "j", "space", "j", "j", "space", "j", "space", "j", "space", "j", "space")
        await app.press("t")
        assert "Taking the shortcut's place: blick" in await app.until("Undecided. The closest is delete")
        await app.press("e")
        assert "recommended no remedy" in app.messages
        await app.press("n")
        assert app.cursor.startswith("blick new")
        await app.press("x", "4", "t")
        await app.until("Repair by delete")
        await app.press("e")
        await app.enter("out.csv")
        await app.until("Wrote 334 rows")
    assert [arm["name"] for arm in despur("history", 2)["arms"]] == ["baseline", "delete"]


async def test_the_first_run_offers_the_demo(despur, tmp_path):
    write_rows(tmp_path / "a.csv", generated_rows(20))
    async with running(despur) as app:
        await app.press("enter")
        await app.enter("a.csv")
        assert "Try the demo" in await app.press("b")
        await app.press("j", "enter")
        await app.until("takes patio as a sign")
        await app.press("2")
        await app.until("▶ patio")
    assert despur("audit")["corpus"]["rows"] == 5_500


async def test_a_trial_is_read_cancelled_and_found_among_the_jobs(tried, tmp_path, monkeypatch):
    tried("trial", "--remedy", "drop", "--seeds", 2)
    # The job's process waits as it starts, so it cannot finish before it is cancelled.
    (tmp_path / "sitecustomize.py").write_text("import time\ntime.sleep(60)\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    async with running(tried, WIDE) as app:
        assert "Round 2: cnn" in await app.press("4")
        assert "reweight-control" in await app.press("h", "j", "enter")
        for keys in (["t", "c"], ["t", "J", "c"]):
            await app.press(*keys)
            await app.until("Trial: cancelled")
        assert "despur trial --device=auto" in await app.press("tab")
    assert [job.state for job in Jobs(tried.workspace).all()] == ["cancelled"] * 2


@pytest.mark.parametrize("moment", ["compose", "on_unmount"])
async def test_a_job_may_end_while_a_screen_opens_or_the_app_closes(audited, monkeypatch, moment):
    """At both moments the screen is in front, and has no widgets."""
    job = Job("1", "Retraining", ["train"], started=0.0, state="cancelled", stage="", done=None, log_path="absent.log")
    polls = []

    def poll_with_news(screen):
        monkeypatch.setattr(Jobs, "all", lambda _: [job])
        # A poll awaits nothing here, so one step runs the whole of it.
        with pytest.raises(StopIteration):
            screen.app.poll().send(None)
        polls.append(moment)
        return BaseScreen.compose(screen) if moment == "compose" else None

    monkeypatch.setattr(JobsScreen, moment, poll_with_news, raising=False)
    async with running(audited, WIDE) as app:
        shown = await app.press("J")
    assert polls == [moment]
    assert ("Retraining" in shown) == (moment == "compose")


async def test_the_app_gives_files_to_a_trial_and_scores_one(tried, tmp_path):
    write_rows(tmp_path / "use.csv", generated_rows(80, 3))
    async with running(tried, WIDE) as app:
        assert " ".join(tried("history", 1)["summary"]) in re.sub(" [▁-█]+", "", await app.press("4"))
        await app.press("f")
        await app.enter("absent.csv")
        assert "no file absent.csv" in app.messages
        for key in "fo":
            await app.press(key)
            await app.enter("use.csv")
        assert "evaluate: use.csv; production: use.csv" in app.text
        await app.press("t", "c", "s")
        await app.enter("use.csv")
        await app.until("is not clearly different from cnn")
    assert Jobs(tried.workspace).all()[1].command[-2:] == ["--eval=use.csv", "--production=use.csv"]


async def test_findings_tests_and_the_report(audited, tmp_path):
    findings = audited("audit")["findings"]
    async with running(audited, WIDE) as app:
        shown = await app.press("9")
        assert all(finding["text"] in shown for finding in findings)
        shown = await app.press("V")
        assert "good zorp (" in shown
        assert await app.press("m", "k", "G", "k", "enter") != shown
        await app.press("v")
        await app.until("Correct rows, most relevant")
        await app.press("R")
        await app.enter("page.html")
        await app.until("Wrote page.html")
    assert "Explanatory power index" in (tmp_path / "page.html").read_text()


async def test_without_a_model_screens_say_how_to_train_one(audited):
    audited("audit", "--no-model")
    async with running(audited, WIDE) as app:
        for key in ("f6", "f7", "f8", "f9", "V"):
            assert re.search("T to train one|To train one, press T", await app.press(key))
        await app.press("7", "T", "G", "enter")
        await app.until("training rows · svm")


async def test_a_job_that_failed_shows_with_its_log(audited):
    async with running(audited, WIDE) as app:
        await app.press("J", "R")
        await app.enter("no/folder.html")
        assert "error: There is no folder no" in await app.until("failed. There is no folder")
