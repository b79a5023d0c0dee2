"""Advice can be followed: each suggestion is accepted, and a failing solver is named."""

import re

import pytest
from support import linear_part, smooth

import iqc_certify as iqc


def suggestions(message):
    """As options of `certify`."""
    advice = message.rpartition("try ")[2] if "try " in message else ""
    options = [{"history": int(steps)} for steps in re.findall(r"history (\d+)", advice)]
    options += [{"solver": name} for name in re.findall(r"the solver (\w+)", advice)]
    options += [{"measure": name} for name in re.findall(r"residual|value", advice)]
    if "interpolation" in advice:
        options = [{"lmi": "interpolation", **(options[0] if options else {})}]
    return options


class Panic(BaseException):
    pass


@pytest.mark.parametrize("failure", [RuntimeError, Panic])
def test_a_failing_solver_is_named_and_another_suggested(monkeypatch, failure):
    def fail(*_):
        raise failure

    monkeypatch.setattr("clarabel.DefaultSolver", fail)
    result = iqc.certify(iqc.nesterov(), smooth(10))
    assert result.status == "undecided" and "clarabel gave no usable answer" in result.message
    (options,) = suggestions(result.message)
    assert iqc.certify(iqc.nesterov(), smooth(10), **options).status == "converges"


@pytest.mark.parametrize(
    ("method", "kind", "options"),
    [
        (iqc.nesterov(), smooth(100), {"lmi": "sector"}),
        (iqc.gradient(alpha=1), iqc.SmoothConvex(1), {}),
        (iqc.douglas_rachford(alpha=1), iqc.Convex(), {}),
    ],
)
def test_each_suggestion_is_accepted(method, kind, options):
    result = linear_part(iqc.certify(method, kind, **options))
    offered = suggestions(result.message)
    assert result.status != "converges" and offered
    for suggested in offered:
        assert linear_part(iqc.certify(method, kind, **options | suggested)).lmi


def test_no_history_is_suggested_that_would_be_too_large():
    method = iqc.periodic(iqc.gradient, alpha=[1.4, 2, 1.4, 4.4] * 4)
    result = iqc.certify(method, smooth(32, m=1 / 32), lmi="sector", tol=0.1)
    assert suggestions(result.message) == [{"lmi": "interpolation", "history": 0}]
