"""From a table as people save it to X, y and the options of a solve.

`sources` reads a file into a `Sheet`, `loading` applies the safe defaults to it, and `frames`
encodes the outcome. The names below load on first use, since they bring in pandas.
"""

from importlib import import_module
from typing import Any

_HOMES = {"Settings": "settings", "Table": "loading", "read_table": "loading"}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
