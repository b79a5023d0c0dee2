"""Numbers, combinations, quadratic forms and update equations, written in a method's own names."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from flint import fmpq, fmpq_mpoly

from iqc_certify.core.exact import Matrix, Scalar, beside
from iqc_certify.core.jumps import JumpSystem, TableSystem
from iqc_certify.core.lmi.forms import Basis
from iqc_certify.core.problem import Problem
from iqc_certify.core.run import at
from iqc_certify.core.system import System
from iqc_certify.core.text import number
from iqc_certify.present.document import Document
from iqc_certify.present.squares import complete_squares
from iqc_certify.symbolic.symbols import RationalFunction, is_zero


def _signed_sum(terms: Iterable[tuple[bool, str]]) -> str:
    text = " ".join(("- " if negative else "+ ") + term for negative, term in terms) or "+ 0"
    return text[2:] if text[0] == "+" else "-" + text[2:]


def _polynomial(p: fmpq_mpoly, names: Sequence[str]) -> str:
    terms = []
    for powers, c in sorted(p.terms(), key=lambda term: term[1] < 0):
        factors = [n + f"^{k}" * (k > 1) for n, k in zip(names, powers, strict=True) if k]
        terms.append((c < 0, "*".join([str(abs(c))] * (abs(c) != 1 or not factors) + factors)))
    return _signed_sum(terms)


def factored(value: RationalFunction, names: Sequence[str]) -> str:
    """As in `-alpha*(L*alpha - 2)/2`, with these names for the variables."""
    (top, above), (bottom, below) = value.above.factor(), value.below.factor()
    constant = top / bottom

    def side(whole: Scalar, factors: list[tuple[fmpq_mpoly, int]]) -> list[str]:
        return [str(whole)] * (whole != 1) + [
            (f"({_polynomial(p, names)})" if len(p) > 1 else _polynomial(p, names))
            + f"^{k}" * (k > 1)
            for p, k in sorted(factors, key=lambda pair: len(pair[0]))
        ]

    if abs(constant) == 1 and not below and [k for _, k in above] == [1]:
        return _polynomial(constant * above[0][0], names)
    upper, lower = "*".join(side(abs(constant.p), above)) or "1", side(constant.q, below)
    divisor = f"/({'*'.join(lower)})" if len(lower) > 1 else "".join(f"/{x}" for x in lower)
    return "-" * (constant < 0) + upper + divisor


def _is_sum(text: str) -> bool:
    depth = 0
    for index, character in enumerate(text):
        depth += (character == "(") - (character == ")")
        if depth == 0 and text.startswith((" + ", " - "), index):
            return True
    return False


@dataclass
class Notation:
    """Writes a number exactly, or rounded behind a `~` if that takes over `longest` characters."""

    longest: int | None = None
    symbols: Sequence[str] = ()  # the names of the variables of a rational function
    has_rounded: bool = False

    def number(self, value: Scalar) -> str:
        if isinstance(value, RationalFunction):
            return factored(value, self.symbols)
        fraction, short = str(value), number(fmpq(value))
        if short[0] != "~":
            return short
        if self.longest is None or len(fraction) <= self.longest:
            return fraction
        self.has_rounded = True
        return "-" * (value < 0) + number(abs(value))

    def sum(self, terms: Iterable[tuple[Scalar, str]]) -> str:
        """The sum of coefficient x name, where an empty name stands for 1."""
        written = []
        for coefficient, name in terms:
            if not is_zero(coefficient):
                text = self.number(coefficient)
                negative = text[0] == "-" and not _is_sum(text)
                text = text[negative:]
                divides = isinstance(coefficient, RationalFunction) and "/" in text and name
                text = f"({text})" if _is_sum(text) or divides else text
                written.append((negative, name if text == "1" and name else f"{text} {name}"))
        return _signed_sum((negative, text.strip()) for negative, text in written)

    def linear(self, coefficients: Iterable[Scalar], names: Sequence[str]) -> str:
        return self.sum(zip(coefficients, map(grouped, names), strict=True))

    def form_terms(self, M: Matrix, basis: Basis) -> list[tuple[Scalar, str]]:
        """The function values of a form, and then its inner products."""
        names, size = basis.signals, len(basis.signals)
        terms = [(M[slot, slot], name) for slot, name in enumerate(basis.values, size)]
        for i, a in enumerate(names):
            terms.append((M[i, i], f"|{a}|^2"))
            terms += [(2 * M[i, j], f"<{a}, {names[j]}>") for j in range(i + 1, size)]
        return terms

    def squares(self, M: Matrix, basis: Basis) -> str:
        """A semidefinite form as a sum of squares."""
        names = (*basis.signals, *basis.values)
        terms = []
        for weight, line, pivot in complete_squares(M)[0]:
            order = sorted(range(len(names)), key=lambda i: i != pivot)
            inside = self.linear([line[i] for i in order], [names[i] for i in order])
            terms.append((weight, f"|{inside}|^2"))
        return self.sum(terms)

    def rows(self, M: Matrix) -> list[list[str]]:
        return [[self.number(entry) for entry in line] for line in M.tolist()]


def grouped(name: str) -> str:
    return f"({name})" if _is_sum(name) else name


def write_method(
    document: Document, problem: Problem, family: str | None, notation: Notation
) -> None:
    """The update equations, in the signals of this LMI family."""
    system = problem.system
    document.protect((*system.states, *system.calls))
    if isinstance(system, TableSystem):
        _write_table_method(document, system, notation)
    elif isinstance(system, System | JumpSystem):
        _write_steps(document, problem, family == "second-moment", notation)
    else:
        for line in system.describe():
            document.say("{line}", item=True, line=line)
    if not is_zero(ridge := getattr(system, "ridge", 0)):
        term = notation.sum([(ridge / 2, "|x|^2")])
        document.say("The solution minimizes $f(x) + {term}$.", term=term)


def _write_steps(document: Document, problem: Problem, whole: bool, notation: Notation) -> None:
    """With `whole`, a sampled gradient is one signal, and not a gradient plus an error."""
    system, received = problem.system, []
    names = system.call_names()
    for call, (_, u) in enumerate(names):
        noisy = call in problem.noisy_calls and not whole
        parts = problem.noise.parts if problem.noise and noisy else ()
        received.append(" + ".join(at(name, 0) for name in (u, *(f"{p}({u})" for p in parts))))
    signals = [*(at(x, 0) for x in system.states), *received]
    document.say("Step $k$ is")
    for (y, _), line in zip(names, beside(system.C, system.D).tolist(), strict=True):
        document.formula(f"{at(y, 0)} = {notation.linear(line, signals)}")
    for mode in system.modes:
        if isinstance(system, JumpSystem):
            chance = notation.number(mode.probability)
            document.say("with probability ${p}$, whatever the past:", p=chance)
        for x, line in zip(system.states, beside(mode.A, mode.B).tolist(), strict=True):
            document.formula(f"{at(x, 1)} = {notation.linear(line, signals)}")
    for (y, u), oracle, total in zip(names, system.calls, received, strict=True):
        answer = "a (sub)gradient" if problem.assumptions[oracle].is_function else "the value"
        answer = "the sampled gradient" if whole else answer
        errors = ", and what is added to it is its error" * (total != at(u, 0))
        template = "${u}$ is {answer} of ${f}$ at ${y}${errors}."
        document.say(
            template, item=True, u=at(u, 0), answer=answer, f=oracle, y=at(y, 0), errors=errors
        )


def _write_table_method(document: Document, system: TableSystem, notation: Notation) -> None:
    ((y, u),) = system.call_names()
    means = [at(name, 0) for name in system.mean_names]
    entries = [f"{table}_i" for table in system.tables]
    document.say(
        "Step $k$ draws $i$ uniformly from $1$ to ${n}$, takes the gradient ${u}$ of $f_i$ at "
        "${y}$, and changes entry $i$ of each table. A mean is over the entries.",
        n=notation.number(system.n),
        u=at(f"{u}_i", 0),
        y=at(y, 0),
    )
    document.formula(f"{at(y, 0)} = {notation.linear(system.query.tolist()[0], means)}")
    signals = [*means, *(at(name, 0) for name in (*entries, f"{u}_i"))]
    for name, line in zip([*system.shared, *entries], system.update.tolist(), strict=True):
        document.formula(f"{at(name, 1)} = {notation.linear(line, signals)}")
