"""Tables on their way to Rust as text, and on their way back in the form that the user gave them."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal

import numpy as np

from . import _times
from ._frameworks import is_a

# A name, float64 values, the levels that those count if they are no numbers, and whether the data's are all whole.
Column = tuple[str, bytes, list[str] | None, bool]
Library = Literal["pandas", "polars", "numpy"]

# What `pandas.read_csv` makes of these cells.
AS_READ = {
    "true": True,
    "false": False,
    **dict.fromkeys(["", "na", "n/a", "#n/a", "<na>", "nan", "null"], np.nan),
}


@dataclass
class Given:
    """A column as the user gave it."""

    name: Any
    dtype: Any
    is_numeric: bool
    # Any value of it that is not null.
    example: Any
    has_nan: bool
    values: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, name: Any, column: Any) -> "Given":
        present = [value for value in _values(column) if value is not None]
        has_nan = any(isinstance(value, float) and np.isnan(value) for value in present)
        example = next((value for value in present if not isinstance(value, float)), 0.0)
        # Rust holds numbers as float64.
        is_exact = not any(isinstance(value, int) and abs(value) > 2**53 for value in present)
        return cls(name, column.dtype, is_exact and _is_numeric(column), example, has_nan)


class TableForm:
    def __init__(self) -> None:
        # A table from a file becomes a pandas frame.
        self.library: Library = "pandas"
        self.columns: dict[str, Given] = {}

    def to_text(
        self, table: Any, key: str, names: list[str] | None = None
    ) -> tuple[list[str], list[tuple[str, ...]]]:
        """Also remembers the form of the first table, and the levels of all. `names` may name an array's columns."""
        library, columns = split(table, names)
        if not self.columns:
            self.library = library
        if not columns or len(table) == 0:
            raise ValueError(f"{key} is empty: its shape is {tuple(table.shape)}")
        cells = []
        for name, column in columns:
            if str(name) not in self.columns:
                self.columns[str(name)] = Given.of(name, column)
            given = self.columns[str(name)]
            cells.append(texts(column))
            if not given.is_numeric:
                given.values = dict(zip(cells[-1], _values(column), strict=True)) | given.values
        return [str(name) for name, _ in columns], list(zip(*cells, strict=True))

    def categorical(self) -> list[str]:
        return [name for name, given in self.columns.items() if not given.is_numeric]

    def build(self, columns: list[Column]) -> Any:
        built = {}
        for name, raw, levels, is_whole in columns:
            given, values = self.columns.get(name), np.frombuffer(raw)
            if given is None:
                built[name] = _as_read(values, levels, is_whole)
            elif levels is not None and not given.is_numeric:
                known = [given.values.get(level, level) for level in levels]
                built[given.name] = self._picked(known, given.dtype, values.astype(np.intp))
            else:
                if levels is not None:
                    values = np.array([float(level or "nan") for level in levels])[values.astype(np.intp)]
                built[given.name] = self._numbers(values, given)
        if self.library == "numpy":
            return np.stack(list(built.values()), axis=1)
        if self.library == "polars":
            import polars

            return polars.DataFrame(built)
        import pandas

        return pandas.DataFrame(built)

    def _picked(self, levels: list[Any], dtype: Any, codes: Any) -> Any:
        if self.library == "polars":
            import polars

            return polars.Series(levels, dtype=dtype).gather(codes)
        if self.library == "pandas":
            import pandas

            return pandas.Series(levels, dtype=dtype).take(codes).reset_index(drop=True)
        return np.array(levels, dtype=dtype)[codes]

    def _numbers(self, values: Any, given: Given) -> Any:
        """A value that the dtype cannot hold keeps the column in floats, so that the model sees what was asked."""
        dtype = given.dtype
        if _times.is_time(dtype):
            return _times.from_seconds(values, dtype)
        if self.library == "polars":
            import polars

            floats = polars.Series(values, nan_to_null=not given.has_nan)
            cast = floats.cast(dtype, strict=False)
            return cast if not dtype.is_integer() or cast.cast(polars.Float64).equals(floats) else floats
        held = np.dtype(getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype)))
        if held.kind == "O":
            return np.array([_like(given.example, value) for value in values.tolist()], dtype=object)
        present = values if isinstance(dtype, np.dtype) else values[~np.isnan(values)]
        with np.errstate(invalid="ignore"):
            if held.kind in "iu" and not np.array_equal(present.astype(held), present):
                return values
        if isinstance(dtype, np.dtype):
            return values.astype(dtype)
        import pandas

        return pandas.Series(values).astype(dtype)


def _like(example: Any, value: float) -> Any:
    if isinstance(example, Decimal):
        return Decimal(repr(value))
    return int(value) if not isinstance(example, float) and value.is_integer() else value


def is_frame(value: object) -> bool:
    return is_a(value, "pandas", "DataFrame") or is_a(value, "polars", "DataFrame")


def split(table: Any, names: list[str] | None = None) -> tuple[Library, list[tuple[Any, Any]]]:
    if is_a(table, "pandas", "DataFrame"):
        return "pandas", list(table.items())
    if is_a(table, "polars", "DataFrame"):
        return "polars", [(column.name, column) for column in table.get_columns()]
    if names is None or len(names) != table.shape[1]:
        names = [f"x{position}" for position in range(table.shape[1])]
    return "numpy", list(zip(names, table.T, strict=True))


def texts(column: Any) -> list[str]:
    """As the column would stand in CSV, so that a frame gives the numbers that its file does."""
    import pandas

    is_float32 = str(column.dtype).lower() == "float32"
    values = _times.to_seconds(column) if _times.is_time(column.dtype) else _values(column)
    are_missing = pandas.Series(values, dtype=object).isna()
    return [
        "" if is_missing else str(np.float32(value) if is_float32 else value)
        for value, is_missing in zip(values, are_missing, strict=True)
    ]


def _values(column: Any) -> list[Any]:
    return list(column.to_list() if hasattr(column, "to_list") else column.tolist())


def _is_numeric(column: Any) -> bool:
    if _times.is_time(column.dtype):
        return True
    if is_a(column, "polars", "Series"):
        return bool(column.dtype.is_numeric())
    if column.dtype == object:
        import pandas

        kind = pandas.api.types.infer_dtype(column)
        return kind in ("integer", "floating", "mixed-integer-float", "decimal")
    return getattr(column.dtype, "kind", "O") in "iuf"


def _as_read(values: Any, levels: list[str] | None, is_whole: bool) -> Any:
    import pandas

    if levels is None:
        return values.astype(np.int64) if is_whole and np.array_equal(values, values.round()) else values
    read = pandas.Series([AS_READ.get(level.lower(), level) for level in levels])
    if not all(level.lower() in AS_READ for level in levels):
        read = read.where(read.isna(), pandas.Series(levels))
    if read.dropna().map(lambda level: isinstance(level, str) and level.removeprefix("-").isdecimal()).all():
        read = pandas.to_numeric(read)
    return read.take(values.astype(np.intp)).reset_index(drop=True)
