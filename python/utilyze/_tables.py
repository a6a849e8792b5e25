"""The commands' JSON as objects, and its lists as tables."""

from __future__ import annotations

import html
import os
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from utilyze._commands import AnyPath

if TYPE_CHECKING:
    import pandas
    import pyarrow

COUNTER_ENDINGS = ("_active", "_sol")
PRINTED_ROWS = 20
PRINTED_COLUMNS = 8
PRINTED_LETTERS = 48
# A table prints those of these that it has, and then its other columns as far as there is room.
MAIN_COLUMNS = (
    *("id", "kind", "short_name", "name", "path", "class", "file", "line", "function", "sizes"),
    *("instances", "count", "gpu_ns", "total_ns", "median_ns", "cost_ns", "share_pct", "idle_ns"),
    *("flops_pct", "sm_active", "limit", "message"),
)
UNKNOWN_COUNTER = {"pct": None, "source": None, "error": None}
UNKNOWN_ROOFLINE = dict.fromkeys(("compute", "intensity", "least_intensity", "most_intensity"))


class Row(Mapping[str, Any]):
    """A JSON object. Its fields are attributes as well as keys, and what is unknown is None."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = fields

    def __getitem__(self, name: str) -> Any:
        return _wrapped(self._fields[name])

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._fields:
            raise AttributeError(f"there is no field {name!r}, only {', '.join(self._fields)}")
        return self[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._fields]

    def __repr__(self) -> str:
        return f"Row({self._fields!r})"

    def to_dict(self) -> dict[str, Any]:
        """The plain JSON."""
        return self._fields


class Table(list[Row]):
    """A list of rows. In its flat forms, `time.idle_ns` is the column `time_idle_ns`, and a counter
    is three columns, as in CSV: `sm_active`, `sm_active_source` and `sm_active_error`."""

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return Table(found) if isinstance(index, slice) else found

    def _printed(self) -> tuple[list[list[str]], str]:
        """The headings and the first rows, and a note on what is left out."""
        records = Table(self[:PRINTED_ROWS]).to_records()
        keys = list(records[0]) if records else []
        others = [key for key in keys if not isinstance(records[0][key], list)]
        columns = list(dict.fromkeys([key for key in MAIN_COLUMNS if key in keys] + others))
        columns = [key for key in columns if key != "name" or "short_name" not in keys]
        columns = columns[:PRINTED_COLUMNS]
        rows = [[_printed_cell(key, record) for key in columns] for record in records]
        return [columns, *rows], f"{len(self)} rows of {len(keys)} columns; to_pandas() has all"

    def __repr__(self) -> str:
        rows, note = self._printed()
        widths = [max(map(len, column)) for column in zip(*rows)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([*lines, note]) if self else "[]"

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        """IPython would print it as the list that it is."""
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        rows, note = self._printed()
        tags = ["th"] + ["td"] * (len(rows) - 1)
        body = "".join(
            "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) + "</tr>"
            for tag, row in zip(tags, rows)
        )
        return f"<table>{body}</table><p>{note}</p>"

    def to_records(self) -> list[dict[str, Any]]:
        """Flat dictionaries that all have the same keys."""
        return _records([row.to_dict() for row in self])

    def to_pandas(self) -> pandas.DataFrame:
        import pandas

        return pandas.DataFrame(self.to_records())

    def to_arrow(self) -> pyarrow.Table:
        import pyarrow

        return pyarrow.Table.from_pylist(self.to_records())

    def to_parquet(self, path: AnyPath) -> None:
        import pyarrow.parquet

        pyarrow.parquet.write_table(self.to_arrow(), path)


def _printed_cell(key: str, record: dict[str, Any]) -> str:
    value = record[key]
    if value is None:
        return "-"
    if record.get(f"{key}_source") == "bound":
        return f"≤{value}"
    if key == "file":
        cell = re.match(r"<ipython-input-(\d+)", value)
        value = f"Cell {cell[1]}" if cell else os.path.basename(value)
    text = f"{value:,}" if isinstance(value, int) and key.endswith("_ns") else str(value)
    text = text if text.isprintable() else ascii(text)
    half = PRINTED_LETTERS // 2
    return text if len(text) <= PRINTED_LETTERS else f"{text[:half]}…{text[1 - half :]}"


def _is_table(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _wrapped(value: Any) -> Any:
    if isinstance(value, dict):
        return Row(value)
    return Table(map(Row, value)) if _is_table(value) else value


def _cells(fields: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    is_counter = fields.keys() == UNKNOWN_COUNTER.keys()
    for name, value in fields.items():
        column = prefix[:-1] if is_counter and name == "pct" else prefix + name
        if value is None and name.endswith(COUNTER_ENDINGS):
            value = UNKNOWN_COUNTER
        elif value is None and name == "roofline":
            value = UNKNOWN_ROOFLINE
        if isinstance(value, dict):
            yield from _cells(value, column + "_")
        else:
            yield column, _records(value) if _is_table(value) else value


def _records(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    flat = [dict(_cells(row)) for row in rows]
    columns = dict.fromkeys(name for row in flat for name in row)
    return [{**columns, **row} for row in flat]
