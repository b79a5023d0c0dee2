"""Numbers, combinations, quadratic forms and update equations, written in a method's own names."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from flint import fmpq

from iqc_certify.core.exact import ONE, Matrix, Scalar, Symbolic, is_zero
from iqc_certify.core.forms import Form
from iqc_certify.core.problem import Problem
from iqc_certify.core.run import Basis, at
from iqc_certify.core.system import Dynamics
from iqc_certify.core.text import number, signed_sum
from iqc_certify.present.document import Document
from iqc_certify.present.squares import Square, complete_squares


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
        if isinstance(value, Symbolic):
            return value.factored(self.symbols)
        fraction, short = str(value), number(fmpq(value))
        if short[0] != "~":
            return short
        if self.longest is None or len(fraction) <= self.longest:
            return fraction
        self.has_rounded = True
        return f"-{number(-value)}" if value < 0 else short

    def sum(self, terms: Iterable[tuple[Scalar, str]]) -> str:
        """The sum of coefficient x name, where an empty name stands for 1."""
        return signed_sum(self.term(c, name) for c, name in terms if not is_zero(c))

    def term(self, coefficient: Scalar, name: str) -> tuple[bool, str]:
        """Whether it is subtracted, and its text without that sign."""
        text = self.number(coefficient)
        negative = text[0] == "-" and not _is_sum(text)
        if negative:
            text = text[1:]
        divides = isinstance(coefficient, Symbolic) and "/" in text and name
        text = f"({text})" if _is_sum(text) or divides else text
        return negative, (name if text == "1" and name else f"{text} {name}").strip()

    def linear(self, coefficients: Iterable[Scalar], names: Sequence[str]) -> str:
        return self.sum(zip(coefficients, map(grouped, names), strict=True))

    def quadratic_terms(self, M: Matrix, names: Sequence[str]) -> list[tuple[Scalar, str]]:
        """The inner products of z'Mz."""
        terms = []
        for i, a in enumerate(names):
            terms.append((M[i, i], f"|{a}|^2"))
            terms += [(2 * M[i, j], f"<{a}, {names[j]}>") for j in range(i + 1, len(names))]
        return terms

    def value_terms(self, form: Form, basis: Basis) -> list[tuple[Scalar, str]]:
        return [(form.weight(i), name) for i, name in enumerate(basis.values)]

    def form(self, form: Form, basis: Basis) -> str:
        """Its function values, its inner products and its constant."""
        products = self.quadratic_terms(basis.matrix(form), basis.signals)
        return self.sum([*self.value_terms(form, basis), *products, (form.constant, "")])

    def squares(self, form: Form, basis: Basis) -> str:
        """A remainder that has passed the kernel, as a sum of squares."""
        return self.sum_of_squares(complete_squares(basis.matrix(form))[0], basis.signals)

    def sum_of_squares(self, squares: Iterable[Square], names: Sequence[str]) -> str:
        terms = []
        for weight, line, pivot in squares:
            order = sorted(range(len(names)), key=lambda i: i != pivot)
            inside = self.linear([line[i] for i in order], [names[i] for i in order])
            terms.append((weight, f"|{inside}|^2"))
        return self.sum(terms)

    def rows(self, M: Matrix) -> list[list[str]]:
        return [[self.number(entry) for entry in line] for line in M.tolist()]


def grouped(name: str) -> str:
    return f"({name})" if _is_sum(name) else name


def write_method(
    document: Document, problem: Problem, notation: Notation, splits_errors: bool = True
) -> None:
    """The method as written and, if that is another, the system that the proof is about."""
    system = problem.system
    for index, step in enumerate(problem.method.steps, start=1):
        if problem.period > 1:
            opening = f"Step {index} of each period of {problem.period} is"
            _write_step(document, problem, step, opening, notation, splits_errors)
        elif problem.rewrites:
            _write_step(document, problem, step, "As written, step $k$ is", notation, splits_errors)
    if problem.rewrites:
        document.say("It is analysed with these changes, each of which has been checked.")
    for change in problem.describe_rewrites():
        document.say("{change}.", item=True, change=change)
    if system.draws is not None:
        ((y, u),) = system.call_names()
        document.say(
            "Step $k$ draws $i$ uniformly from $1$ to ${n}$, takes the gradient ${u}$ of $f_i$ at "
            "${y}$, and changes entry $i$ of each table. A mean is over the entries.",
            n=notation.number(ONE * system.draws),
            u=at(f"{u}_i", 0),
            y=at(y, 0),
        )
        write_equations(document, system, {u: at(f"{u}_i", 0)}, notation)
    else:
        opening = "Step $k$ is" if problem.period == 1 else "Taken as one step, period $k$ is"
        _write_step(document, problem, system, opening, notation, splits_errors)
    if not is_zero(system.ridge):
        term = notation.sum([(system.ridge / 2, "|x|^2")])
        document.say("The solution minimizes $f(x) + {term}$.", term=term)


def _write_step(
    document: Document,
    problem: Problem,
    system: Dynamics,
    opening: str,
    notation: Notation,
    splits_errors: bool,
) -> None:
    """Unless it `splits_errors`, a sampled gradient is one signal."""
    received = {}  # what a call with an error returns
    for call, (_, u) in enumerate(system.call_names()):
        if problem.noise is not None and splits_errors and system.D[call, call] == 0:
            errors = (f"{part}({u})" for part in problem.noise.parts)
            received[u] = " + ".join(at(name, 0) for name in (u, *errors))
    document.say(opening)
    write_equations(document, system, received, notation)
    for (y, u), oracle in zip(system.call_names(), system.calls, strict=True):
        answer = "a (sub)gradient" if problem.assumptions[oracle].is_function else "the value"
        document.say(
            "${u}$ is {answer} of ${f}$ at ${y}${errors}.",
            item=True,
            u=at(u, 0),
            answer=answer if splits_errors else "the sampled gradient",
            f=oracle,
            y=at(y, 0),
            errors=", and what is added to it is its error" if u in received else "",
        )


def write_equations(
    document: Document, system: Dynamics, written: dict[str, str], notation: Notation
) -> None:
    """`written` has the text of the signals that are more than their name at step k."""
    document.protect((*system.states, *system.calls))
    for equations, probability in system.equations():
        if probability is not None:
            chance = notation.number(probability)
            document.say("with probability ${p}$, whatever the past:", p=chance)
        for left, coefficients, signals, call in equations:
            right = notation.linear(coefficients, [written.get(s, at(s, 0)) for s in signals])
            document.formula(f"{at(left, 1 if call is None else 0)} = {right}")
