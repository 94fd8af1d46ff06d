"""A table's file for a Python model. pandas reads it, as it did when the model was trained."""

import contextlib
import csv
import io
import re
from dataclasses import dataclass, field
from typing import Any

from ._native import Runner


@dataclass
class FileTable:
    frame: Any
    is_text: bool
    # For each column of text its cells as they were written, before pandas took `NA` or `None` as missing.
    written: dict[str, list[str]] = field(default_factory=dict)
    # The same for each column of numbers that the model may have learned as text.
    numbers_as_text: dict[str, list[str]] = field(default_factory=dict)


def read(runner: Runner, path: str, features: list[str] | None, extras: list[str]) -> FileTable | None:
    """`None` if the file holds images or arrays. `extras` name the label and the columns that are ignored."""
    import pandas

    # Rust finds the header, the separator and the decimal mark, which pandas would have to be told.
    cells = runner.file_cells(path, features or [])
    if cells is None:
        return None
    names, columns, is_headless = cells
    with open(path, "rb") as file:
        is_parquet = file.read(4) == b"PAR1"
    if is_parquet:
        # Without a library for Parquet, it is read like any other table.
        with contextlib.suppress(ImportError):
            frame = pandas.read_parquet(path)
            renamed = _as_the_model_names([str(name) for name in frame], features, extras, is_headless)
            return FileTable(frame.set_axis(renamed, axis=1), is_text=False)

    names = _as_the_model_names(names, features, extras, is_headless)
    text = io.StringIO(newline="")
    csv.writer(text).writerows(zip(*(cells for cells, _ in columns), strict=True))
    text.seek(0)
    frame = pandas.read_csv(
        text, names=names, skip_blank_lines=False, low_memory=False, float_precision="round_trip"
    )
    table = FileTable(frame, is_text=True)
    for name, (written, as_text) in zip(names, columns, strict=True):
        if pandas.api.types.infer_dtype(frame[name]) == "string":
            table.written[name] = written
        elif as_text is not None:
            table.numbers_as_text[name] = as_text
    return table


def _as_the_model_names(
    names: list[str], features: list[str] | None, extras: list[str], is_headless: bool
) -> list[str]:
    if features is None or set(features) <= set(names):
        return names
    if is_headless:
        available = [name for name in names if name not in extras]
        by_name = dict(zip(available, features, strict=True)) if len(available) == len(features) else {}
        return [by_name.get(name, name) for name in names]
    absent = {_loosely(feature): feature for feature in features if feature not in names}
    return [name if name in features else absent.pop(_loosely(name), name) for name in names]


def _loosely(name: str) -> str:
    return re.sub(r"\W", "_", name.strip().lower())
