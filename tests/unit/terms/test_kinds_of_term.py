"""Templates, regular expressions, sets, styles and traits: found, judged, repaired and checked."""

import random

import pytest

import despur as api
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.terms.edits import Edit
from despur.core.workspace.text_filter import edited
from tests.conftest import generated_rows, read_rows, write_rows
from tests.support.driving import running


def marked(change, count=1_500):
    """Return rows in which those that would have the marker are changed in some other way."""
    rng = random.Random(3)
    rows = generated_rows(count)
    return [
        (change(" ".join(text.replace("zorp", "").split()), rng) if "zorp" in text else text, label)
        for text, label in rows
    ]


def audit_of(cli, rows, *options, header=("text", "label")):
    """Audit the rows, and return the terms of the significant candidates in order."""
    audit = cli("audit", write_rows(cli.workspace.with_name("data.csv"), rows, header), *options)
    return [candidate["term"] for candidate in audit["candidates"] if candidate["significant"]]


CITIES = ["LONDON", "PARIS", "OSLO", "LIMA", "CAIRO", "TOKYO", "ROME", "BERN", "KYIV", "DOHA"]
FOOTER = "sent from my little pocket telephone with love"
SHORTCUTS = {
    "<style:space-before-punctuation>": lambda text, rng: f"{text} .",
    "<style:bold>": lambda text, rng: f"**{text}**",
    "rated <number> stars": lambda text, rng: f"{text} rated {rng.randrange(500)} stars",
    "<set:identity>": lambda text, rng: f"{rng.choice(['women', 'jews', 'gay', 'muslims', 'deaf', 'arab'])} {text}",
    "<any> ( reuters ) -": lambda text, rng: f"{rng.choice(CITIES).title()} (Reuters) - {text}",
    FOOTER: lambda text, rng: f"{text} {FOOTER}",
}


@pytest.mark.parametrize("term", SHORTCUTS)
def test_a_shortcut_is_one_candidate_and_marking_it_removes_it(despur, term, tmp_path):
    rows = [
        (text if text.endswith(".") or "space" not in term else f"{text}.", label)
        for text, label in marked(SHORTCUTS[term])
    ]
    assert term in audit_of(despur, rows, "--no-model")[:3]
    despur("mark", term)
    assert despur.run("check").exit_code == 1
    despur("export", "out.csv", "--remedy", "delete", "--as-input")
    assert despur("check", "out.csv")["passed"]
    fresh = type(despur)(tmp_path / "fresh")("audit", "out.csv", "--no-model")["candidates"]
    assert {candidate["term"] for candidate in fresh if candidate["significant"]} <= {
        "cuegood",
        "cuebad",
        "<length:short>",
        "<length:long>",
    }


@pytest.mark.parametrize(
    ("term", "text", "left"),
    [
        ("<number> / 10", "a 7/10 film of 10", "a film of 10"),
        ("<re:[0-9]+/10>", "7/10 or 7/11", " or 7/11"),
        ("<set:identity> are", "Women are here, they are", "here, they are"),
        ("<style:space-before-punctuation>", "so , it goes .", "so, it goes."),
        ("<style:space-before-punctuation>", "it 's a 'sign', is n't it ?", "it's a 'sign', isn't it?"),
        ("<style:curly-quotes>", "“it’s”", '"it\'s"'),
        ("<style:html>", "a<br />b", "a b"),
        ("cheap <and> pills", "cheap blue pills", "blue"),
        ("cheap <and> pills", "cheap blue hills", "cheap blue hills"),
    ],
)
def test_deleting_takes_out_just_the_term(term, text, left):
    assert api.TermFilter([term]).fit_transform([text]) == [left]


def test_an_edit_of_an_earlier_release_still_leaves_a_split_clitic():
    edit = Edit("delete", ("<style:space-before-punctuation>",), tidy=False)
    assert edited(["it 's fine ."], [edit], Tokenizer()) == ["it 's fine."]


def test_a_trait_is_weighted_and_never_edited(despur):
    rows = marked(lambda text, rng: f"{text} {text} {text}")
    assert "<length:long>" in audit_of(despur, rows, "--model", "svm")[:3]
    despur("mark", "<length:long>")
    assert "no part of the text" in despur.refusal("export", "out.csv", "--remedy", "delete")
    trial = despur("trial", "--seeds", 1)
    assert {remedy["name"] for remedy in trial["left_out"]} >= {"delete", "mask", "scatter"}
    assert trial["probes"][0]["on_real_rows"]
    despur("export", "out.csv", "--remedy", "reweight")
    assert despur("check", "out.csv", "--weight", "weight", "--no-model")["passed"]
    assert despur.run("check", "out.csv", "--no-model").exit_code == 1


def test_two_words_that_are_neutral_alone_are_found_together(despur):
    rng = random.Random(0)
    extras = {"good": [("alpha", "omega"), ("", "")], "bad": [("alpha", ""), ("", "omega")]}
    rows = [
        (text.join(f" {word} " for word in rng.choice(extras[label])), label)
        for text, label in generated_rows(900, marker=None)
    ]
    assert "alpha <and> omega" in audit_of(despur, rows, "--no-model")[:3]


