"""Only a verdict ends the command with 0 or 1."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import scs
from support import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and signals")
RATE = ["rate", "gradient", "--m", "1", "--L", "10"]
ON_IMPORT = """
import signal, sys

class Hook:
    def find_spec(self, name, *_):
        if name == {module!r}:
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                raise {error} from None

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Hook())
"""


def ended(arguments, before="", **settings):
    program = f"{before}\nfrom iqc_certify.cli.app import main\nmain()"
    done = subprocess.run(
        [sys.executable, "-c", program, *arguments],
        cwd=ROOT,
        stderr=subprocess.PIPE,
        text=True,
        timeout=120,
        **settings,
    )
    return done.returncode, done.stderr.splitlines()


@pytest.mark.parametrize("arguments", [RATE, ["--help"]])
def test_output_that_cannot_be_delivered(arguments):
    with open("/dev/full", "w") as full:
        status, (line,) = ended(arguments, stdout=full)
    assert status == 3 and "No space left" in line
    closed = ended(arguments, preexec_fn=lambda: os.close(1))
    assert closed == (3, ["error: standard output is closed"])
    reader, writer = os.pipe()
    os.close(reader)
    assert ended(arguments, stdout=writer) == (141, [])
    os.close(writer)


@pytest.mark.parametrize(
    ("module", "error"), [("cyclopts", "KeyboardInterrupt"), ("numpy", "ImportError")]
)
def test_ctrl_c_during_imports(module, error):
    assert ended(RATE, ON_IMPORT.format(module=module, error=error)) == (130, ["interrupted"])


def test_an_internal_error_is_no_verdict():
    broken = "import iqc_certify.cli.app as app; app.run = lambda _: [][0]"
    assert ended(RATE, broken) == (3, ["internal error: IndexError('list index out of range')"])


@pytest.mark.parametrize("solver", ["scs", "cvxpy:scs"])
def test_an_interruption_that_scs_reports_stops_the_command(cli, monkeypatch, solver):
    report = {"info": {"status": "interrupted", "status_val": scs.SIGINT}}
    monkeypatch.setattr(scs, "solve", lambda *_, **__: report)
    assert (cli(*RATE, "--solver", solver).status, cli.err) == (130, "interrupted\n")


@pytest.mark.parametrize("solver", ["scs", "cvxpy:scs"])
def test_an_interruption_that_scs_would_forget_stops_the_command(cli, monkeypatch, solver):
    def forgetful(*arguments, solve=scs.solve, **settings):
        handler = signal.signal(signal.SIGINT, lambda *_: None)
        signal.raise_signal(signal.SIGINT)
        signal.signal(signal.SIGINT, handler)
        return solve(*arguments, **settings)

    monkeypatch.setattr(scs, "solve", forgetful)
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert (cli(*RATE, "--solver", solver).status, cli.err) == (130, "interrupted\n")
    finally:
        signal.signal(signal.SIGINT, inherited)


def run_apart(*arguments, limits="", **environment):
    command = ["sh", "-c", f'{limits} exec "$0" -m iqc_certify "$@"', sys.executable, *arguments]
    return subprocess.run(
        command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True, timeout=60
    )


def test_a_title_that_the_terminal_cannot_show(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text('title = "\u0141ojasiewicz"\n[algorithm]\nA = 0.5', encoding="utf-8")
    done = run_apart("rate", path, PYTHONIOENCODING="ascii")
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, r"\u0141ojasiewicz")


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"[algorithm]\nA = {np.eye(201).tolist()}", "limit of 200"),
        ('algorithm = "saga"\nlmi = "full"\ncases = [{m = 1, L = 2, n = 1e9}]', "n <= 24"),
        ('algorithm = "gradient"\ncases = [{m = 1, L = "9^9^9"}]', "reasonable size"),
        ("reference = 1e400\n[algorithm]\nA = 0.5", "larger than 1e60"),
    ],
    ids=["states", "full LMI", "number", "reference"],
)
def test_refusal_under_a_cap_on_memory_and_time(tmp_path, text, cause):
    path = tmp_path / "large.toml"
    path.write_text(text)
    done = run_apart("rate", path, limits="ulimit -v 1500000; ulimit -t 10;")
    assert done.returncode == 2
    assert cause in done.stderr
