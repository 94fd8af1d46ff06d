"""Tables on their way to Rust, and on their way back in the form that the user gave them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ._columns import ColumnForRust, LevelColumn, Library, NumberColumn, cast_if_exact, new_column, widened
from ._frameworks import is_a, is_sparse
from ._native import check_table_size

# Each column's name with any levels, and the cells by row as float64. A level is its position.
Rows = tuple[list[tuple[str, list[str] | None]], bytes]


@dataclass
class TableForRust:
    length: int
    columns: list[ColumnForRust]


class TableForm:
    """The form of the first table that it converts: its library, names and dtypes."""

    def __init__(self, categorical: list[str]) -> None:
        self.categorical = categorical
        self.names_missing_kinds = False
        self.library: Library = "pandas"
        self.first: Any = None
        self.names: list[str] = []
        # A sparse matrix has none of these.
        self.columns: dict[str, LevelColumn | NumberColumn] = {}

    def convert(self, table: Any, key: str, names: list[str] | None = None) -> TableForRust:
        """`names` may name the columns of an array."""
        if 0 in table.shape:
            raise ValueError(f"{key} is empty: its shape is {tuple(table.shape)}")
        check_table_size(key, *table.shape)
        if is_sparse(table):
            library: Library = "numpy"
            columns = _sparse_columns(table, array_names(table, names))
        else:
            library, named = split(table, names)
            columns = [self._convert_column(name, column, key) for name, column in named]
        if self.first is None:
            self.library, self.first, self.names = library, table, [column.name for column in columns]
        return TableForRust(table.shape[0], columns)

    def _convert_column(self, name: Any, column: Any, key: str) -> ColumnForRust:
        if str(name) not in self.columns:
            numeric = None if str(name) in self.categorical else NumberColumn.of(name, column)
            self.columns[str(name)] = numeric or LevelColumn(name, column, self.names_missing_kinds)
        form = self.columns[str(name)]
        if isinstance(form, LevelColumn):
            return ColumnForRust(str(name), texts=form.texts(column), holds_strings=form.holds_strings)
        try:
            return ColumnForRust(str(name), form.numbers(column).tobytes())
        except (TypeError, ValueError) as cause:
            raise ValueError(f"column {name!r} of {key} must hold numbers, as in data: {cause}") from cause

    def texts(self, name: str, column: Any) -> list[str]:
        """The cells of a column like the first table's, as Rust reads them from an explainer."""
        form = self.columns.get(name)
        if isinstance(form, LevelColumn):
            return form.texts(column)
        try:
            numbers = (form or NumberColumn(name, np.zeros(0))).numbers(column)
        except (TypeError, ValueError) as cause:
            raise ValueError(f"the explainer's column {name!r} must hold numbers: {cause}") from cause
        return ["" if np.isnan(number) else repr(number) for number in numbers.tolist()]

    def build(self, rows: Rows) -> Any:
        columns, raw = rows
        cells = np.frombuffer(raw).reshape(-1, len(columns))
        if (
            self.library == "numpy"
            and self.first.dtype.kind in "iufb"
            and (is_sparse(self.first) or not any(levels for _, levels in columns))
        ):
            matrix = cast_if_exact(_as_numbers(cells, columns), self.first.dtype)
            return type(self.first)(matrix) if is_sparse(self.first) else matrix.copy()
        built = {}
        for (name, levels), values in zip(columns, cells.T, strict=True):
            form = self.columns.get(name)
            built[name if form is None else form.name] = self._build_column(form, values, levels)
        if self.library == "numpy":
            return np.stack(list(built.values()), axis=1)
        if self.library == "polars":
            import polars

            return polars.DataFrame(built)
        import pandas

        return pandas.DataFrame(built)

    def _build_column(
        self, form: LevelColumn | NumberColumn | None, values: Any, levels: list[str] | None
    ) -> Any:
        if levels is None:
            return form.build(values, self.library) if isinstance(form, NumberColumn) else values
        if isinstance(form, LevelColumn):
            return form.build(values, levels, self.library)
        if form is not None and form.has_texts:
            return new_column([levels[int(code)] or np.nan for code in values], None, self.library)
        numbers = _as_numbers(values[:, None], [("", levels)])[:, 0]
        return numbers if form is None else form.build(numbers, self.library)

    def own_rows(self, positions: list[int], names: list[str]) -> Any:
        """These rows and columns of the first table, untouched."""
        position_of = {name: position for position, name in enumerate(self.names)}
        columns = [position_of[name] for name in names]
        if self.library == "pandas":
            return self.first.iloc[positions, columns]
        if self.library == "polars":
            return self.first[positions].select(names)
        if is_sparse(self.first):
            return type(self.first)(self.first.tocsr()[positions][:, columns])
        return self.first[np.ix_(positions, columns)]


def is_frame(value: object) -> bool:
    return is_a(value, "pandas", "DataFrame") or is_a(value, "polars", "DataFrame")


def split(table: Any, names: list[str] | None = None) -> tuple[Library, list[tuple[Any, Any]]]:
    if is_a(table, "pandas", "DataFrame"):
        return "pandas", list(table.items())
    if is_a(table, "polars", "DataFrame"):
        return "polars", [(column.name, column) for column in table.get_columns()]
    return "numpy", list(zip(array_names(table, names), table.T, strict=True))


def array_names(array: Any, names: list[str] | None) -> list[str]:
    if names is not None and len(names) == array.shape[1]:
        return names
    return [f"x{position}" for position in range(array.shape[1])]


def _sparse_columns(matrix: Any, names: list[str]) -> list[ColumnForRust]:
    by_column = matrix.tocsc(copy=True)
    by_column.sum_duplicates()
    numbers = widened(by_column.data)
    return [
        ColumnForRust(name, numbers[start:end].tobytes(), by_column.indices[start:end].tolist())
        for name, start, end in zip(names, by_column.indptr, by_column.indptr[1:], strict=False)
    ]


def _as_numbers(cells: Any, columns: list[tuple[str, list[str] | None]]) -> Any:
    """The cells, with each level that `categorical` made of a number as that number again."""
    if not any(levels for _, levels in columns):
        return cells
    numbers = cells.copy()
    for position, (_, levels) in enumerate(columns):
        if levels is not None:
            values = np.array([float(level or "nan") for level in levels])
            numbers[:, position] = values[cells[:, position].astype(np.intp)]
    return numbers
