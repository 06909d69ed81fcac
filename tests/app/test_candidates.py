"""The screen on which terms are judged, key by key."""

import pytest
from rich.cells import cell_len

from despur.core.workspace.log.verdict_log import VerdictLog
from despur.tui import keymap
from tests.conftest import generated_rows, write_rows
from tests.support.driving import running

WIDE = (200, 50)


def terms_of(cli, *options):
    """Return the terms that `despur scan` lists, in its order."""
    return [candidate["term"] for candidate in cli("scan", "--top", 999, *options)["candidates"]]


@pytest.mark.parametrize("size", [(80, 24), WIDE])
async def test_a_key_judges_the_shown_term_and_moves_on(audited, size):
    terms = terms_of(audited)
    async with running(audited, size) as app:
        assert app.cursor.startswith("zorp good")
        assert "«zorp" in app.text
        assert "3 of" in await app.press("x", "a", "s")
        assert app.cursor.startswith(terms[3])
        assert audited.verdicts() == dict(zip(terms, ("spurious", "genuine", "unsure"), strict=False))
        await app.press("k", "d")
        assert list(audited.verdicts()) == terms[:2]


async def test_undo_works_across_restarts_and_notes_are_kept(audited):
    audited("mark", "cuebad")
    async with running(audited) as app:
        await app.press("n")
        assert "Note: [/b] quite odd" in await app.enter("[/b] quite odd")
        assert audited("filter")["verdicts"][1] == {"term": "zorp", "verdict": "unsure", "note": "[/b] quite odd"}
        assert "undid cuebad" in await app.press("u", "u")
        assert audited.verdicts() == {}
        assert app.cursor.split()[0] == "cuebad"
        await app.press("u")
        assert "nothing to undo" in app.messages


async def test_moving_and_judging_a_range(audited):
    terms = terms_of(audited)
    async with running(audited) as app:
        page = app.app.screen.list.size.height
        for keys, place in ((["j", "down"], 2), (["up"], 1), (["pagedown"], 1 + page), (["pageup"], 1), (["g"], 0)):
            await app.press(*keys)
            assert app.cursor.startswith(terms[place])
        assert "3 in the range" in await app.press("v", "j", "j")
        await app.press("a", "G")
        assert audited.verdicts() == dict.fromkeys(terms[:3], "genuine")
        assert app.app.screen.list.current is app.app.screen.list.items[-1]
        await app.press("u")
        assert audited.verdicts() == {}


async def test_a_folded_group_has_a_key_of_its_own(despur, tmp_path):
    corpus = write_rows(tmp_path / "a.csv", generated_rows(600, marker="zorp blick"))
    candidates = despur("audit", corpus, "--no-model")["candidates"]
    [phrase] = [candidate for candidate in candidates if candidate["term"] == "zorp blick"]
    async with running(despur) as app:
        await app.press(*"j" * candidates.index(phrase), "x")
        assert list(despur.verdicts()) == ["zorp blick"]
        await app.press("k", "X")
        assert {"zorp", "blick"} <= set(phrase["also"])
        assert set(despur.verdicts()) == {"zorp blick", *phrase["also"]}


async def test_search_hide_add_and_reset(audited):
    async with running(audited) as app:
        await app.press("/")
        assert "/cuebad" in await app.enter("cuebad")
        assert app.cursor.startswith("cuebad")
        assert "/cuebad" not in await app.press("0")
        assert "zorp good" not in await app.press("g", "x", "h")
        await app.press("+")
        assert "In no training row" in await app.enter("Two Words")
        await app.press("x")
        assert audited.verdicts() == {"zorp": "spurious", "two words": "spurious"}


async def test_method_label_cell_and_order(audited):
    async with running(audited) as app:
        assert "z ranking" in await app.press("m", "j", "enter")
        assert app.cursor.startswith(terms_of(audited, "--method", "z")[0])
        assert "label bad" in await app.press("l", "j", "enter")
        assert {candidate.label for candidate in app.app.screen.list.items} == {"bad"}
        await app.press("escape", "o", "G", "enter")
        terms = [candidate.term for candidate in app.app.screen.list.items]
        assert terms == sorted(terms)
        assert "lrp ranking · cell" in await app.press("C", "G", "enter")
        assert "z ranking" not in await app.press("m", "q")


