"""The campaign of benchmarks/soundness_programs.py finds nothing wrong, and it finds faults."""

import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from campaign.problem import Class, Method, Problem
from campaign.programs import claims, generator
from campaign.programs.epochs import EpochChecks
from campaign.programs.interpreter import Text
from campaign.programs.trial import Checks, judged, trial

from iqc_certify.core.lmi.program import Builder
from iqc_certify.core.programs.surroundings import Draw
from iqc_certify.core.programs.unrolling import Unrolling
from iqc_certify.core.witnesses.quadratics import OnQuadratics
from iqc_certify.methods.verbs import VERBS

SLICE = [*range(30), 41, 46, 60, 77]  # the last four bring in the rarer kinds and calls
DIGING = "g = grad(x); x[k+1] = mix(x) - alpha*(t + g); t[k+1] = mix(t + g) - g"
NIDS = "z = x - alpha*grad(x) - t; v = (z - mix(z))/2; x[k+1] = z - v; t[k+1] = t + v"
EXTRA = "w = mix(x); x[k+1] = w - alpha*grad(x) - t; t[k+1] = t + (x - w)/2"
DGD = "x[k+1] = mix(x) - alpha*grad(x)"
DELAYED = "x[k+1] = x - alpha*grad(delayed(x))"
SMOOTH = Class("smooth-strongly-convex", {"m": 1, "L": 10}, 1, 10)


def on_sum(text, L=10, tables=(), n=None, **values):
    constants = {"m": 1, "L": L, "sigma2": 1} | ({"n": n} if n else {})
    f = Class("finite-sum", constants, 1, L)
    return Problem("test", Method(text, tables), values, {"f": f}, options={"tol": 1e-4})


def on_smooth(text, **values):
    return replace(on_sum(text, **values), classes={"f": SMOOTH})


@pytest.mark.parametrize("seed", SLICE)
def test_no_claim_is_broken(seed):
    assert trial(seed).violation is None


def test_the_slice_has_every_call_and_every_kind_of_problem():
    problems = list(map(generator.draw_problem, SLICE))
    called = set(re.findall(r"(\w+)\(", " ".join(one.method.text for one in problems)))
    assert called >= set(VERBS)
    assert {one.kind for one in problems} == set(generator.KINDS)


def test_the_interpreter_loads_nothing_of_the_package():
    script = "import sys, campaign.programs.witnesses; sys.exit('iqc_certify' in sys.modules)"
    folder = Path(generator.__file__).parents[2]
    assert subprocess.run([sys.executable, "-c", script], cwd=folder).returncode == 0


@pytest.mark.parametrize(("text", "alpha"), [(DGD, 0.05), (DIGING, 0.002), (NIDS, 0.1)])
@pytest.mark.parametrize(
    "W", [generator.ring(20), generator.random_graph(20, 0)], ids=["ring", "graph"]
)
def test_twenty_agents_stay_under_the_bounds(text, alpha, W):
    """From the worst start that the search finds, on functions that are not quadratic."""
    problem = on_sum(text, alpha=alpha, W=W)
    result = claims.result_of(problem)
    assert result.status == "converges"
    assert list(Checks(problem, result).lyapunov()) == []


@pytest.mark.parametrize(
    "problem",
    [
        on_sum(
            "x[k+1] = x + b*(x - x[k-1]) - grad(x + b*(x - x[k-1]))/100", L=100, b=0.8181818181818
        ),
        on_sum(NIDS, alpha=0.1, w_norm=0.6),
        on_sum(NIDS, alpha=0.15, w_norm=0.8),
        on_sum(EXTRA, alpha=0.1, w_min=0, w_max=0.9, w_varies=True),
        on_sum(DIGING, alpha=0.02, w_min=-0.6, w_max=0.6),
        on_smooth(DELAYED, alpha=0.12, delay=1),
        on_smooth(DELAYED, alpha=0.12, max_delay=1),
        replace(
            on_smooth(
                "x[k+1] = x - a*(grad(x) + adjoint(y)); y[k+1] = y + a*(linear_map(x) - grad_h(y))"
            ),
            values={"a": 0.08, "s_max": 10},
            classes={"f": SMOOTH, "h": SMOOTH},
        ),
    ],
)
def test_a_method_that_is_known_to_diverge_is_never_proved(problem):
    found = judged(problem)
    assert found.status in ("does-not-converge", "undecided") and found.violation is None


def findings(problem):
    return " ".join(judged(problem).findings)


