"""Polynomials and their quotients as text."""

from collections.abc import Sequence

from flint import fmpq_mpoly, fmpz

from iqc_certify.core.text import signed_sum


def _power(base: str, exponent: int) -> str:
    return base if exponent == 1 else f"{base}^{exponent}"


def _expanded(p: fmpq_mpoly, names: Sequence[str]) -> str:
    terms = []
    for powers, c in sorted(p.terms(), key=lambda term: term[1] < 0):
        factors = [_power(name, int(k)) for name, k in zip(names, powers, strict=True) if k]
        if abs(c) != 1 or not factors:
            factors.insert(0, str(abs(c)))
        terms.append((c < 0, "*".join(factors)))
    return signed_sum(terms)


def _factors(whole: fmpz, factors: list[tuple[fmpq_mpoly, int]], names: Sequence[str]) -> list[str]:
    texts = [] if whole == 1 else [str(whole)]
    for p, exponent in sorted(factors, key=lambda pair: len(pair[0])):
        text = _expanded(p, names)
        texts.append(_power(f"({text})" if len(p) > 1 else text, exponent))
    return texts


def factored_text(above: fmpq_mpoly, below: fmpq_mpoly, names: Sequence[str]) -> str:
    (top, upper_factors), (bottom, lower_factors) = above.factor(), below.factor()
    constant = top / bottom
    if abs(constant) == 1 and not lower_factors and [k for _, k in upper_factors] == [1]:
        return _expanded(constant * upper_factors[0][0], names)
    text = "*".join(_factors(abs(constant.p), upper_factors, names)) or "1"
    if lower := _factors(constant.q, lower_factors, names):
        text += f"/({'*'.join(lower)})" if len(lower) > 1 else f"/{lower[0]}"
    return f"-{text}" if constant < 0 else text