async def test_the_rows_and_the_evidence_of_a_term(audited):
    evidence = audited("show", "cuegood")
    async with running(audited) as app:
        await app.press("+")
        first = await app.enter("cuegood")
        assert "rows, from" in await app.press("space")
        assert await app.press("[") == first
        assert f"{evidence['by_label']['bad']} rows with another label" in await app.press("c")
        assert f"{evidence['wrong_rows']} rows that the model gets wrong" in await app.press("w")
        assert f"z {evidence['z']:.1f}" in await app.press("e")
        assert f"of {evidence['flips']['inserted_rows']}, removed" in await app.until("Flips")


async def test_lines_follow_a_verdict_from_elsewhere_and_a_new_size(audited):
    second = terms_of(audited)[1]
    summary = audited("show", "zorp")["summary"]
    async with running(audited, WIDE) as app:
        await app.until("Flips")
        audited("mark", second)
        await app.until(f"✗ {second}", 10)
        await app.pilot.resize_terminal(80, 24)
        await app.until(summary, 10)


async def test_help_palette_and_footer_follow_the_users_keys(audited, tmp_path):
    (tmp_path / "keys.toml").write_text('judge.spurious = "z"\njudge.odd = "y"\n')
    async with running(audited, WIDE) as app:
        assert "z spurious" in app.lines[-1]
        assert "judge.odd" in app.messages
        shown = await app.press("x", "z", "?")
        assert audited.verdicts() == {"zorp": "spurious"}
        assert all(key.help in shown for key in keymap.in_scopes(["judge", "candidates"]))
        await app.press("q", ":")
        await app.pilot.press(*"undo the last")
        await app.until("Undo the last verdict")
        await app.press("enter")
        await app.until("undid zorp")
        await app.press("L")
        assert not app.app.palette.dark
        await app.pilot.press("q")
    assert app.app.return_code == 0


async def test_two_apps_see_each_others_verdicts(audited):
    async with running(audited) as first_app, running(audited) as second_app:
        await first_app.press("x")
        await second_app.press("j", "a")
        assert "2 of" in await first_app.until("2 of")
    assert list(audited.verdicts().values()) == ["spurious", "genuine"]


async def test_a_failed_write_is_a_message_and_does_not_move_on(audited, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(VerdictLog, "_append", fail)
    async with running(audited) as app:
        await app.press("x")
        assert app.cursor.split()[0] == "zorp"
        assert app.messages == "No space left on device. Nothing was saved."


@pytest.mark.parametrize("no_colour", ["", "1"])
async def test_odd_rows_show_as_text_and_move_nothing(despur, tmp_path, monkeypatch, no_colour):
    if no_colour:
        monkeypatch.setenv("NO_COLOR", no_colour)
    odd_texts = [
        "[/quote] [sic]",
        "\x1b[2J\x1b[31m\t\r\n",
        "👩‍👩‍👧😂 很好吃" * 9,
        "مرحبا \u202e بالعالم",
        "x" * 100_000,
        "word " * 20_000,
    ]
    rows = [(f"zorp {text}", "good[/]") for text in odd_texts * 9] + generated_rows(200, labels=("bad", "good[/]"))
    despur("audit", write_rows(tmp_path / "a.csv", rows), "--epochs", 1)
    async with running(despur, WIDE) as app:
        await app.press("+")
        assert "[/quote]" in (await app.enter("zorp")).replace("⁺", "").replace("⁻", "")
        for key in ("space", "x", "2", "3", "l", "j", "enter", "5", "7", "8"):
            await app.press(key)
            assert {cell_len(line) for line in app.lines} == {200}
            assert not set("".join(app.lines)) & set("\x1b\t\r\u202e")
            assert "Candidates" in app.lines[0]
            assert "quit" in app.lines[-1]
            assert app.messages == ""
