"""The `iqc-certify` command."""

import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from iqc_certify.base.errors import InputError, InvalidCertificate, unknown_name
from iqc_certify.cli import commands
from iqc_certify.cli.exits import BAD_INPUT, INTERRUPTED, READER_LEFT, UNFINISHED, stop
from iqc_certify.cli.tasks import DESCRIPTION, TASKS, examples_text, overview

# A command's module is imported only if it is run.
COMMANDS = [name for task in TASKS.values() for name in task]


def run(arguments: Sequence[str]) -> int:
    from cyclopts import App, CycloptsError, Group, Parameter  # here, where Ctrl-C is handled

    from iqc_certify.cli.watching import watched

    app = App(
        name="iqc-certify",
        help=DESCRIPTION,
        help_epilogue=overview(),
        version=lambda: import_module("iqc_certify").__version__,
        default_parameter=Parameter(negative=(), show_default=False),
        result_action="return_value",
        help_format="plaintext",
        suppress_keyboard_interrupt=False,
    )
    app["--help"].group = app["--version"].group = Group("Options", sort_key=len(TASKS))
    first = arguments[0] if arguments else "--help"
    try:
        if first not in COMMANDS and not first.startswith("-"):
            raise unknown_name("command", first, COMMANDS)
        for place, (task, examples) in enumerate(TASKS.items()):
            group = Group(task, sort_key=place)
            for name in (name for name in examples if first == name or first not in COMMANDS):
                command = watched(import_module(f"{commands.__name__}.{name}").command)
                shown: dict[str, Any] = {"sort_key": COMMANDS.index(name), "group": group}
                app.command(command, name, help_epilogue=examples_text(examples[name]), **shown)
        return app(list(arguments), exit_on_error=False, print_error=False) or 0
    except (InputError, CycloptsError) as error:
        return stop(BAD_INPUT, f"error: {error}")
    except InvalidCertificate as error:
        return stop(1, f"invalid: {error}")
    except KeyboardInterrupt as interruption:
        return stop(INTERRUPTED, "; ".join(["interrupted", *interruption.args]))


def _run_to_the_end(arguments: Sequence[str]) -> int:
    """As `run`, with the output delivered, and a status for whatever else can go wrong."""
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    if sys.stdout is None:
        return stop(UNFINISHED, "error: standard output is closed")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a title may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, interrupt)
        status = run(arguments)
        sys.stdout.flush()
        return status
    except BaseException as error:  # a Rust panic is not an Exception
        # What is still buffered must not fail again as Python exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # A compiled module that is interrupted while it loads raises an error of its own.
        if interrupted or isinstance(error, KeyboardInterrupt):
            return stop(INTERRUPTED, "interrupted")
        # The reader, such as `head`, has seen enough. The printer of the help turns that into exit.
        if isinstance(error, BrokenPipeError) or isinstance(error.__context__, BrokenPipeError):
            return READER_LEFT
        if isinstance(error, OSError):
            return stop(UNFINISHED, f"error: the command could not finish: {error}")
        return stop(UNFINISHED, f"internal error: {error!r}")


def main() -> None:
    # The matrices are tiny, so BLAS threads only cost start-up time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    status = _run_to_the_end(sys.argv[1:])
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # there is nothing left to stop
    if status == INTERRUPTED and any("ThreadPool" in one.name for one in threading.enumerate()):
        os._exit(status)  # all is written, and an abandoned solve may need long for its iteration
    gc.freeze()  # spares a last collection
    sys.exit(status)
