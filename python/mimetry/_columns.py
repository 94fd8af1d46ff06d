"""One column on its way to Rust, as numbers or levels, and on its way back as the user gave it."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

import numpy as np

from . import _times
from ._frameworks import is_a

Library = Literal["pandas", "polars", "numpy"]

# Rust has a missing value as the empty level. These names tell kinds of it apart, as `names.rs` describes.
EMPTY_STRING = "‹empty›"
# Rust holds numbers as float64.
MOST_EXACT = 2**53
NAN_BITS = np.float64("nan").view(np.uint64)


@dataclass
class ColumnForRust:
    name: str
    # The bytes of float64 values. A column of text has none.
    numbers: bytes | None = None
    # The rows that a sparse column has its numbers in.
    rows: list[int] | None = None
    texts: list[str] | None = None
    holds_strings: bool = False


class LevelColumn:
    """A column whose values are named by texts. Values that a model could tell apart get different texts."""

    def __init__(self, name: Any, column: Any, names_missing_kinds: bool = False) -> None:
        self.name, self.dtype = name, column.dtype
        cells = values_of(column)
        self.names_missing_kinds = names_missing_kinds or len({*map(missing_kind, cells)} - {None}) > 1
        # Strings come first, so that each keeps its own text.
        self.value_by_text: dict[str, Any] = {
            cell or EMPTY_STRING: cell for cell in cells if isinstance(cell, str)
        }
        self.holds_strings = bool(self.value_by_text)

    def texts(self, column: Any) -> list[str]:
        """Also remembers the value that each text stands for."""
        is_float32 = str(column.dtype).lower() == "float32"
        texts = []
        for cell in values_of(column):
            if (kind := missing_kind(cell)) is not None:
                text = kind if self.names_missing_kinds else ""
            else:
                text = str(np.float32(cell) if is_float32 else cell) or EMPTY_STRING
                known = self.value_by_text.get(text, cell)
                if isinstance(known, str) and not isinstance(cell, str) and self.dtype == object:
                    # Such as 1 beside "1".
                    text = f"{text} ({type(cell).__name__})"
            self.value_by_text.setdefault(text, cell)
            texts.append(text)
        return texts

    def texts_among(self, levels: list[Any]) -> list[str]:
        """The texts of an encoder's `levels`. Those of values that are equal to one count too, as 1 is to 1.0."""
        known = set(levels)
        equal = [
            text
            for text, value in self.value_by_text.items()
            if isinstance(value, Hashable) and missing_kind(value) is None and value in known
        ]
        return list(dict.fromkeys([*map(str, levels), *equal]))

    def build(self, codes: Any, levels: list[str], library: Library) -> Any:
        used, positions = np.unique(codes.astype(np.intp), return_inverse=True)
        missing = None if library == "polars" else np.nan
        values = [self.value_by_text.get(levels[code], levels[code] or missing) for code in used]
        return take(new_column(values, self.dtype, library), positions)


