"""What programs may rely on. `python -m tests.surface`, run on a release, prints the record in tests/released/."""

import inspect
import json
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import despur
from despur.cli.commands import app

from .conftest import Despur, generated_rows, write_rows

RUNS = [
    "peek a.csv",
    "audit a.csv --source shop",
    "scan",
    "scan --method ncof --sigma 1",
    "show zorp",
    "explain zorp --dimensions",
    "explain --row 1",
    "words",
    "mark zorp balam --note why",
    "mark balam --as genuine",
    "undo",
    "mark balam --as none",
    "filter",
    "filter --export v.csv",
    "trial --seeds 1 --threads 1 --remedy delete --remedy reweight --eval b.csv",
    "history",
    "history 1",
    "export out.csv --remedy delete",
    "export probes.csv --probes",
    "report report.html",
    "predict b.csv",
    "check --unjudged 3",
    "plant --shape marker",
    "validate",
    "train --model svm",
    "jobs",
    "peek wide.csv",
    "scan --error zorp",
    "scan --errors b.csv",
    "suggest --no-model",
    "set pair zorp blick",
    "set",
    "mark <set:pair>",
    "trial --seeds 1 --threads 1 --quick --choose-on b.csv --add c.csv --by shop",
    "score b.csv --model baseline --model delete",
    "check --model delete --eval b.csv --require recall>=0.1",
    "export swapped.csv --remedy swap",
    "export wanted.csv --wanted",
    "save saved --model delete",
]


def options():
    return {
        f"{name} {flag}".strip() if own.param_type_name == "option" else f"{name} argument {at}": [
            own.required, own.multiple or own.nargs == -1, getattr(own, "is_flag", False),
        ]
        for name, command in {"": app, **app.commands}.items()
        for at, own in enumerate(sorted(command.params, key=lambda own: own.param_type_name))
        for flag in own.opts + own.secondary_opts
    }  # fmt: skip


def signatures():
    public = {name: getattr(despur, name) for name in despur.__all__}
    for name, kind in [own for own in public.items() if inspect.isclass(own[1])]:
        public |= {f"{name}.{key}": value for key, value in vars(kind).items() if not key.startswith("_")}
    return {
        name: [[own.name, own.kind.name, repr(own.default)] for own in inspect.signature(value).parameters.values()]
        if inspect.isfunction(value) or name == "TermFilter"
        else []
        for name, value in public.items()
    }


def keys_of(value, path):
    if isinstance(value, list):
        return {key for item in value for key in keys_of(item, f"{path}[]")}
    if not isinstance(value, dict):
        return set()
    # These are keyed by the data: ids of models, and words.
    named = [("*" if path.endswith(".recipes") else key, item) for key, item in value.items()]
    return {own for key, item in named for own in {f"{path}.{key}", *keys_of(item, f"{path}.{key}")}}


def json_keys(folder):
    rows = [
        (f"{text} {at % 7} !", label, f"shop {at % 3}")
        for at, (text, label) in enumerate(generated_rows(900, marker="zorp blick"))
    ]
    write_rows(folder / "a.csv", rows, ("text", "label", "shop"))
    write_rows(folder / "b.csv", generated_rows(100, 1))
    write_rows(folder / "c.csv", generated_rows(40, 2))
    write_rows(
        folder / "wide.csv", [(text, text, label) for text, label in generated_rows(20)], ("one", "two", "label")
    )
    cli, keys = Despur(folder / "workspace"), set()
    with chdir(folder):
        for run in RUNS:
            keys |= keys_of(json.loads(cli.run(*run.split(), "--json").stdout), run.split()[0])
        keys |= keys_of(json.loads(Path("out.csv.manifest.json").read_text()), "manifest")
        shutil.rmtree(cli.workspace)
        keys |= keys_of(cli("demo", "--headless", "--threads", 1), "demo")
    return keys


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record = {"options": options(), "signatures": signatures(), "keys": sorted(json_keys(Path(scratch)))}
    sections = (f'"{name}": {json.dumps(part)}' for name, part in record.items())
    print("{" + ",\n".join(sections) + "}")
