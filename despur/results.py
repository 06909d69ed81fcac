"""What the API returns: tables and heat maps that draw themselves in a notebook."""

import html
from collections.abc import Iterator, Sequence
from typing import Any

from despur.core.display import printable
from despur.core.explain import heat_map
from despur.core.report.figures import Sheet
from despur.core.report.html import heat_map_html, sheet_html
from despur.core.report.terminal import Palette, as_plain_text, heat_text, plain, sheet_table


class Table:
    """Rows of results, as a list of dictionaries that converts to a data frame.

    `details` holds whatever else the command line's `--json` gives, such as a trial's recommendation. When it is
    printed, a table shows its `lines` of prose and then its `sheets`, as the command line does.
    """

    def __init__(
        self,
        rows: list[dict[str, Any]],
        sheets: Sequence[Sheet],
        details: dict[str, Any] | None = None,
        lines: Sequence[str] = (),
    ) -> None:
        self.details = details or {}
        self._rows = rows
        self._sheets = sheets
        self._lines = lines

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self._rows)

    def __getitem__(self, key: int | slice | str) -> Any:
        """Return a row by its number, some rows by a slice, or a column by its name."""
        if isinstance(key, str):
            return [row[key] for row in self._rows]
        return self._rows[key]

    def to_arrow(self) -> Any:
        """Return the rows as a `pyarrow.Table`."""
        import pyarrow as pa

        return pa.Table.from_pylist(self._rows)

    def to_pandas(self) -> Any:
        """Return the rows as a `pandas.DataFrame`."""
        import pandas as pd

        return pd.DataFrame(self._rows)

    def to_polars(self) -> Any:
        """Return the rows as a `polars.DataFrame`."""
        import polars as pl

        return pl.from_arrow(self.to_arrow())

    def __repr__(self) -> str:
        return as_plain_text([*map(plain, self._lines), *map(sheet_table, self._sheets)])

    def _repr_html_(self) -> str:
        paragraphs = "".join(f"<p>{html.escape(printable(line))}</p>" for line in self._lines)
        return paragraphs + "".join(map(sheet_html, self._sheets))


class HeatMap:
    """A text with the relevance of each token for the `target` label.

    `label` is the prediction and `score` the target's logit. `tokens` has the columns text, start, end, relevance and
    read; start and end count characters of `text`.
    """

    def __init__(self, heat: heat_map.HeatMap) -> None:
        self._heat = heat
        self.text = heat.text
        self.label = str(heat.label)
        self.target = str(heat.target)
        self.score = float(heat.score or 0)
        self.probabilities = heat.probabilities
        shown_rows = [[token.text, f"{token.relevance:+.3f}"] for token in heat.tokens]
        self.tokens = Table(heat.to_json()["tokens"], [Sheet("", ["Token", ">Relevance"], shown_rows)])

    def __repr__(self) -> str:
        marked_text = heat_text(self._heat, Palette(shades=False))
        return as_plain_text([marked_text, plain(f"Predicted {self.label}.")])

    def _repr_html_(self) -> str:
        return heat_map_html(self._heat)
