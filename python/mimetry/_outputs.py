"""Picking the one output to audit, of a model that has several outputs or independent tags."""

from typing import Any

import numpy as np

from ._data import as_array
from ._tables import is_frame


def column_names(output: Any, width: int) -> list[str]:
    return [str(name) for name in (output.columns if is_frame(output) else range(width))]


def position_of(chosen: str | None, names: list[str]) -> int:
    """`chosen` is a name or a position."""
    for spelling in (names, [str(position) for position in range(len(names))]):
        if chosen in spelling:
            return spelling.index(chosen)
    if chosen is None:
        raise ValueError(
            f"the model has several outputs or independent tags, {names}; audit one at a time with output="
        )
    raise ValueError(f"output is {chosen!r}, and the model's outputs are {names}")


def width_of(output: Any, count: int) -> int:
    """How many values it has for each input. Anything but a table of them counts as one."""
    try:
        shape = output.shape if hasattr(output, "shape") else np.shape(output)
    except ValueError:
        return 1
    return int(shape[1]) if len(shape) == 2 and shape[0] == count else 1


def column(output: Any, position: int) -> Any:
    if is_frame(output):
        return output[output.columns[position]]
    return as_array(output.toarray() if hasattr(output, "toarray") else output)[:, position]


def are_tags(array: Any) -> bool:
    """Whether each column holds probabilities, which do not add up as those of classes would."""
    if array.dtype.kind not in "iufb" or not ((array >= 0) & (array <= 1)).all():
        return False
    return bool((np.abs(array.sum(axis=1) - 1) > 0.1).any())