class NumberColumn:
    """A column of numbers or times. A value that the user has comes back as that very value."""

    def __init__(self, name: Any, column: Any) -> None:
        self.name, self.dtype, self.column = name, column.dtype, column
        self.is_plain = isinstance(self.dtype, np.dtype) and self.dtype.kind in "iuf"
        self.missing_kinds: list[str] = []
        # Whether its file has it as text too, such as 007, which the model may be sent instead.
        self.has_texts = False
        if not self.is_plain:
            self.known_bits, self.known_rows = np.unique(
                self.numbers(column).view(np.uint64), return_index=True
            )

    @classmethod
    def of(cls, name: Any, column: Any) -> "NumberColumn | None":
        """`None` unless the column holds numbers, and float64 tells them all apart."""
        if not _is_numeric(column):
            return None
        numeric = cls(name, column)
        if numeric.is_plain:
            is_too_large = (
                column.dtype.kind != "f" and max(-int(column.min()), int(column.max())) > MOST_EXACT
            )
            return None if is_too_large else numeric
        present = [cell for cell in values_of(column) if missing_kind(cell) is None]
        if any(isinstance(cell, int) and abs(cell) > MOST_EXACT for cell in present):
            return None
        distinct_numbers = np.count_nonzero(~np.isnan(numeric.known_bits.view(np.float64)))
        return numeric if distinct_numbers >= len(set(present)) else None

    def numbers(self, column: Any) -> Any:
        """As float64. A missing one is NaN, whose lowest bits count the kinds of missing value."""
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
            return widened(np.asarray(column))
        cells = values_of(column)
        kinds = [missing_kind(cell) for cell in cells]
        plain = _times.to_seconds(column) if _times.is_time(column.dtype) else cells
        is_float32 = str(column.dtype).lower() == "float32"
        numbers = [0 if kind else cell for cell, kind in zip(plain, kinds, strict=True)]
        array = widened(np.array(numbers, np.float32 if is_float32 else np.float64))
        for row, kind in enumerate(kinds):
            if kind is not None:
                if kind not in self.missing_kinds:
                    self.missing_kinds.append(kind)
                array.view(np.uint64)[row] = NAN_BITS + np.uint64(self.missing_kinds.index(kind))
        return array

    def build(self, numbers: Any, library: Library) -> Any:
        if self.is_plain:
            return cast_if_exact(numbers, self.dtype)
        bits = np.ascontiguousarray(numbers).view(np.uint64)
        places = np.searchsorted(self.known_bits, bits).clip(max=len(self.known_bits) - 1)
        is_known = self.known_bits[places] == bits
        known = take(self.column, self.known_rows[places])
        if is_known.all():
            return known
        if library != "polars" and self.dtype == object:
            example = next((cell for cell in self.column if not isinstance(cell, float | None)), 0.0)
            cells = zip(values_of(known), numbers.tolist(), is_known, strict=True)
            values = [cell if is_own else _like(example, number) for cell, number, is_own in cells]
            return new_column(values, object, library)
        made_up = self._made_up(numbers, library)
        if made_up.dtype != known.dtype:
            return made_up
        if library == "polars":
            import polars

            return known.zip_with(polars.Series(is_known), made_up)
        return known.where(is_known, made_up) if library == "pandas" else np.where(is_known, known, made_up)

    def _made_up(self, numbers: Any, library: Library) -> Any:
        """A value that the dtype cannot hold keeps the column in floats, so that the model sees what was asked."""
        dtype = self.dtype
        if _times.is_time(dtype):
            return _times.from_seconds(numbers, dtype)
        if library == "polars":
            import polars

            floats = polars.Series(numbers, nan_to_null="‹NaN›" not in self.missing_kinds)
            cast = floats.cast(dtype, strict=False)
            return cast if not dtype.is_integer() or cast.cast(polars.Float64).equals(floats) else floats
        import pandas

        held = np.dtype(getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype)))
        if held.kind in "iu" and cast_if_exact(numbers[~np.isnan(numbers)], held).dtype != held:
            return pandas.Series(numbers)
        return pandas.Series(numbers).astype(dtype)


def missing_kind(cell: Any) -> str | None:
    """The name of the kind of missing value that `cell` is, if it is one."""
    if isinstance(cell, float | np.floating | Decimal):
        return "‹NaN›" if math.isnan(cell) else None
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return "‹NaT›" if np.isnat(cell) else None
    return {"NoneType": "‹None›", "NAType": "‹NA›", "NaTType": "‹NaT›"}.get(type(cell).__name__)


def values_of(column: Any) -> list[Any]:
    return list(column.to_list() if hasattr(column, "to_list") else column.tolist())


def widened(numbers: Any) -> Any:
    """As float64. 0.1 in 32 bits becomes 0.1, as it would through a file."""
    wide = (numbers.astype(str) if numbers.dtype == np.float32 else numbers).astype(np.float64)
    return np.where(np.isnan(wide), np.nan, wide)


def cast_if_exact(numbers: Any, dtype: Any) -> Any:
    """Floats stay floats where whole numbers could not hold them."""
    with np.errstate(invalid="ignore"):
        cast = numbers.astype(dtype)
    return cast if dtype.kind == "f" or np.array_equal(cast, numbers) else numbers


def new_column(values: list[Any], dtype: Any, library: Library) -> Any:
    if library == "polars":
        import polars

        return polars.Series(values, dtype=dtype)
    import pandas

    if library == "pandas":
        return pandas.Series(values, dtype=dtype)
    return pandas.Series(values, dtype=object).to_numpy().astype(dtype)


def take(column: Any, rows: Any) -> Any:
    if is_a(column, "polars", "Series"):
        return column.gather(rows)
    return column[rows] if isinstance(column, np.ndarray) else column.take(rows).reset_index(drop=True)


def _like(example: Any, number: float) -> Any:
    if isinstance(example, Decimal):
        return Decimal(repr(number))
    return int(number) if not isinstance(example, float) and number.is_integer() else number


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
