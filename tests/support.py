"""Helpers that several test files share."""

import json
from pathlib import Path

import iqc_certify as iqc
from iqc_certify.cli.app import run
from iqc_certify.core.statements import rate_statement
from iqc_certify.spec.spec import Spec

ROOT = Path(__file__).parent.parent
HOMEWORK = ROOT / "problems" / "homework"


def smooth(kappa, m=1):
    return iqc.SmoothStronglyConvex(m, m * kappa)


def verified(result):
    """The result, after its certificate has been through the file format and the checker."""
    claim = iqc.verify(iqc.Certificate.from_json(result.certificate.to_json()))
    assert (claim.status, claim.rho2) == (result.status, result.exact_rho2)
    return result


def linear_part(result):
    """What was found out about a linear rate, whether or not a sublinear one followed."""
    return result.linear if isinstance(result, iqc.DecayResult) else result


def claim_of(problem, witness):
    """What this witness alone proves."""
    return iqc.verify(iqc.Certificate(problem, rate_statement(problem), None, (), witness))


def assert_gap(result, gap, rel=1e-6):
    assert abs(verified(result).gap - gap) <= rel * abs(gap), (result.gap, gap)


def gap_of(distance):
    """1 - rho^2 for rho = 1 - distance, without cancellation."""
    return distance * (2 - distance)


@iqc.algorithm
def accelerated_proximal(x, x_prev, *, grad_f, prox_g, alpha, beta, gamma):
    y = x + gamma * (x - x_prev)
    return prox_g(x + beta * (x - x_prev) - alpha * grad_f(y), alpha), x


class Command:
    """Runs the command line in this process."""

    def __init__(self, capsys):
        self.capsys = capsys

    def __call__(self, *arguments):
        self.status = run([str(argument) for argument in arguments])
        self.out, self.err = self.capsys.readouterr()
        return self

    @property
    def json(self):
        return json.loads(self.out)


def pose(algorithm, classes, noise=None, **options):
    return Spec.of(algorithm, classes, noise, **options).pose()


def checked_bound(result):
    """The result of `bound`, after its certificate has been through its file and the checker."""
    claim = iqc.verify(iqc.Certificate.from_json(result.certificate.to_json()))
    assert claim.to_dict() == {name: getattr(result, name) for name in claim.to_dict()}
    return result
