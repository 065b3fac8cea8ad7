"""The `cyclic-te` command."""

import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence

from .commands import app

__all__ = ["main", "run"]


def run() -> int:
    """`main` in a process of its own, which need not search the libraries' many objects for garbage."""
    gc.set_threshold(200_000)
    status = main()
    gc.freeze()
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. Whatever goes wrong is told in one line."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a console that lacks a letter must not end the run
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _tell("Warning", str(message))
            return app(arguments or ["--help"], prog_name="cyclic-te", standalone_mode=False) or 0
    except Exception as error:
        if os.environ.get("CYCLIC_TE_TRACEBACK"):
            raise
        _tell("Error", _describe(error))
        return getattr(error, "exit_code", 1)


def _describe(error: Exception) -> str:
    if hasattr(error, "format_message"):  # a mistake in the arguments
        return error.format_message()
    if isinstance(error, ValueError | TypeError | OSError | ImportError):
        return str(error)
    return f"{type(error).__name__}: {error} (set CYCLIC_TE_TRACEBACK=1 to see where it arose)"


def _tell(kind: str, message: str) -> None:
    print(f"{kind}: {' '.join(message.split())}", file=sys.stderr)
