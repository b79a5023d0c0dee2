"""Progress, and what Ctrl-C leaves."""

import json
import os
import re
import select
import signal
import subprocess
import sys
import threading
import time
from itertools import count

import clarabel
import numpy as np
import pytest
from scipy import sparse
from support import ROOT

import iqc_certify as iqc
from iqc_certify.base.progress import Underway, doing, trying, underway
from iqc_certify.sdp.solvers import run_clarabel

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and a terminal")
F, CONVEX = iqc.SmoothStronglyConvex(1, 10), iqc.SmoothConvex(1)
# A command whose solves with these numbers last until they are interrupted.
STALLING = """
import clarabel, itertools, signal, sys, time
import iqc_certify.base.display as display
from iqc_certify.cli.app import main
signal.signal(signal.SIGINT, signal.default_int_handler)
display.PATIENCE, solver, solves = 0, clarabel.DefaultSolver, itertools.count(1)
def stalling(*problem):
    if (number := next(solves)) in {stalls}:
        print(f"stalls at {{number}}", file=sys.stderr, flush=True)
        time.sleep(60)
    return solver(*problem)
clarabel.DefaultSolver = stalling
main()
"""
LAST = None
VALUES = ["--m", "1", "--L", "10"]
TUNE = ["tune", "heavy-ball", "--m", "1", "--L", "30"]


@pytest.fixture
def interrupt_at(monkeypatch):
    """Ctrl-C arrives in the solves with these numbers."""
    solver = clarabel.DefaultSolver

    def arrange(*numbers):
        solves = count(1)

        def interrupted(*problem):
            if next(solves) in numbers:
                raise KeyboardInterrupt
            return solver(*problem)

        monkeypatch.setattr(clarabel, "DefaultSolver", interrupted)
        return solves

    return arrange


def solves_of(interrupt_at, search):
    solves = interrupt_at()
    search()
    return next(solves) - 1


def every_interruption(interrupt_at, search, stride=1):
    """The best so far at each solve of a search."""
    for number in count(1, stride):
        interrupt_at(number)
        try:
            search()
        except KeyboardInterrupt as interruption:
            assert type(interruption) is KeyboardInterrupt
            assert "best_so_far" in "".join(interruption.__notes__)
            yield iqc.best_so_far()
        else:
            return


def test_an_interrupted_rate_is_checked_and_claims_nothing_more(interrupt_at):
    whole = iqc.certify(iqc.nesterov, F)
    options = {"at_rho2": whole.rho2 * (1 - 1e-9), "tight": True}
    found = list(
        every_interruption(interrupt_at, lambda: iqc.certify(iqc.nesterov, F, **options), 7)
    )
    assert found[0].status == "undecided" and found[0].rho_lower is not None
    assert found[-1].status == "converges"
    for result in found:
        assert result.interrupted and result.to_dict()["interrupted"]
        assert "interrupted" in result.message and "LMI" not in result.message
        assert result.verdict in ("proved", "not-proved") and "does not reach" not in repr(result)
        assert iqc.verify(result.certificate).to_dict()["rho"] == result.rho
    rates = [result.rho for result in found if result.rho is not None]
    assert rates == sorted(rates, reverse=True)


def test_a_bound_of_the_problem_without_noise_is_not_kept_for_the_one_with(interrupt_at):
    def search():
        return iqc.certify(iqc.gradient(alpha=0.1), F, noise=iqc.GradientNoise(1))

    found = [result for result in every_interruption(interrupt_at, search) if result.rho]
    assert found
    for result in found:  # x^2/2 has the steady state alpha/(2 - alpha)
        assert result.floor >= 1 / 19 and iqc.verify(result.certificate).floor is not None


def test_an_interrupted_bound_keeps_its_example_and_its_proof(interrupt_at):
    def search():
        return iqc.bound(iqc.gradient(alpha=1.9), CONVEX, steps=20)

    found = list(every_interruption(interrupt_at, search, solves_of(interrupt_at, search) - 1))
    assert found[0].status == "undecided" and found[-1].status == "proved"
    for result in found:
        assert result.interrupted and "interrupted" in result.message
        assert iqc.verify(result.certificate).to_dict()["bound"] == result.bound


def test_an_interrupted_sublinear_search_falls_back_on_the_linear_result(interrupt_at):
    def search():
        return iqc.certify(iqc.gradient(alpha=1), CONVEX)

    found = list(every_interruption(interrupt_at, search, stride=9))
    assert all(result.interrupted for result in found)
    assert {result.status for result in found} <= {"no-linear-rate", "converges-sublinearly"}


@pytest.mark.parametrize(
    ("arguments", "solve", "status"),
    [
        ("rate heavy-ball --m 1 --L 4 --tight", LAST, "converges"),
        ("rate saga --m 1 --L 10 --n 5", LAST, "converges"),
        ("tune heavy-ball --m 1 --L 30", 40, "converges"),
        ("tune gradient --m 1 --L 10 --sigma2 1 --at-rho2 0.9", 25, "converges"),
        ("tune gradient --L 1 --steps 3", 10, "proved"),
        ("bound silver --L 1 --steps 7", 1, "undecided"),
        ("noise gradient --m 1 --L 10 --sigma2 1", LAST, "converges"),
        ("witness gradient --m 1 --L 10", LAST, "converges"),
        ("explain nesterov --m 1 --L 10 --short", LAST, "converges"),
    ],
)
def test_each_command_prints_and_saves_its_best(
    cli, interrupt_at, tmp_path, arguments, solve, status
):
    interrupt_at(solve or solves_of(interrupt_at, lambda: cli(*arguments.split(), "--json")))
    cli(*arguments.split(), "--json", "--save", tmp_path / "best.json")
    assert (cli.status, cli.err, cli.json["status"]) == (130, "interrupted\n", status)
    assert cli.json["interrupted"]
    assert iqc.verify(tmp_path / "best.json").status == status