def test_a_rate_or_a_floor_that_is_a_little_too_low_is_caught():
    problem = on_sum("x[k+1] = x - grad(x)/50 + (x - x[k-1])/2")
    result = claims.result_of(problem)
    assert list(Checks(problem, result).lyapunov()) == []
    for change in ({"rho2": 1 - 1.05 * result.gap}, {"drift": 0.9 * result.floor * result.gap}):
        checks = Checks(problem, result)
        vars(checks.claims.proofs[0]).update(change)
        assert "V falls too little" in next(checks.lyapunov())


def test_too_small_a_variance_of_a_batch_is_caught(monkeypatch):
    factor = Draw.factor
    monkeypatch.setattr(Draw, "factor", lambda *given: factor(*given) * 9 / 10)
    assert "falls too little" in findings(on_sum("x[k+1] = x - grad(x)/50 + (x - x[k-1])/2"))


def test_a_varying_network_that_is_taken_as_fixed_is_caught(monkeypatch):
    by_levels = Unrolling._by_levels

    def fixed(run, name, spectrum, _, *more):
        return by_levels(run, name, spectrum, ((), 0), *more)

    monkeypatch.setattr(Unrolling, "_by_levels", fixed)
    problem = on_sum(DIGING, alpha=0.04, w_min=0, w_max=0.8, w_varies=True)
    assert "falls too little" in findings(problem)


def test_a_chain_that_is_read_from_the_wrong_row_is_caught(monkeypatch):
    successors = Builder._successors
    monkeypatch.setattr(Builder, "_successors", lambda own, word: successors(own, (1 - word[0],)))
    problem = on_smooth(DELAYED, alpha=0.09, max_delay=1, transitions=[[0.9, 0.1], [0.3, 0.7]])
    assert Text(problem).modes == 2 and "falls too little" in findings(problem)


def test_a_witness_with_too_much_noise_is_caught(monkeypatch):
    multiplied = OnQuadratics._multiplied

    def louder(machine, v, source, variance):
        return multiplied(machine, v, source, variance * 11 / 10)

    monkeypatch.setattr(OnQuadratics, "_multiplied", louder)
    assert "but the witness has" in findings(on_smooth("x[k+1] = x - compress(grad(x), 1)/10"))


@pytest.mark.parametrize(
    ("seed", "status"),
    [
        (2047, "converges"),  # with probes
        (2134, "converges"),  # and the centre in V
        (2739, "converges"),  # with a V that varies within the epoch
        (2013, "converges"),  # with each component as an oracle
        (2319, "converges"),  # with a V that looks a random step ahead
        (2113, "does-not-converge"),  # an error that rotates
        (2245, "does-not-converge"),  # an operator that rotates within each block
        (2486, "does-not-converge"),  # a given W, and components that need not be convex
    ],
)
def test_what_only_a_further_search_decides_holds(seed, status):
    found = trial(seed)
    assert (found.status, found.violation, found.skipped) == (status, None, [])


def test_too_low_a_rate_for_a_short_epoch_is_caught():
    problem = generator.draw_problem(2172)
    checks = EpochChecks(problem, result := claims.result_of(problem), 0, 1, [])
    assert result.proof.history and list(checks.lyapunov()) == []
    checks.result = SimpleNamespace(rho2=1 - 1.05 * result.gap, gap=result.gap, proof=result.proof)
    assert "V falls too little" in next(checks.lyapunov())


@pytest.mark.parametrize(
    ("problem", "lmi"),
    [
        (on_smooth("x[k+1] = x - compress(grad(x), 1)/20 if coin(0.5) else x"), "two-step"),
        (on_sum("t[k+1] = grad(x); x[k+1] = x - mean(t[k+1])/20", 2, ("t",), 2), "by-component"),
    ],
)
def test_too_low_a_rate_is_caught_on_the_richer_lmis(problem, lmi):
    problem = replace(problem, options={"lmi": lmi, "measure": "output", "tol": 1e-4})
    checks = Checks(problem, result := claims.result_of(problem))
    assert list(checks.lyapunov()) == []
    checks.claims.proofs[0].rho2 = 1 - 1.05 * result.gap
    assert "V falls too little" in next(checks.lyapunov())


def test_offsets_that_no_table_cancels_leave_a_floor_by_component_too():
    text = "g = grad(x); x[k+1] = x - (mean(t) + g/2 - t)/10; t[k+1] = g"
    options = {"lmi": "by-component", "measure": "output", "tol": 1e-2}
    problem = replace(on_sum(text, 2, ("t",), 2), options=options)
    checks = Checks(problem, result := claims.result_of(problem))
    assert result.floor > 0 and [*checks.quadratics(), *checks.lyapunov()] == []
