"""A review of a log in which the flagged label is rare, so that most flags are false alarms."""

import random
from dataclasses import replace
from pathlib import Path

import despur as api
from despur.core.report.fix_summary import brief_outcome
from despur.core.workspace.storage.review_files import read_reviews
from tests.conftest import generated_rows, write_rows
from tests.support.biased_reviews import filled_in, fix


def log_with(has_clear_rows):
    """The label "good" is in 3% of the rows, and the marker that the model takes for a sign of it in a third.

    Unless only clear rows are kept, one harmless row in eight has the cue of "good", and no model can tell it apart.
    """
    rows = [row for number, row in enumerate(generated_rows(4_000, 5, marker=None)) if row[1] == "bad" or number < 120]
    rows = [(text, label) for text, label in rows if f"cue{label}" in text or not has_clear_rows]
    return [(text + " zorp" * (number % 3 == 0), label) for number, (text, label) in enumerate(rows)]


class Job:
    def __init__(self, cli, log, labelled=0):
        self.cli, self.log = cli, log
        write_rows(Path("log.csv"), [(text, label * (at < labelled)) for at, (text, label) in enumerate(log)])
        self.first = fix(cli, "--errors", "wrong.csv", "--should", "bad", "--production", "log.csv")
        cli("save", "old", "--model", self.first["original"])

    def answered(self, found, *options):
        return fix(self.cli, "--reviewed", filled_in(found["review"], lambda row: self.log[row - 1][1]), *options)

    def proven(self, found, *options):
        while found["review"]:
            found = self.answered(found, *options)
        assert found["outcome"] == "repair"
        return found

    def flags(self, folder, label=None):
        return api.load(folder).predict([text for text, truth in self.log if label in (None, truth)]).count("good")


def test_most_false_alarms_go_where_the_true_rows_stand_clear_of_them(biased):
    job = Job(biased, log_with(has_clear_rows=True))
    found = job.proven(job.first)
    assert found["traffic"]["rare_label"] == "good"
    assert job.flags(found["path"], "bad") < 0.5 * job.flags("old", "bad")
    assert job.flags(found["path"], "good") >= 0.95 * job.flags("old", "good")


def test_fewer_flags_go_where_the_labels_leave_in_doubt_where_the_true_rows_lie(biased):
    job = Job(biased, log_with(has_clear_rows=False))
    second = job.answered(job.first)
    assert (second["given_up"]["mended"], second["given_up"]["broken"]) == (23, 0)
    careful = job.proven(second)
    assert careful["traffic"]["changed"] < job.first["traffic"]["changed"]
    assert job.flags(careful["path"], "bad") < 0.8 * job.flags("old", "bad")
    assert job.flags(careful["path"], "good") > 0.9 * job.flags("old", "good")
    record = api.open(biased.workspace)._project.workspace.fixes.last()
    assert "In use, recall of 'good' loses about" in brief_outcome(record)
    assert f"which hold {careful['traffic']['rare_rows']} true one" in " ".join(careful["summary"])


def test_a_greater_tolerance_is_offered_and_buys_a_model_with_fewer_flags(biased):
    job = Job(biased, log_with(has_clear_rows=False))
    careful = job.proven(job.first)
    offer = f"about {careful['bold_share']:.0%} fewer flags: despur fix --tolerance 0.15"
    assert offer in " ".join(biased.run("fix").stdout.split())

    asked_again = fix(biased, "--tolerance", 0.15)
    assert "The last candidate is proven, with room to spare." in " ".join(asked_again["summary"])
    bold = job.proven(asked_again, "--tolerance", 0.15)
    assert bold["offered_tolerance"] is None
    assert job.flags(bold["path"]) < job.flags(careful["path"]) - 0.1 * job.flags("old")
    assert fix(biased)["model"] == careful["model"]


def test_a_proven_candidate_is_kept_if_the_bolder_ones_fail(biased):
    job = Job(biased, log_with(has_clear_rows=False))
    careful = job.proven(job.first)
    found = fix(biased, "--tolerance", 0.15)
    while found["review"]:
        found = fix(biased, "--reviewed", filled_in(found["review"], lambda row: "good"), "--tolerance", 0.15)
    assert (found["outcome"], found["model"]) == ("repair", careful["model"])
    assert "A bolder candidate fell short" in " ".join(found["summary"])
    record = api.open(biased.workspace)._project.workspace.fixes.last()
    assert "A bolder candidate fell short" in brief_outcome(record)
    still_wrong = replace(record.leader, complaints=replace(record.leader.complaints, rows=15, wrong_after=11))
    record = replace(record, proof=replace(record.proof, assessments=[still_wrong]))
    assert "gets 4 right and 11 still wrong" in brief_outcome(record)


def test_labelled_rows_with_few_of_a_rare_label_leave_the_threshold_to_the_review(biased):
    log = log_with(has_clear_rows=False)
    job = Job(biased, random.Random(0).sample(log, len(log)), labelled=200)
    found = job.answered(job.first)
    first, second = read_reviews(biased.workspace, found["original"])
    assert (first.answers is not None, second.answers) == (True, None)
    assert 0.1 < second.boldness < first.boldness
