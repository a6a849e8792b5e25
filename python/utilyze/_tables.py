"""The commands' JSON as objects, and its lists as tables."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from utilyze._commands import AnyPath

if TYPE_CHECKING:
    import pandas
    import pyarrow

COUNTER_ENDINGS = ("_active", "_sol")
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
