"""What every command shares: option bundles, errors without tracebacks, and exit statuses."""

import dataclasses
import inspect
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Any

import typer

import mipbss
from mipbss.cli.output import tell


class Exit(IntEnum):
    DONE = 0
    CHECK_FAILED = 1
    BAD_INPUT = 2
    NOT_PROVED = 3
    INTERRUPTED = 130


def exit_for(statuses: Iterable[str]) -> Exit:
    """The exit status for results with these statuses."""
    seen = set(statuses)
    if "interrupted" in seen:
        return Exit.INTERRUPTED
    return Exit.DONE if seen <= {"optimal"} else Exit.NOT_PROVED


def until_interrupted(search: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Call `search`. After Ctrl-C, give the best that it had found, with that status."""
    try:
        return search(*arguments, **options)
    except mipbss.Interrupted as stop:
        return stop.result


def command(function: Callable[..., Exit | None]) -> Callable[..., None]:
    """Adapt a command for typer. It may return an `Exit`, and raise ValueError for bad input.

    A parameter annotated with a dataclass stands for that class's fields, so that a bundle of
    options is defined once for all commands.
    """
    own = inspect.signature(function, eval_str=True).parameters
    bundles = {
        name: inspect.signature(parameter.annotation, eval_str=True).parameters
        for name, parameter in own.items()
        if isinstance(parameter.annotation, type) and dataclasses.is_dataclass(parameter.annotation)
    }

    def run(**values: Any) -> None:
        with _reporting():
            for name, fields in bundles.items():
                values[name] = own[name].annotation(**{key: values.pop(key) for key in fields})
            status = function(**values)
        raise typer.Exit(int(status or Exit.DONE))

    # A command's own options come first in its help.
    flat = [parameter for name, parameter in own.items() if name not in bundles]
    flat += [field for fields in bundles.values() for field in fields.values()]
    flat = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in flat]
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    run.__doc__ = function.__doc__
    return run


@contextmanager
def _reporting() -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
            yield
    except BrokenPipeError:
        raise
    except (ValueError, OSError, MemoryError) as error:
        tell(f"Error: {str(error) or 'There is not enough memory.'}")
        raise typer.Exit(int(Exit.BAD_INPUT)) from None
    except KeyboardInterrupt:
        tell("Interrupted.")
        raise typer.Exit(int(Exit.INTERRUPTED)) from None
