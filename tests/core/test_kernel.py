"""Forms against their values on real vectors, and each requirement of an identity."""

import random

import pytest
from flint import fmpq, fmpq_mat

import iqc_certify as iqc
from iqc_certify.core.forms import (
    Column,
    Vector,
    constant,
    function_value,
    inner,
    signal,
    square,
)
from iqc_certify.core.kernel import Fact, FactName, Identity, check, holds

x, y, f = signal(0), signal(1), function_value(0)


def proves(target, *uses):
    """Each use is a form, its multiplier, and whether it is an equality."""
    facts = [(Fact(FactName("rule", "f", ()), "rule", form, eq), fmpq(c)) for form, c, eq in uses]
    return holds(Identity("the target", target, facts))


@pytest.mark.parametrize("seed", range(10))
def test_forms_have_the_values_of_their_formulas(seed):
    draw = random.Random(seed)
    keys = [(block, number) for block in range(2) for number in range(3)]
    values = {key: fmpq(draw.randint(-9, 9)) for key in keys}  # each block is a line of its own

    def vector():
        return Vector({key: fmpq(draw.randint(-9, 9), 7) for key in draw.sample(keys, 4)})

    def dot(a, b):
        along = [
            [sum(w * values[key] for key, w in v.weights.items() if key[0] == i) for i in (0, 1)]
            for v in (a, b)
        ]
        return along[0][0] * along[1][0] + along[0][1] * along[1][1]

    def value(form):
        entries = ((block, i, j) for block, i in keys for j in range(3))
        return sum(form.entry(i, j, b) * values[b, i] * values[b, j] for b, i, j in entries)

    a, b = vector(), vector()
    assert value(inner(a, b)) == dot(a, b)
    assert value(square(a - b, fmpq(3))) == 3 * (dot(a, a) - 2 * dot(a, b) + dot(b, b))
    P = fmpq_mat([[2, -5], [-5, 7]])
    assert value(Column([a, b]).quadratic(P)) == 2 * dot(a, a) - 10 * dot(a, b) + 7 * dot(b, b)


def test_the_remainder_must_be_a_sum_of_squares():
    singular = square(x) + square(y) - inner(x, y * 2)
    assert proves(singular)
    assert not proves(singular - square(y, fmpq(1, 10**50)))
    assert not proves(inner(x, y))


def test_blocks_are_orthogonal_and_each_must_hold():
    other = signal(1, block=1)
    assert inner(x, other).is_zero()
    assert not proves(square(x) - square(other))


def test_only_an_equality_takes_a_negative_multiplier():
    target = inner(x, y * -1)
    assert proves(target, (inner(x, y), -1, True))
    assert not proves(target, (inner(x, y), -1, False))


def test_function_values_must_cancel():
    assert proves(f, (f - square(x), 1, False))
    assert not proves(f)
    assert not proves(f, (f - square(x), 2, False))


def test_a_constant_must_be_paid_for():
    bounded = (constant(fmpq(4)) - square(x), 1, False)
    assert proves(constant(fmpq(4)) - square(x), bounded)
    assert not proves(constant(fmpq(3)) - square(x), bounded)


def test_a_failure_names_the_identity_and_the_cause():
    with pytest.raises(iqc.InvalidCertificate, match=r"my claim.*function value"):
        check(Identity("my claim", f, []))
