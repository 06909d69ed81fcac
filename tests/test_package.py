"""The package as it is installed: its layers, and its wheel."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from despur.core.find.registry import DETECTORS
from despur.core.models.registry import MODELS
from despur.core.repair.remedies.registry import REMEDIES

from .conftest import ROOT

MAPPED = ("core", "tui", "ext")
BUILT = ("*.so", "__pycache__")


def installed_shape(folder):
    """import-linter cannot follow package_dir, so it gets a copy, with each stub standing in for its module."""
    package = shutil.copytree(ROOT / "despur", folder / "despur", ignore=shutil.ignore_patterns(*MAPPED, *BUILT))
    for name in MAPPED:
        shutil.copytree(ROOT / name, package / name, ignore=shutil.ignore_patterns(*BUILT))
    for stub in (package / "ext").glob("*.pyi"):
        stub.rename(stub.with_suffix(".py"))
    return package


def lint_imports(folder):
    command = [Path(sys.executable).with_name("lint-imports"), "--config", ROOT / "pyproject.toml", "--no-cache"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def test_the_layers_hold(tmp_path):
    installed_shape(tmp_path)
    result = lint_imports(tmp_path)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize(
    ("module", "line"),
    [
        ("core/find/tfidf", "from despur.core.repair.remedies import drop"),
        ("core/commands/mark", "import textual"),
        ("tui/app", "import core"),
        ("tui/host", "from . import app"),
    ],
)
def test_a_breach_of_the_layers_would_be_seen(tmp_path, module, line):
    (installed_shape(tmp_path) / f"{module}.py").write_text(line)
    assert "BROKEN" in lint_imports(tmp_path).stdout


def test_no_test_imports_another():
    importing = re.compile(r"^\s*(from|import) \S*\btest_\w+", re.MULTILINE)
    assert [path for path in (ROOT / "tests").rglob("*.py") if importing.search(path.read_text())] == []


def front_ends():
    return [(path, ast.parse(path.read_text())) for name in ("despur", "tui") for path in (ROOT / name).rglob("*.py")]


def test_front_ends_never_look_inside_a_project():
    inside = {"workspace", "models", "wording", "detector_inputs"}
    reached = [
        f"{path}: {ast.unparse(node)}"
        for path, tree in front_ends()
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and node.attr in inside
        if re.search(r"(project|opened|open\(.*\))$", ast.unparse(node.value))
    ]
    assert reached == []


def test_the_core_names_no_flag_and_tests_for_no_registered_name():
    names = {*MODELS, *REMEDIES, *DETECTORS} - {
        "delete",
        "mask",
        "default",
        "lrp",
        "sa",
        "occlusion",
    }  # Edits and rules too.
    flag, found = r"(?<![\w-])--(?!json|query-gpu|format=csv)[a-z]", []  # The last two are nvidia-smi's.
    for path in (ROOT / "core").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Compare):
                found += [(path, own.value) for own in node.comparators if getattr(own, "value", None) in names]
            elif isinstance(node, ast.Constant) and re.search(flag, str(node.value)):
                found.append((path, node.value))
    assert found == []


@pytest.mark.later
def test_a_wheel_from_the_sdist_runs_the_demo_without_the_extras(tmp_path):
    ignored = shutil.ignore_patterns(".*", "build", "*.so", "*.egg-info", "despur-*")
    source, site = shutil.copytree(ROOT, tmp_path / "source", symlinks=True, ignore=ignored), tmp_path / "site"
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", source], capture_output=True, check=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        wheel.extractall(site)
    assert sorted(path.name.partition("-")[0] for path in site.iterdir()) == ["despur", "despur"]
    assert all((site / "despur" / name).exists() for name in ("tui/app.tcss", "core/report/page.css"))
    for extra in ("transformers", "gensim", "distributed", "pandas", "textual"):
        (site / f"{extra}.py").write_text("raise ImportError")
    # Without site, the checkout's editable install is out of reach.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(site), sysconfig.get_path("purelib")])}
    output = subprocess.check_output(
        [sys.executable, "-S", "-m", "despur", "demo", "--headless", "--json"], env=environment
    )
    demo = json.loads(output)
    worst_group = {arm["name"]: arm["metrics"]["worst_group"]["mean"] for arm in demo["arms"]}
    assert demo["marked"] == [demo["planted"]] == ["patio"]
    assert worst_group[demo["recommended"]] > worst_group["baseline"] + 0.3
