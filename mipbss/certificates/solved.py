"""Calling `solve` on behalf of a report that states the outcome itself."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from mipbss.result import Interrupted, NotProvedWarning, Result
from mipbss.solving import solve


def reusable(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options with iterators made lists, since they are read more than once."""
    return {name: list(v) if isinstance(v, Iterator) else v for name, v in options.items()}


def solve_quietly(X: Any, y: Any, k: int, **options: Any) -> Result:
    """`solve`, with a time limit or Ctrl-C shown only in the result's status."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NotProvedWarning)
        try:
            return solve(X, y, k, **options)
        except Interrupted as stop:
            return stop.result
