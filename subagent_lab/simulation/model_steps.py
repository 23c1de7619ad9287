"""How many requests one model takes for the work that another did."""

import re
from functools import lru_cache

import numpy as np

from ..catalog import Catalog, Model
from ..catalog.names import is_claude
from .assumptions import ARROW, PUBLISHED_STEPS, Steps
from .dtypes import Array

CLASS_PRICE_RATIO = 2  # other makers give variants of one model, such as gpt-5.3-codex, names of their own


def change_between(old: Model | None, new: Model | None) -> str:
    """The key in `PUBLISHED_STEPS`. Within one line of models the generation decides, and else the price."""
    if old is None or new is None or _maker(old) != _maker(new):
        return "other"
    low, high = sorted((old.input, new.input))
    same_class = low == high if is_claude(old.id) else high < CLASS_PRICE_RATIO * low
    if same_class or _line(old) == _line(new):
        return "newer" if _version(new) >= _version(old) else "older"
    change = "cheaper" if new.input < old.input else "more expensive"
    return change if is_claude(old.id) else f"{change}, not Claude"


@lru_cache(maxsize=64)
def step_factors(recorded: tuple[str, ...], models: tuple[str, ...], catalog: Catalog, steps: Steps) -> Array:
    """The multiple of requests, by the recorded model and the model that takes its place."""
    if not isinstance(steps, tuple):
        return np.full((len(recorded), len(models)), float(steps))
    known = {_resolve(change, catalog): factor for change, factor in steps}
    found = {name: catalog.find(name) for name in {*recorded, *models}}

    def factor(old: str, new: str) -> float:
        return known.get(f"{old}{ARROW}{new}") or known[change_between(found[old], found[new])]

    return np.array([[factor(old, new) for new in models] for old in recorded], float)


def _resolve(change: str, catalog: Catalog) -> str:
    if change in PUBLISHED_STEPS:
        return change
    return ARROW.join(catalog.require(name.strip()).id for name in change.split(ARROW.strip()))


def _maker(model: Model) -> str:
    return model.id.split("-")[0]


def _line(model: Model) -> list[str]:
    """The same for claude-3-7-sonnet and claude-sonnet-4, but not for gpt-5 and gpt-5-mini."""
    return sorted(word for word in model.id.split("-") if word.isalpha())


def _version(model: Model) -> list[int]:
    return [int(number) for number in re.findall(r"(?<!\d)\d{1,2}(?!\d)", model.id)]
