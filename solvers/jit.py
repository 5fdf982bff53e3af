"""The Numba decorators that every kernel uses."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: the bounds rely on inf, and on sums that are not reordered.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_INNER = OPTIONS | {"no_cpython_wrapper": True}


def kernel(function: Function) -> Function:
    """An entry point for Python: cached on disk, and free of the GIL. It allocates nothing."""
    # Numba's cache notices changes only in the kernel's own file. Its files are named after the
    # function, so a digest in the name makes a change to any step beside it recompile too.
    function.__qualname__ += "_" + _source_digest(Path(function.__code__.co_filename).parent)
    compiled = njit(nogil=True, **OPTIONS)(function)
    with suppress(RuntimeError):  # No cache folder can be written: compile in every process.
        compiled.enable_caching()
    return cast(Function, compiled)


def step(function: Function) -> Function:
    """A part of a kernel, inlined into its callers."""
    return cast(Function, register_jitable(forceinline=True, **_INNER)(function))


def routine(function: Function) -> Function:
    """A part of a kernel that is long or seldom run, and so is called rather than inlined."""
    return cast(Function, register_jitable(**_INNER)(function))


@cache
def _source_digest(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:8]