def test_an_interrupted_theorem_is_undecided(cli, interrupt_at):
    interrupt_at(1)
    cli("prove", "nesterov", "--find", "--json")
    assert (cli.status, cli.json["status"], cli.json["interrupted"]) == (130, "undecided", True)


def test_the_cases_that_were_finished_are_shown(cli, interrupt_at):
    interrupt_at(1 + solves_of(interrupt_at, lambda: cli("rate", "nesterov", *VALUES)))
    cli("rate", *["nesterov"] * 7, *VALUES, "--json")
    *finished, last = cli.json["cases"]
    assert finished and not any(case["interrupted"] for case in finished) and last["interrupted"]
    assert cli.status == 130 and f"only {len(finished) + 1} of the 7 cases" in cli.err


def test_an_interrupted_sweep_has_only_finished_rows(interrupt_at, monkeypatch):
    monkeypatch.setattr("iqc_certify.studies.sweep.backlog.LONGEST_TASK", 5)

    def search():
        return iqc.sweep("nesterov", m=1, L="10:100:40", jobs=1)

    solves = interrupt_at()
    whole = search()
    interrupt_at(next(solves) * 3 // 4)
    with pytest.raises(KeyboardInterrupt):
        search()
    part = iqc.best_so_far()
    assert 0 < len(part) < 40 and part.rows == [whole[number] for number in part.reached]
    assert not part.succeeded and f"interrupted after {len(part)} of 40" in repr(part)
    assert set(part.to_csv().splitlines()) < set(whole.to_csv().splitlines())


def test_progress_waits_and_shows_only_the_bound_that_was_asked_for(capsys):
    with iqc.show_progress():
        iqc.certify(iqc.gradient, F)
    assert capsys.readouterr() == ("", "")
    seen, trial = "", Underway("inner", lambda: "best rho 0.1")
    with iqc.show_progress(patience=0), underway(Underway()):
        doing("tuning")
        with trying("trial 7"), underway(trial):
            while "inner" not in seen:
                time.sleep(0.01)
                seen += capsys.readouterr().err
    assert re.search(r"\d+ s, tuning: trial 7: inner\n", seen) and "best" not in seen


@posix
def test_one_long_solve_is_cut_short():
    size, random = 36, np.random.default_rng(0)
    identity = np.array([float(i == j) for j in range(size) for i in range(j + 1)])
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    A, cones = random.normal(size=(len(identity), 50)), [clarabel.PSDTriangleConeT(size)]
    problem = (sparse.csc_array((50, 50)), random.normal(size=50), sparse.csc_array(A), identity)
    results, solver = [], clarabel.DefaultSolver

    class Signalling:
        def __init__(self, *problem):
            self.solver = solver(*problem)
            self.set_termination_callback = self.solver.set_termination_callback

        def solve(self):
            time.sleep(0.05)
            os.kill(os.getpid(), signal.SIGINT)
            results.append(self.solver.solve())

    inherited, before = (
        signal.signal(signal.SIGINT, signal.default_int_handler),
        threading.enumerate(),
    )
    try:
        with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(clarabel, "DefaultSolver", Signalling)
            run_clarabel(*problem, cones, settings)
    finally:
        signal.signal(signal.SIGINT, inherited)
    for thread in set(threading.enumerate()) - set(before):
        thread.join()
    assert str(results[0].status) == "CallbackTerminated"


def started(stalls, **streams):
    command = [sys.executable, "-c", STALLING.format(stalls=stalls), *TUNE, "--json"]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    return subprocess.Popen(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, **streams)


def read_until(descriptor, *wanted):
    seen = b""
    while not all(text in seen for text in wanted):
        assert select.select([descriptor], [], [], 30)[0], seen  # fail, and do not hang
        more = os.read(descriptor, 4096)
        assert more, seen
        seen += more
    return seen


@posix
def test_ctrl_c_on_a_terminal():
    terminal, its_end = os.openpty()
    with started({40}, stderr=its_end) as process:
        os.close(its_end)
        read_until(terminal, b"stalls at 40")
        read_until(terminal, b"best estimate of rho", b"trial")
        process.send_signal(signal.SIGINT)
        last = read_until(terminal, b"interrupted\r\n")
        result = json.loads(process.stdout.read())
    os.close(terminal)
    assert (process.returncode, result["status"], result["interrupted"]) == (130, "converges", True)
    assert last.endswith(b"\x1b[2Kinterrupted\r\n")  # the line of progress was erased


@posix
def test_a_second_ctrl_c_stops_at_once():
    with started({40, 41}, stderr=subprocess.PIPE) as process:
        for stall in (b"stalls at 40", b"stalls at 41"):
            seen = read_until(process.stderr.fileno(), stall)
            process.send_signal(signal.SIGINT)
        printed, last = process.communicate(timeout=30)
    assert (process.returncode, printed) == (130, b"")
    assert last.endswith(b"interrupted\n") and b"\x1b" not in seen + last
