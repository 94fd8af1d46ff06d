"""Scaling and laying out images as a Python model takes them."""

from typing import Any

import numpy as np

from . import _networks
from ._data import Forms
from ._frameworks import is_a, is_keras
from ._keywords import as_list


class Pixels:
    """Takes the settings that describe pixels out of `settings`."""

    def __init__(self, model: Any, forms: Forms, settings: dict[str, Any]) -> None:
        self.model, self.forms = model, forms
        self.is_torch = is_a(model, "torch.nn", "Module") and not is_keras(model)
        self.is_scaled = any(key.startswith("pixel_") for key in settings)
        usual_white = forms.white(self.is_torch)
        if forms.images is None and is_keras(model) and _networks.rescales_bytes(model):
            usual_white = 255.0
        self.white = _per_channel("pixel_max", settings.pop("pixel_max", usual_white))
        self.mean = _per_channel("pixel_mean", settings.pop("pixel_mean", 0))
        self.deviation = _per_channel("pixel_std", settings.pop("pixel_std", 1))
        self.order = settings.pop("channel_order", "rgb")
        if self.order not in ("rgb", "bgr"):
            raise ValueError(f"channel_order must be 'rgb' or 'bgr', not {self.order!r}")
        self.has_floats = forms.images is not None and forms.images.dtype.kind == "f"
        is_network = self.is_torch or is_keras(model)
        self.takes_floats = forms.images is None or self.has_floats or is_network or self.is_scaled
        # Whether the model's last batch had the scale and the layout of the user's own images.
        self.are_as_given = False

    def for_model(self, pixels: Any) -> Any:
        """From `[images, channels, height, width]`, from 0 to 1."""
        channels, own = pixels.shape[1], self.forms.images
        if {len(self.mean), len(self.deviation)} - {1, channels}:
            raise ValueError(
                f"pixel_mean and pixel_std need one value, or one for each of {channels} channels"
            )
        if self.order == "bgr":
            pixels = pixels[:, ::-1]
        pixels = (pixels * self.white - self.mean) / self.deviation
        if not self.takes_floats:
            pixels = pixels.round().astype(own.dtype)
        elif self.has_floats:
            pixels = pixels.astype(own.dtype, copy=False)
        if is_keras(self.model):
            pixels = _networks.for_keras(self.model, pixels)
        else:
            pixels = self.forms.laid_out(pixels, self.is_torch)
        is_changed = self.is_scaled or self.order == "bgr" or self.is_torch and not self.has_floats
        self.are_as_given = own is not None and pixels.shape[1:] == own.shape[1:] and not is_changed
        return pixels


def _per_channel(key: str, value: object) -> Any:
    try:
        values = np.array([float(each) for each in as_list(value)], np.float32)
    except (TypeError, ValueError):
        raise ValueError(f"{key} must be a number, or one for each channel, not {value!r}") from None
    if not np.isfinite(values).all() or key != "pixel_mean" and (values <= 0).any():
        raise ValueError(f"{key} cannot be {value!r}")
    return values.reshape(-1, 1, 1)
