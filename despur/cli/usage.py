"""What the short help says: the commands by job, and for each an example and its usual options."""

from typing import NamedTuple


class Usage(NamedTuple):
    example: str
    options: str = ""
    """The flags that --help lists. Without any, it lists all that are the command's own."""


JOBS = {
    "Most people need only these": {
        "audit": Usage(
            "audit train.csv --model hf:./my-model",
            "--model --text --label --test --label-map --no-model --predicted --details",
        ),
        "mark": Usage("mark '<set:identity>' patio"),
        "fix": Usage(
            "fix --model ./my-model --errors wrong.csv --production log.csv",
            "--model --error --errors --should --production --reviewed --require --tolerance --out --details",
        ),
        "check": Usage(
            "check --model fixed --eval new.csv --require 'recall>=0.8'",
            "--model --against --eval --require --label-map --verdicts --no-model --details",
        ),
    },
    "Work by keyboard": {"tui": Usage("tui"), "demo": Usage("demo"), "jobs": Usage("jobs last --follow")},
    "Find the cause": {
        "scan": Usage("scan --error 'Cold soup on the patio'", "--method --top --error --errors --model"),
        "show": Usage("show patio"),
        "explain": Usage("explain 'Cold soup on the patio'"),
        "suggest": Usage("suggest --describe 'good=a positive review'"),
        "words": Usage("words --top 10"),
    },
    "Keep your verdicts": {
        "set": Usage("set seating patio terrace 'window seat'"),
        "undo": Usage("undo"),
        "filter": Usage("filter --export verdicts.csv"),
    },
    "Repair the training data": {
        "trial": Usage(
            "trial --production sample.csv", "--remedy --production --goal --require --eval --add --seeds --details"
        ),
        "export": Usage("export repaired.csv --as-input", "--remedy --as-input --all-rows --add --labelled --wanted"),
        "history": Usage("history 1 --details"),
    },
    "Use a model, and hand it on": {
        "score": Usage(
            "score new.csv --model fixed", "--model --out --by --text --label --label-map --positive --details"
        ),
        "predict": Usage("predict new.txt --out labelled.csv", "--model --out --text"),
        "save": Usage("save my-model"),
        "report": Usage("report report.html"),
    },
    "More": {
        "peek": Usage("peek train.csv", "--text --label --prompt --chosen --rejected --winner --delimiter --encoding"),
        "train": Usage("train --model svm", "--model --label-map --instructions --epochs --seed"),
        "plant": Usage("plant --shape marker --toward good"),
        "validate": Usage("validate --deletion"),
    },
}
USAGE = {name: usage for commands in JOBS.values() for name, usage in commands.items()}
