"""What the help says: the commands by job, and for each its summary, an example and its usual options."""

from typing import NamedTuple


class Usage(NamedTuple):
    """The help of one command, but for that of its options."""

    summary: str
    example: str
    options: str = ""
    """The flags that --help lists. Without any, it lists all that are the command's own."""
    more: str = ""
    """A paragraph after the summary."""


JOBS = {
    "Most people need only these": {
        "audit": Usage(
            "Read your training data and your model, and list the likely shortcuts.",
            "audit train.csv --model hf:./my-model",
            "--model --text --label --test --label-map --no-model --predicted --details",
            "A shortcut is a word or a trait that predicts the label without being a reason for it. Without --model, "
            "a small model is trained for you.",
        ),
        "mark": Usage(
            "Say that a word, a phrase or a set is spurious: no real sign of the label.",
            "mark '<set:identity>' patio",
            more="`despur fix` and `despur trial` then stop the model from relying on it.",
        ),
        "fix": Usage(
            "Mend the model, prove that it is better, and save it as a folder.",
            "fix --model ./my-model --errors wrong.csv --production log.csv",
            "--model --error --errors --should --production --reviewed --require --tolerance --out --details",
            "Give it complaints (texts that the model gets wrong) and production rows (a log of real traffic), or only "
            "terms from `despur mark`. They add up across runs. If the log has no labels, it asks for about 30. Unless "
            "the model gains and no label loses, it saves none and exits 1.",
        ),
        "check": Usage(
            "Test a saved model or new data, as a gate for CI.",
            "check --model fixed --eval new.csv --require 'recall>=0.8'",
            "--model --against --eval --require --label-map --verdicts --no-model --details",
            "It exits 1 if a shortcut or a complaint is back, a bound is missed, or a test could not be made. A model "
            "from elsewhere must also gain on the live model, and no label may lose.",
        ),
    },
    "Work by keyboard": {
        "tui": Usage("Open the app.", "tui"),
        "demo": Usage("Find and fix a shortcut in a built-in, synthetic corpus.", "demo"),
        "jobs": Usage("List, follow and cancel background work.", "jobs last --follow"),
    },
    "Find the cause": {
        "scan": Usage(
            "List the likely shortcuts, or the causes of some errors.",
            "scan --error 'Cold soup on the patio'",
            "--method --top --error --errors --model",
        ),
        "show": Usage("Show the evidence for a term, and its rows.", "show patio"),
        "explain": Usage("Show which words of a text decided its prediction.", "explain 'Cold soup on the patio'"),
        "suggest": Usage(
            "Say how likely each candidate is to be spurious, and why.", "suggest --describe 'good=a positive review'"
        ),
        "words": Usage("List the most relevant words of each label.", "words --top 10"),
    },
    "Keep your verdicts": {
        "set": Usage(
            "List, show or define sets, which are then terms: <set:NAME>.", "set seating patio terrace 'window seat'"
        ),
        "undo": Usage("Take back the last verdict.", "undo"),
        "filter": Usage("List, import or export the verdicts.", "filter --export verdicts.csv"),
    },
    "Repair the training data": {
        "trial": Usage(
            "Repair the training data in several ways, retrain, and say which is best.",
            "trial --production sample.csv",
            "--remedy --production --goal --require --eval --add --seeds --details",
        ),
        "export": Usage(
            "Write the repaired training data.",
            "export repaired.csv --as-input",
            "--remedy --as-input --all-rows --add --labelled --wanted",
        ),
        "history": Usage("List the trials so far, or show one.", "history 1 --details"),
    },
    "Use a model, and hand it on": {
        "score": Usage(
            "Set models side by side on a file.",
            "score new.csv --model fixed",
            "--model --out --by --text --label --label-map --positive --details",
        ),
        "predict": Usage("Classify every row of a file.", "predict new.txt --out labelled.csv", "--model --out --text"),
        "save": Usage("Save a model as a folder. By default it is the latest repair.", "save my-model"),
        "report": Usage("Write the audit as one HTML page.", "report report.html"),
    },
    "More": {
        "peek": Usage(
            "Show how a file will be read.",
            "peek train.csv",
            "--text --label --prompt --chosen --rejected --winner --delimiter --encoding",
        ),
        "train": Usage(
            "Train one more model, which becomes the default.",
            "train --model svm",
            "--model --label-map --instructions --epochs --seed",
        ),
        "plant": Usage("Write the corpus again, with a known shortcut.", "plant --shape marker --toward good"),
        "validate": Usage(
            "Test the explanations. With neither option, runs all that the model allows.", "validate --deletion"
        ),
    },
}
USAGE = {name: usage for commands in JOBS.values() for name, usage in commands.items()}
