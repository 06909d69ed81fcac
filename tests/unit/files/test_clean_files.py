"""Arrow reads the clean files. The strict readers are its twins, and must give the same table or the same error."""

import json
from unittest.mock import patch

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from despur.core.errors import InputError
from despur.core.files import delimited, dialects, json_rows
from despur.core.files.forms import read_table
from despur.core.files.options import ReadOptions

CSV = "text,label\n" + "".join(f'"row {index}, said ""so""",{"ab"[index % 2]}\n' for index in range(12))
PIECES = [*',""\n\r é\t', "\r\n", "word", ",a\n", ",b\n", '",a\n', "text,label\n", "\ufeff"]
LINES = "".join(
    json.dumps({"text": f"row {index}", "label": "ab"[index % 2], "n": index, "x": 0.5}) + "\n"
    for index in range(1_500)
)
ODD_LINES = [
    *('{"text": "2020-01-01"}', '{"n": 1.5}', '{"n": 99999999999999999999}', '{"x": 1}', '{"x": NaN}', '{"label": 1}'),
    *('{"Text": "a"}', '{"text": "a", "text": "b"}', '{"text": "\\ud800"}', '{"text": {}}', '{"text": null}', "{}"),
    *("null", "", "{} {}", '{"text":\n"a"}', '{"text": "a\tb"}', "[1]", '{"text": "a"},', "{}\r{}", '{"n": true}'),
]


def read(path):
    """Return all that a reading gives, or the parts of its error."""
    try:
        table = read_table(path, ReadOptions())
    except InputError as error:
        return error.args
    return repr(table.arrow.to_pylist()), table.arrow.schema, table.notes, table.form


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(PIECES), max_size=9).map("".join))
@example('"one,a\ntwo",b\n')
def test_delimited_text(tmp_path, monkeypatch, ending):
    monkeypatch.setattr(dialects, "_sniff", lambda *_: dialects.Dialect(","))
    (path := tmp_path / "a.csv").write_bytes((CSV + ending).encode())
    with patch.object(delimited, "clean_delimited", return_value=None):
        strict = read(path)
    assert read(path) == strict


@pytest.mark.parametrize("line", ODD_LINES)
def test_json_lines(tmp_path, line):
    (path := tmp_path / "a.jsonl").write_text(f"{LINES}{line}\n{{}}\n")
    with patch.object(json_rows, "clean_json_lines", return_value=None):
        strict = read(path)
    assert read(path) == strict


def test_a_clean_file_needs_no_strict_reader(tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_text(f'\ufeff{CSV}"two\nlines, here",a\r\n')
    (tmp_path / "a.jsonl").write_text(LINES)
    parsed, parse = [], json_rows._parse
    monkeypatch.setattr(json_rows, "_parse", lambda *line: parsed.append(line) or parse(*line))
    monkeypatch.setattr(delimited, "from_records", None)
    assert [len(read_table(tmp_path / name, ReadOptions())) for name in ("a.csv", "a.jsonl")] == [13, 1_500]
    assert len(parsed) < 1_500
