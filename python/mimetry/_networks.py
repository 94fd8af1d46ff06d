"""Running PyTorch modules and Keras models, and finding the scores among what they return."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ._data import as_array
from ._frameworks import is_a
from ._tables import is_frame

# The channels, and the height and width, where a model fixes them.
ImageShape = tuple[int | None, tuple[int, int] | None]


def run_module(module: Any, inputs: Any) -> Any:
    import torch

    try:
        array = np.array(inputs.to_numpy() if is_frame(inputs) else as_array(inputs))
        tensor = torch.from_numpy(array if array.dtype.kind == "f" else array.astype(np.float64))
    except (TypeError, ValueError) as cause:
        raise ValueError(f"data must hold only numbers for a PyTorch module: {cause}") from cause
    like = next((each for each in module.parameters() if each.is_floating_point()), torch.zeros(0))
    takes_codes = array.dtype.kind in "iu" and any(
        isinstance(part, torch.nn.Embedding) for part in module.modules()
    )
    modes = [(part, part.training) for part in module.modules()]
    try:
        # An exported program has no modes.
        with contextlib.suppress(NotImplementedError):
            module.eval()
        with torch.no_grad():
            return module(tensor.to(like.device, torch.int64 if takes_codes else like.dtype))
    finally:
        for part, was_training in modes:
            part.training = was_training


def run_keras(model: Any, inputs: Any) -> Any:
    by_name = getattr(model, "input", None)
    if isinstance(by_name, Mapping) and is_frame(inputs):
        inputs = {
            name: np.asarray(inputs[name]).reshape(-1, *tensor.shape[1:]) for name, tensor in by_name.items()
        }
    else:
        inputs = np.asarray(inputs.to_numpy() if is_frame(inputs) else as_array(inputs))
        if inputs.dtype == object:
            # A frame that mixes numbers and truth values.
            with contextlib.suppress(ValueError):
                inputs = inputs.astype(np.float32)
    return model.predict(inputs, batch_size=256, verbose=0)


def keras_sizes(model: Any) -> tuple[int | None, ...] | None:
    """The sizes of one input, if the model has a single tensor for them."""
    shape = getattr(model, "input_shape", None)
    return shape[1:] if isinstance(shape, tuple) else None


def keras_image_shape(model: Any) -> ImageShape | None:
    sizes = keras_sizes(model)
    if sizes is None or len(sizes) not in (2, 3):
        return None
    if len(sizes) == 2:
        sizes = (*sizes, 1)
    channels, height, width = sizes if _has_channels_first(sizes) else (sizes[2], *sizes[:2])
    return channels, (height, width) if height and width else None


def for_keras(model: Any, pixels: Any) -> Any:
    """From `[images, channels, height, width]` to what the model takes."""
    sizes = keras_sizes(model) or (None, None, None)
    if len(sizes) == 3 and _has_channels_first(sizes):
        return pixels
    channels_last = np.ascontiguousarray(pixels.transpose(0, 2, 3, 1))
    if len(sizes) == 1:
        return channels_last.reshape(len(pixels), -1)
    return channels_last[..., 0] if len(sizes) == 2 else channels_last


def rescales_bytes(model: Any) -> bool:
    """Whether a Keras model has a layer that scales pixels down from 0 to 255."""
    scales = [layer.scale for layer in _layers(model) if type(layer).__name__ == "Rescaling"]
    return bool(scales) and float(np.max(scales[0])) < 0.05


def _layers(model: Any) -> Iterator[Any]:
    for layer in getattr(model, "layers", []):
        yield layer
        yield from _layers(layer)


def _has_channels_first(sizes: tuple[int | None, ...]) -> bool:
    return sizes[0] in (1, 3) and sizes[2] not in (1, 3)


def scores_among(output: Any, count: int, chosen: str | int | None) -> Any:
    """The part of a dict, a tuple or a Hugging Face output that holds the scores. `chosen` is a key or a position."""
    if isinstance(output, Mapping):
        parts = dict(output)
    elif hasattr(output, "_asdict"):
        parts = output._asdict()
    elif _has_several_batches(output, count):
        parts = dict(enumerate(output))
    else:
        return getattr(output, "logits", output)
    if chosen is not None:
        for position, (key, part) in enumerate(parts.items()):
            if str(chosen) in (str(key), str(position)):
                return part
        raise ValueError(f"{chosen!r} is not among the outputs that the model returns, {list(parts)}")
    if "logits" in parts:
        return parts["logits"]
    # A loss has no rows, and hidden states have more axes.
    suitable = [key for key, part in parts.items() if _has_a_row_each(part, count)]
    # A tuple has its main output first, by PyTorch's custom.
    is_tuple_of_tensors = isinstance(output, tuple) and all(
        is_a(parts[key], "torch", "Tensor") for key in suitable[:1]
    )
    if len(suitable) == 1 or (suitable and is_tuple_of_tensors):
        return parts[suitable[0]]
    raise ValueError(
        f"the model returns {list(parts)}; audit one output at a time, and name it as output= or score_output="
    )


def has_parts(output: Any, count: int, chosen: str | None) -> bool:
    """Whether it is a dict or a tuple of outputs. A Hugging Face output with its logits is just one."""
    if isinstance(output, Mapping):
        return chosen in output or len(output) > 1 and "logits" not in output
    return hasattr(output, "_asdict") or _has_several_batches(output, count)


def _has_several_batches(output: Any, count: int) -> bool:
    """Unlike a list with a row of scores for each input."""
    if not isinstance(output, tuple | list):
        return False
    shapes: list[tuple[int, ...]] = [getattr(part, "shape", ()) for part in output]
    return any(len(shape) >= 2 and shape[0] == count for shape in shapes)


def _has_a_row_each(part: Any, count: int) -> bool:
    shape = tuple(getattr(part, "shape", ()))
    return shape[:1] == (count,) and all(size == 1 for size in shape[2:])
