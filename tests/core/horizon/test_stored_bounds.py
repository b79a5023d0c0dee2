"""Stored certificates of bounds keep proving the worst cases that theory gives."""

from fractions import Fraction

import pytest
from stored_bounds import STORED, claim_of, stored

WORST_CASES = {
    "method": Fraction(1, 4 * 8 + 2),  # 8 gradient steps
    "composite": Fraction(1, 4 * 2),  # 2 proximal gradient steps
    "table": Fraction(1, 2),  # 3 subgradient steps: 1/sqrt(N + 1)
    "inverse": Fraction(1, 2),  # a Frank-Wolfe step: L D^2/2
    "quadratic": Fraction(1, 5) * Fraction(4, 5) ** 4 / 2,  # the largest h (1 - h)^4/2
    "matrix": Fraction(4, 27),  # the largest h (1 - h)^2
}


def test_every_stored_file_is_tested():
    assert {path.stem for path in STORED.iterdir()} == {*WORST_CASES, "unbounded"}


@pytest.mark.parametrize("name", WORST_CASES)
def test_the_bracket_holds_the_known_worst_case(name):
    claim = claim_of(stored(name))
    lower, upper = Fraction(str(claim.bound_lower)), Fraction(str(claim.bound))
    assert claim.status == "proved"
    assert lower <= WORST_CASES[name] <= upper <= lower * (1 + Fraction(1, 10**6))


def test_a_value_at_the_start_bounds_no_distance(cli):
    assert cli("verify", STORED / "unbounded.json").status == 0
    assert cli.out.startswith("valid: unbounded")
    assert "has no bound: take multiples of the run on f(x) = 0" in cli.out


@pytest.mark.parametrize("name", [*WORST_CASES, "unbounded"])
def test_a_certificate_is_written_as_it_was_read(name):
    assert claim_of(stored(name)).certificate.as_data() == stored(name)


def test_each_half_claims_only_its_own_side():
    proof, example = (claim_of(stored("method", without=part)) for part in ("witness", "proof"))
    assert (proof.status, proof.bound_lower) == ("proved", None)
    assert "nothing here shows that such a run exists" in str(proof)
    assert (example.status, example.bound) == ("undecided", None)
    assert "at most" not in str(example)
