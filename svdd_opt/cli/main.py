"""The entry point. It imports a command's module only once that command is chosen, so `--help` answers at once."""

import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from svdd_opt.cli.arguments import build_parser
from svdd_opt.cli.terminal import note
from svdd_opt.progress import showing


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Exit status: 0 done, 1 an error or a difference, 2 wrong usage, 130 interrupted."""
    options = build_parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8" if options.command == "score" else None, errors="backslashreplace")
    if arguments is None:  # in a process of its own, collecting garbage among the imports only costs time
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        sys.setswitchinterval(2e-4)  # a thread that is back from compiled code would wait 5 ms for one in Python
    shown: set[str] = set()

    def show_once(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            note(f"Warning: {message}")

    try:
        with warnings.catch_warnings(), showing():
            warnings.showwarning = show_once
            import_module(f"svdd_opt.cli.{options.command}").run(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        resumable = options.command in ("tune", "compare")
        note("Interrupted." + (" Finished trials are kept: the same command goes on from there." if resumable else ""))
        return 130
    except OSError as error:
        if error.filename is None and sys.stdout is sys.__stdout__:  # Python would try to flush it again at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        if not isinstance(error, BrokenPipeError):  # the reader, such as `head`, has seen enough
            note(f"Error: {error.strerror or error}" + (f": {error.filename}" if error.filename else ""))
        return 1
    except MemoryError:
        note("Error: out of memory. Use fewer rows or columns.")
        return 1
    except (ValueError, RuntimeError) as error:
        note("\n".join([f"Error: {error}", *getattr(error, "__notes__", [])]))
        return 1
    return 0
