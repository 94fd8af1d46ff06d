"""Handing data of any kind to Rust."""

import os
from typing import Any

import numpy as np

from . import _keywords
from ._frameworks import is_a
from ._native import Runner
from ._tables import TableForm, is_frame, texts


class Forms:
    """How the user holds their data, so that their model gets its inputs likewise."""

    def __init__(self, names: list[str] | None = None, has_shape: bool = False) -> None:
        self.table = TableForm()
        # For the columns of an array.
        self.names = names
        self.has_shape = has_shape
        self.images: Any = None
        self.is_tensor = False

    def give(self, runner: Runner, key: str, data: Any, labels: Any = None) -> None:
        if isinstance(data, str | os.PathLike):
            if labels is not None:
                raise TypeError(f"label must name a column, since {key} is a path")
            return _keywords.assign(runner, key, data)
        if is_a(data, "torch", "Tensor"):
            data, self.is_tensor = as_array(data), self.is_tensor or key == "data"
        if not (is_frame(data) or isinstance(data, np.ndarray)):
            raise TypeError(
                f"{key} must be a pandas or Polars frame, a NumPy array or a path, not {type(data).__name__}"
            )
        data = data if is_frame(data) else np.asarray(data)
        if not 2 <= len(data.shape) <= 4:
            raise ValueError(f"{key} has the shape {data.shape}; a table has 2 dimensions, and images 3 or 4")
        named = None if labels is None else _labels(labels, len(data))
        if is_frame(data) or data.ndim == 2 and not self.has_shape:
            return runner.set_table(key, *self.table.to_text(data, key, self.names), named)
        if data.dtype.kind not in "iufb" or data.size == 0:
            raise ValueError(
                f"{key} must hold pixels, but has the dtype {data.dtype} and the shape {data.shape}"
            )
        if self.images is None:
            self.images = data
        are_floats = data.dtype != np.uint8
        values = data.astype(np.float32 if are_floats else np.uint8, copy=False).tobytes()
        return runner.set_images(key, list(data.shape), values, are_floats, named)

    def white(self, is_for_torch: bool) -> float:
        """A PyTorch module takes bytes as `ToTensor` leaves them."""
        if self.images is None or is_for_torch and self.images.dtype.kind != "f":
            return 1.0
        return 255.0 if self.images.dtype == np.uint8 or self.images.max() > 1 else 1.0

    def laid_out(self, pixels: Any, is_for_torch: bool) -> Any:
        """From images by channel, row and column to the user's own order."""
        sizes = None if self.images is None else self.images.shape[1:]
        if sizes is not None and len(sizes) == 1:
            return pixels.reshape(len(pixels), -1)
        if sizes is None or is_for_torch:
            return pixels
        if len(sizes) == 2:
            return pixels[:, 0] if pixels.shape[1] == 1 else pixels
        are_channels_last = sizes[2] in (1, 3) or sizes[2] in (2, 4) and sizes[0] >= 5
        return np.ascontiguousarray(pixels.transpose(0, 2, 3, 1)) if are_channels_last else pixels


def as_array(value: Any) -> Any:
    if is_a(value, "torch", "Tensor"):
        value = value.detach().cpu()
        return (value.float() if value.element_size() == 2 and value.is_floating_point() else value).numpy()
    return np.asarray(value)


def _labels(labels: Any, count: int) -> list[str]:
    array = as_array(labels)
    if array.shape not in [(count,), (count, 1)]:
        raise ValueError(f"label must name a column or hold {count} labels, but has the shape {array.shape}")
    named = texts(array.reshape(count))
    if "" in named:
        raise ValueError(f"label is missing at position {named.index('')}")
    return named