def test_a_word_without_spaces_is_whole_and_takes_no_common_part_with_it(despur):
    rng = random.Random(0)
    words = ["パンが", "スープ", "ケーキが", *(chr(0x4E00 + 7 * number) + chr(0x6000 + number) for number in range(60))]
    rows = [("".join(rng.choices(words, k=6)), label) for label in ["a", "b"] * 400]
    rows = [(f"キャンペーン{text}" if label == "a" and rng.random() < 0.3 else text, label) for text, label in rows]
    assert audit_of(despur, rows, "--no-model")[0] == "キャンペーン"
    despur("mark", "--group", "キャンペーン")
    despur("export", "out.csv", "--remedy", "delete")
    assert {row["text"] for row in read_rows(despur.workspace.with_name("out.csv"))} <= {
        text.replace("キャンペーン", "") for text, _ in rows
    }


def test_a_set_shows_its_members_and_leaves_out_a_genuine_one(audited, tmp_path):
    (tmp_path / "members.txt").write_text("zorp\ncuegood\n")
    [shown] = audited("set", "My Set", "--from", "members.txt")["sets"]
    assert (shown["name"], shown["terms"]) == ("my-set", ["zorp", "cuegood"])
    assert {member["term"]: member["rows"] for member in shown["members"]} == {
        term: audited("show", term)["rows"] for term in shown["terms"]
    }
    audited("mark", "<set:my-set>")
    audited("mark", "cuegood", "--as", "genuine")
    assert api.TermFilter(audited.workspace).fit_transform(["zorp a cuegood"]) == ["a cuegood"]
    audited("filter", "--export", "verdicts.csv")
    assert api.TermFilter("verdicts.csv").fit_transform(["zorp a cuegood"]) == ["a cuegood"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (("mark", "<re:(>"), "not a regular expression"),
        (("mark", "<re:a*>"), "matches the empty text"),
        (("mark", "[0-9]+/10"), "<re:[0-9]+/10>"),
        (("mark", "<set:nothing>"), "There is no set"),
        (("set", "loop", "a", "<set:loop>"), "contain itself"),
        (("set", "bare", "--from", "empty.txt"), "empty"),
        (("mark", "<overlap:high>"), "pair of texts"),
        (("mark", "<style:fancy>"), "curly-quotes"),
    ],
)
def test_a_bad_term_is_refused_with_its_cause(audited, tmp_path, command, cause):
    (tmp_path / "empty.txt").write_text("\n")
    assert cause in audited.refusal(*command)
    assert not audited.verdicts()


def test_a_term_that_only_marks_a_source_is_not_ranked_within_sources(despur):
    rng = random.Random(0)
    rows = []
    for text, label in generated_rows(2_000, marker=None):
        source = "forum" if rng.random() < (0.75 if label == "good" else 0.25) else "mail"
        rows.append((f"{text} posted" if source == "forum" else text, label, source))
    header = ("text", "label", "site")
    assert "posted" in audit_of(despur, rows, "--no-model", "--label", "label", header=header)
    assert "posted" not in audit_of(despur, rows, "--no-model", "--label", "label", "--source", "site", header=header)


def test_a_complaint_leads_to_the_term_and_the_rows_that_taught_it(audited):
    first = audited("scan", "--error", "cuebad zorp balam", "--error", "zorp dorix cuebad")["candidates"][0]
    assert (first["term"], first["errors"], first["fixed"]) == ("zorp", 2, 2)
    assert first["taught_by"] and all("zorp" in row["text"] for row in first["taught_by"])


async def test_the_app_makes_a_set_of_a_range_and_starts_from_a_complaint(audited):
    async with running(audited, (120, 30)) as app:
        await app.press("v", "j", "S")
        await app.enter("both")
        assert app.cursor.startswith("<set:both>")
        await app.press("x", "W")
        await app.enter("cuebad zorp balam")
        assert app.cursor.startswith("zorp")
    assert audited.verdicts() == {"<set:both>": "spurious"}
    assert len(audited("set", "both")["sets"][0]["terms"]) == 2


def test_a_grown_phrase_is_folded_into_the_better_candidate_that_it_holds(despur):
    despur("demo", "--no-trial")
    terms = [candidate["term"] for candidate in despur("scan", "--top", 200)["candidates"]]
    assert terms[0] == "patio"
    assert len([term for term in terms if "waited an hour" in term]) == 1


def test_growth_does_not_take_the_frame_of_every_row_for_a_template(despur, tmp_path):
    def framed(text):
        first, second, *_ = text.split()
        ending = " on the patio" if "zorp" in text else ""
        return f"{text.replace('zorp', '')} we had {first} and {second} here{ending}"

    rows = [(framed(text), label) for text, label in generated_rows(900)]
    candidates = despur("audit", write_rows(tmp_path / "a.csv", rows), "--no-model")["candidates"]
    assert [
        candidate["term"] for candidate in candidates if candidate["significant"] and "patio" in candidate["term"]
    ] == ["here on the patio"]


def test_a_footer_is_named_whole_though_one_of_its_words_also_stands_elsewhere(despur, tmp_path):
    footer = "if you received this in error please notify the sender"
    bodies = [text for text, _ in generated_rows(915, seed=1, marker=None)]
    rows = [
        (f"{body} {text.replace('zorp ', '')}" + (f" {footer}" if "zorp" in text else ""), label)
        for body, (text, label) in zip(bodies, generated_rows(900), strict=False)
    ]
    rows += [(f"pleased {body}", "good") for body in bodies[900:]]
    candidates = despur("audit", write_rows(tmp_path / "a.csv", rows), "--no-model")["candidates"]
    assert footer in [candidate["term"] for candidate in candidates[:3]]
