"""python-flint's precision is global to the process, and stays the caller's."""

import multiprocessing
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from flint import ctx
from support import ROOT, smooth

import iqc_certify as iqc
from iqc_certify.core.precision import working_precision


def test_threads_get_the_serial_results_and_leave_the_precision_alone():
    def bounds(kappa):
        result = iqc.certify(iqc.heavy_ball(), smooth(kappa))
        return result.status, result.rho_lower

    kappas = [4, 25, 9, 30] * 2
    serial = [bounds(kappa) for kappa in kappas]
    with ctx.workprec(17), ThreadPoolExecutor(4) as pool:
        assert list(pool.map(bounds, kappas)) == serial
        assert ctx.prec == 17


def test_each_thread_works_at_its_own_precision():
    def seen(bits):
        with working_precision(bits):
            time.sleep(0.002)
            return ctx.prec

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(seen, range(100, 116))) == list(range(100, 116))


def exit_with_precision():
    before = ctx.prec
    with working_precision(64):
        sys.exit(before)


@pytest.mark.skipif(sys.platform == "win32", reason="there is no fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_inherits_neither_the_lock_nor_the_precision_of_another_thread():
    inside, before = threading.Event(), ctx.prec

    def hold():
        with working_precision(200):
            inside.set()
            time.sleep(0.1)

    threading.Thread(target=hold).start()
    inside.wait()
    child = multiprocessing.get_context("fork").Process(target=exit_with_precision, daemon=True)
    child.start()
    child.join(20)
    assert child.exitcode == before


def test_nothing_else_sets_the_precision():
    sources = (ROOT / "iqc_certify").rglob("*.py")
    assert [path.name for path in sources if "workprec" in path.read_text()] == ["precision.py"]
