"""Keywords as settings. Rust knows which there are, and checks their values."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ._native import Runner, is_setting

# Lists of pairs on the command line, each with what joins a name to its value.
PAIRS = {"range": "=", "codes": "=", "header": ": "}
SWITCHES = ("authorized", "pay_for_explainer", "show_rows", "trust_inputs")
QUOTED = r'"(?:[^"\\]|\\.)*"'
CHOICES = "point|comma|keep|trim|level|missing|dmy|mdy|bgr|scores|probabilities|logits|remote|random|regression|classification|none"
FLAG = re.compile(
    rf"{QUOTED}|--set (?P<set>\w+)=(?P<set_to>\w+)"
    rf"|(?<![\w-])--(?P<flag>[a-z][a-z-]*)(?P<tail> (?P<value>{QUOTED}|\d[\dx]*|(?:{CHOICES})\b))?"
)


def flatten(keywords: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """`fit={"epochs": 5}` and `set={"fit.epochs": 5}` both mean `fit.epochs`. `None` means the default."""
    for name, value in keywords.items():
        key = "defence" if name == "defense" else f"{prefix}{name}"
        if key == "suspect_set" and value is not None:
            if not isinstance(value, Mapping):
                raise TypeError(f"{key} must be a dict, not {type(value).__name__}")
            yield key, dict(flatten(value))
        elif isinstance(value, Mapping) and key in PAIRS:
            yield key, [f"{column}{PAIRS[key]}{_listed(each)}" for column, each in value.items()]
        elif isinstance(value, Mapping) and (value or key in ("set", "sweep")):
            yield from flatten(value, "" if key == "set" else f"{key}.")
        elif key in ("set", "sweep") and value is not None:
            raise TypeError(f"{key} must be a dict, not {type(value).__name__}")
        elif key == "shape" and isinstance(value, tuple | list):
            yield key, "x".join(map(str, value))
        elif value is not None:
            yield key, value


def assign(runner: Runner, key: str, value: object) -> None:
    def plain(value: object) -> object:
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, Iterable) and not isinstance(value, bytes) and np.ndim(value) <= 1:  # type: ignore[arg-type]
            return list(value)
        raise TypeError(f"{key} cannot be a {type(value).__name__}")

    runner.set(key, json.dumps(value, default=plain))


def as_pairs(settings: Mapping[str, Any]) -> list[str]:
    """Each as `KEY=VALUE`, the way `--set` takes it."""

    def typed(value: object) -> str:
        return os.fspath(value) if isinstance(value, str | os.PathLike) else json.dumps(value)

    return [f"{key}={typed(value)}" for key, value in settings.items()]


def as_list(value: Any) -> list[Any]:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",")]
    return list(value) if isinstance(value, Iterable) else [value]


def names_in(settings: Mapping[str, Any], key: str) -> list[str]:
    return [str(name) for name in as_list(settings.get(key, []))]


def count(value: object) -> int:
    """A count such as 2000 or "2k". Anything else is 0, and left for Rust to refuse."""
    match = re.fullmatch(r"([\d.]+)([kM]?)", re.sub("[,_]", "", str(value)))
    return int(float(match[1]) * {"": 1, "k": 1e3, "M": 1e6}[match[2]]) if match else 0


def in_place_of_flags(message: str) -> str:
    """Rewrites `--header-row 0` as `header_row=0`. Quoted text is the user's, and stays."""

    def keyword(match: re.Match[str]) -> str:
        if match["set"]:
            return f"{match['set']}={match['set_to'].capitalize()}"
        key = (match["flag"] or "").replace("-", "_")
        if not is_setting(key):
            return match[0]
        if key in SWITCHES:
            return f"{key}=True{match['tail'] or ''}"
        value = match["value"] or ""
        return f"{key}={value}" if value.isdecimal() or value[:1] in ("", '"') else f'{key}="{value}"'

    return FLAG.sub(keyword, message)


def _listed(value: object) -> str:
    """Two numbers in a tuple are a range."""
    match value:
        case tuple([int() | float() | np.number() as low, int() | float() | np.number() as high]):
            return f"{low}..{high}"
        case str():
            return value
    return ",".join(map(str, as_list(value)))
