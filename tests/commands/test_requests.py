"""One request serves every front end, and every option or command that a message names is real in each."""

import ast
import inspect
import json
import re
from dataclasses import fields
from pathlib import Path

import pytest

import despur as api
from despur.cli.main import app
from despur.cli.usage import USAGE
from despur.cli.wording import as_typed
from despur.core.commands.audit.command import AuditRequest
from despur.core.commands.check.request import CheckRequest
from despur.core.commands.explain.command import ExplainRequest
from despur.core.commands.export.request import ExportRequest
from despur.core.commands.fix.request import FixRequest
from despur.core.commands.request import options_of
from despur.core.commands.trial.request import TrialRequest
from despur.core.errors import Command, InputError, Option, in_python, message_from_json, message_to_json
from despur.core.files.options import pair_inputs
from despur.tui import keymap
from despur.tui.wording import by_keys
from tests.conftest import ROOT, generated_rows, write_rows

# The calls of the API that hand their further keywords to a request.
PASSED_ON = {
    "audit": AuditRequest,
    "fix": FixRequest,
    "trial": TrialRequest,
    "check": CheckRequest,
    "export": ExportRequest,
}


def pointers_in_the_core():
    """Every Option("name") and Command("name", ...) in the source, with a stand-in for any value."""

    def pointer(node):
        if not (isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("Option", "Command")):
            return []
        first = node.args[0]
        names = [first.body, first.orelse] if isinstance(first, ast.IfExp) else [first]
        names = [name.value for name in names if isinstance(name, ast.Constant)]
        if node.func.id == "Option":
            return [Option(name) for name in names]
        arguments = [option for argument in node.args[1:] for option in pointer(argument)] or [None]
        return [Command(name, argument) for name in names for argument in arguments]

    trees = (ast.parse(path.read_text()) for path in (ROOT / "core").rglob("*.py"))
    return sorted({found for tree in trees for node in ast.walk(tree) for found in pointer(node)}, key=repr)


POINTERS = pointers_in_the_core()


def flags_of(*commands):
    return {flag for name in commands for parameter in app.commands[name].params for flag in parameter.opts}


def keywords_of(*calls):
    keywords = set()
    for call in calls:
        keywords |= set(inspect.signature(call).parameters)
        if call.__name__ in PASSED_ON:
            keywords |= {option.field for option in options_of(PASSED_ON[call.__name__])}
            keywords |= {field.name for field in fields(PASSED_ON[call.__name__])}
    return keywords


def is_real_on_the_command_line(words):
    command = re.search(r"despur ([a-z]+)", words)
    if command and command[1] not in USAGE:
        return False
    return set(re.findall(r"--[a-z-]+", words)) <= flags_of(*([command[1]] if command else USAGE))


def is_real_in_python(pointer):
    words = in_python(pointer)
    if "command line" in words:
        return is_real_on_the_command_line(as_typed(pointer))
    if isinstance(pointer, Option):
        methods = [method for _, method in inspect.getmembers(api.Audit, inspect.isfunction)]
        return re.match(r"`(\w+)", words)[1] in keywords_of(api.audit, api.fix, api.check, api.load, *methods)
    owner, name, keyword = re.match(r"call `(\w+)\.(\w+)\((\w*)", words).groups()
    call = getattr(api if owner == "despur" else api.Audit, name, None)
    return call is not None and (pointer.argument is None or keyword in keywords_of(call))


def test_every_option_and_command_that_a_message_names_is_real():
    keys = {key.id for key in keymap.KEYS}

    def key_for(name):
        assert name in keys
        return "KEY"

    assert len(POINTERS) > 60
    assert [pointer for pointer in POINTERS if not is_real_on_the_command_line(as_typed(pointer))] == []
    assert [pointer for pointer in POINTERS if not is_real_in_python(pointer)] == []
    assert [pointer for pointer in POINTERS if not is_real_on_the_command_line(by_keys(pointer, key_for))] == []


@pytest.mark.parametrize("pointer", [Option("colour"), Command("paint"), Command("scan", Option("production"))])
def test_one_that_is_not_real_would_be_seen(pointer):
    assert not is_real_on_the_command_line(as_typed(pointer))
    assert not is_real_in_python(pointer)


def test_python_has_no_app_and_so_advises_none():
    assert not is_real_in_python(Command("tui"))


@pytest.mark.parametrize(
    "request_",
    [
        AuditRequest.of(
            paths=["-odd.csv", "b.csv"], header=False, text=["a", "b"], label_map={"x": ["y", "z"]}, seed=0
        ),
        TrialRequest.of(remedies="dropout", rate=0.5, evaluate=Path("a b.csv"), control="none", quick=True),
        ExportRequest.of(out="out.csv", source="log.csv", wanted=True),
        FixRequest.of(error=["--help", "a=b"], should=1, tolerance=0.1),
    ],
    ids=lambda request: request.COMMAND,
)
def test_a_job_is_asked_just_what_its_request_asks(request_):
    name, *arguments = request_.arguments()
    values = app.commands[name].make_context(name, arguments).params
    assert (
        type(request_).of(**{option.field: values[option.field] for option in options_of(type(request_))}) == request_
    )


def test_python_is_held_to_the_ranges_of_the_command_line():
    with pytest.raises(InputError, match="`epochs` must be 1 or more"):
        TrialRequest.of(epochs=0)
    with pytest.raises(InputError, match="`delta` must be from 0 to 1"):
        ExplainRequest.of(row=1, delta=2)
    with pytest.raises(TypeError, match="'seed'"):
        TrialRequest.of(seed=1)


def test_a_message_of_a_job_keeps_its_pointers():
    message = ["Give ", Option("label", "x"), ", or ", Command("fix", Option("production")), Command("scan", "TERM")]
    again = message_from_json(json.loads(json.dumps(message_to_json(message))))
    assert [(type(part), part) for part in again] == [(type(part), part) for part in message]
    assert isinstance(again[3].argument, Option)


def test_test_labels_go_with_the_test_file_where_the_training_file_has_none():
    train, test = pair_inputs([Path("train.csv")], [Path("test.txt")], [], [Path("answers.txt")])
    assert (train.labels, test.labels) == (None, Path("answers.txt"))


def test_python_checks_a_model_as_the_command_does(tried, tmp_path):
    new = write_rows(tmp_path / "new.csv", generated_rows(300, 7, marker=None))
    audit = api.open(tried.workspace)
    assert not audit.check().details["passed"]
    assert audit.check("delete").details == tried("check", "--model", "delete")
    audit.save("saved", "delete")
    assert api.check("saved", evaluate=new, require="accuracy>=0.6", workspace="nowhere").details["passed"]
    missed = api.check("saved", evaluate=new, require="accuracy>=0.99", workspace="nowhere")
    assert [test["test"] for test in missed if not test["passed"]] == ["eval"]
    assert audit.history()["round"] == [1]
