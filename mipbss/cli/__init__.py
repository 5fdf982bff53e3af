"""The `mipbss` command. Its modules import nothing heavy until a command runs."""

import os
import sys
import threading
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

import mipbss
from mipbss.cli.running import Exit, command

# Each is a module of this package with a function of the same name.
COMMANDS = [
    "solve",
    "path",
    "export",
    "compare",
    "certify",
    "record",
    "check",
    "verify",
    "simulate",
    "reproduce",
]


def build_app(names: Sequence[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_top_level)
    for name in names:
        app.command(name)(command(getattr(import_module(f"{__name__}.{name}"), name)))
    return app


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line, and exit with its status."""
    owns_process = arguments is None
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    named = [name for name in arguments[:1] if name in COMMANDS]
    try:
        build_app(named or COMMANDS)(arguments, prog_name="mipbss")
    except SystemExit as ended:
        if owns_process and ended.code == Exit.INTERRUPTED:
            _abandon_threads()
        raise


def _abandon_threads() -> None:
    """Python would wait for a thread that is compiling or factoring, which cannot be stopped."""
    if sum(not thread.daemon for thread in threading.enumerate()) > 1:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(Exit.INTERRUPTED)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"mipbss {mipbss.__version__}")
        raise typer.Exit


def _top_level(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Exact best subset selection: the k columns of a table that fit a target best, with a proof.

    Try: mipbss solve hitters -k 6

    Exit status: 0 done, 1 a check failed, 2 bad input, 3 not proved, 130 interrupted.
    """
