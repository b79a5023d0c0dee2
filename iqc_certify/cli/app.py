"""The `iqc-certify` command. It exits with 0 if proved or valid, 1 if not, and 2 on bad input."""

import gc
import io
import os
import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module

from cyclopts import App, CycloptsError, Parameter

from iqc_certify.base.errors import InputError, InvalidCertificate, unknown_name
from iqc_certify.cli import commands

# A command's module is imported only if it is run.
COMMANDS = [module.name for module in pkgutil.iter_modules(commands.__path__)]


def run(arguments: Sequence[str]) -> int:
    app = App(
        name="iqc-certify",
        help="Prove how fast an optimization algorithm converges.",
        version=lambda: import_module("iqc_certify").__version__,
        default_parameter=Parameter(negative=(), show_default=False),
        result_action="return_value",
        help_format="plaintext",
    )
    first = arguments[0] if arguments else "--help"
    try:
        if first not in COMMANDS and not first.startswith("-"):
            raise unknown_name("command", first, COMMANDS)
        for name in [first] if first in COMMANDS else COMMANDS:
            app.command(import_module(f"{commands.__name__}.{name}").command, name=name)
        return app(list(arguments), exit_on_error=False, print_error=False) or 0
    except (InputError, CycloptsError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except InvalidCertificate as error:
        print(f"invalid: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130


def main() -> None:
    # The matrices are tiny, so BLAS threads only cost start-up time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    if isinstance(sys.stdout, io.TextIOWrapper):  # a title may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = run(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 141
    gc.freeze()  # spares a last collection
    sys.exit(status)
