"""The package as it is installed: its layers, and its wheel."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from .conftest import ROOT


def installed_shape(folder):
    """import-linter cannot follow package_dir, so it gets a copy, with each stub standing in for its module."""
    package = folder / "despur"
    for name in ("despur", "core", "tui", "ext"):
        target = package if name == "despur" else package / name
        shutil.copytree(ROOT / name, target, ignore=shutil.ignore_patterns("*.so", "__pycache__"))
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
    [("core/remedy/drop", "from ..detect import z"), ("core/audit", "import textual"), ("tui/app", "import core")],
)
def test_a_breach_of_the_layers_would_be_seen(tmp_path, module, line):
    (installed_shape(tmp_path) / f"{module}.py").write_text(line)
    assert "BROKEN" in lint_imports(tmp_path).stdout


def test_a_wheel_from_the_sdist_runs_the_demo_without_the_extras(tmp_path):
    ignored = shutil.ignore_patterns(".*", "build", "*.so", "*.egg-info", "despur-*")
    source, site = shutil.copytree(ROOT, tmp_path / "source", ignore=ignored), tmp_path / "site"
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", source], capture_output=True, check=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        wheel.extractall(site)
    assert sorted(path.name.partition("-")[0] for path in site.iterdir()) == ["despur", "despur"]
    assert [(site / "despur" / name).exists() for name in ("core.pyi", "tui/app.tcss", "core/report/page.css")] == [
        False,
        True,
        True,
    ]
    for extra in ("transformers", "gensim", "distributed", "pandas", "textual"):
        (site / f"{extra}.py").write_text("raise ImportError")
    # Without site, the checkout's editable install is out of reach.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(site), sysconfig.get_path("purelib")])}
    output = subprocess.check_output(
        [sys.executable, "-S", "-m", "despur", "demo", "--headless", "--json"], env=environment
    )
    assert json.loads(output)["marked"] == ["patio"]
