"""The text of a script: a fixed checker, the inequalities as functions, and the proof as data.

All that comes from a user's file is written by `ascii`, within a string, so it is never code.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.resources import files
from typing import Any, NamedTuple

from iqc_certify.core.exact import Scalar, is_zero
from iqc_certify.present.argument import Argument, Equality, Summand, Term, Use

WIDTH = 100
MAX_REMAINDER = 12  # free vectors, up to which the remainder is stated as well as worked out
HEADER = '''"""A check of a proof, written by iqc-certify. It needs {needs}.

It rebuilds each identity from the update equations, in exact arithmetic:

    left side  =  the sum of (multiplier x fact)  +  a sum of squares.

So the left side is not negative, in any dimension. What is left to the reader is to compare the
equations, the inequalities and the left sides below with those of the paper, and to go from the
left sides to the claim: by induction, and for a theorem by seeing that its cases cover the domain.

Vectors are measured from the solution, and None is the zero vector. For a random method, read each
inner product as its expectation. In an inequality the oracle returns up at the point p, where the
function has the value fp, and likewise at q. A term (c, a, b) is c <a, b>, and (c, a) is c times
the value a. A part of a left side is (factors, function, arguments).
"""
'''
NOT_REBUILT = """
Some vectors or facts below are not rebuilt from the update equations. They are given in the free
vectors, as iqc-certify worked them out."""


class Part(NamedTuple):
    """A proof, and where its parameters range if it has any."""

    argument: Argument
    write: Callable[[Scalar], str] = str
    name: str = ""
    parameters: Mapping[str, bool] = {}  # each with whether it is below 1; all are positive
    edges: Sequence[str] = ()
    ends: Sequence[Mapping[str, int]] = ()


class _Code(str):
    """Our own name of a function."""


def script_text(claim: str, parts: Sequence[Part]) -> str:
    has_symbols, sources = any(part.parameters for part in parts), dict[tuple[str, ...], _Code]()
    proofs = [_Data(part, sources).proof(has_symbols) for part in parts]
    functions = [
        f"def {name}({', '.join(names)}):\n    return {source}\n"
        for (source, *names), name in sources.items()
    ]
    arithmetic, check, main = (
        files(__package__).joinpath(f"{name}.txt").read_text()
        for name in ("symbols" if has_symbols else "numbers", "check", "main")
    )
    arithmetic = arithmetic.replace("COUNT", str(max(len(part.parameters) for part in parts)))
    header = HEADER.format(needs="only SymPy" if has_symbols else "only Python's own library")
    if not all(part.argument.is_rebuilt for part in parts):
        claim += NOT_REBUILT
    data = f"CLAIM = {_laid_out(claim.splitlines())}\n\nPROOFS = {_laid_out(proofs)}\n"
    return "\n\n".join([f"{header}\n{arithmetic}", check, *functions, f"{data}\n{main}"])


class _Data:
    def __init__(self, part: Part, sources: dict[tuple[str, ...], _Code]) -> None:
        self.part, self.write, self.sources = part, part.write, sources

    def proof(self, has_symbols: bool) -> dict[str, Any]:
        argument, write, name, parameters, edges, ends = self.part
        ranges = {"parameters": dict(parameters), "edges": list(edges), "ends": list(ends)}
        functions = argument.functions.items()
        return {
            "name": name and f" in {name}",
            **(ranges if has_symbols else {}),
            "rho2": write(argument.rho2),
            "unit": write(argument.unit),
            "functions": {f: [(write(c), *at) for c, at in terms] for f, terms in functions},
            "identities": list(map(self._identity, argument.equalities)),
        }

    def _terms(self, terms: Iterable[Term]) -> list[tuple[str, ...]]:
        return [(self.write(c), *names) for c, names in terms]

    def _summand(self, summand: Summand) -> tuple[Any, ...]:
        factor, function, arguments, has_rate, time = summand
        factors = [self.write(factor)] * (not has_rate or not is_zero(factor - 1))
        later = () if time is None else (self.write(time),)
        return (factors + ["rho2"] * has_rate, function, list(arguments), *later)

    def _fact(self, use: Use) -> tuple[Any, ...]:
        head = self.write(use.multiplier), "=" if use.is_equality else ">=", use.label
        if (inequality := use.inequality) is None or not use.is_rebuilt:
            return (*head, self._terms(use.terms))
        key = (inequality.source, *inequality.slots, *inequality.constants)
        function = self.sources.setdefault(key, _Code(f"inequality_{len(self.sources) + 1}"))
        constants = {name: self.write(value) for name, value in inequality.constants.items()}
        return (*head, function, dict(use.slots), constants)

    def _identity(self, equality: Equality) -> dict[str, Any]:
        write = self.write
        data: dict[str, Any] = {
            "title": equality.title,
            "free": equality.free,
            "equations": {
                name: [(write(c), part) for c, part in parts]
                for name, parts in _needed(equality).items()
            },
            "left": list(map(self._summand, equality.left)),
            "facts": list(map(self._fact, equality.uses)),
        }
        if equality.matrix_uses:
            data["matrix facts"] = [
                (
                    [list(map(write, line)) for line in Z.tolist()],
                    label,
                    [list(map(self._terms, line)) for line in entries],
                )
                for Z, label, entries in equality.matrix_uses
            ]
        if equality.remainder is not None and len(equality.free) <= MAX_REMAINDER:
            lines = enumerate(equality.remainder.tolist())
            data["remainder"] = [list(map(write, line[i:])) for i, line in lines]
        return data


def _needed(equality: Equality) -> dict[str, Any]:
    """The equations that something refers to."""
    terms = [term for use in equality.uses for term in use.terms]
    terms += (t for use in equality.matrix_uses for line in use.entries for e in line for t in e)
    names = {name for summand in equality.left for name in summand.arguments}
    names.update(name for use in equality.uses for name in use.slots.values())
    names.update(name for _, own in terms for name in own)
    for name, parts in reversed(equality.equations.items()):
        if name in names:
            names.update(part for _, part in parts)
    return {name: parts for name, parts in equality.equations.items() if name in names}


def _laid_out(data: Any, indent: int | None = 0) -> str:
    """As a literal: on one line if it fits, or if there is no indent."""
    if not isinstance(data, dict | list | tuple):
        return data if isinstance(data, _Code) else ascii(data)

    def items(indent: int | None) -> list[str]:
        if isinstance(data, dict):
            return [f"{key!a}: {_laid_out(value, indent)}" for key, value in data.items()]
        return [_laid_out(item, indent) for item in data]

    opening, closing = "{}" if isinstance(data, dict) else "[]" if isinstance(data, list) else "()"
    line = opening + ", ".join(items(None)) + "," * (opening == "(" and len(data) == 1) + closing
    if indent is None or len(line) + indent <= WIDTH or opening == "(":
        return line
    lines = (f"{' ' * (indent + 4)}{item},\n" for item in items(indent + 4))
    return f"{opening}\n{''.join(lines)}{' ' * indent}{closing}"
