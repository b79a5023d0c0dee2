"""A proof as someone proposes it: the table [proof] of a problem file."""

import ast
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from flint import fmpq

from iqc_certify.base.errors import InputError, excerpt, unknown_name
from iqc_certify.base.files import PathLike
from iqc_certify.core.checker import ProofChecker
from iqc_certify.core.exact import ZERO, Matrix, Scalar, from_rows, is_zero, shape
from iqc_certify.core.inputs import flattened, nested_rows
from iqc_certify.core.kernel import Identity
from iqc_certify.core.lmi.conditions import UNIT, Condition, Lmi, Proof
from iqc_certify.core.problem import Problem
from iqc_certify.core.theorems.regions import Variable
from iqc_certify.methods.algorithm import Algorithm
from iqc_certify.methods.catalogue import canonical
from iqc_certify.methods.expressions import Scope, parse
from iqc_certify.present.document import spaced
from iqc_certify.present.squares import possible_units
from iqc_certify.search.upper.statements import search_for
from iqc_certify.spec.options import Options
from iqc_certify.spec.posing import Posed
from iqc_certify.spec.problem_file import known_keys, load_target, respelt
from iqc_certify.spec.spec import Spec

PARTS = ("multipliers", "weights", "unit")
KEYS = ("domain", "where", "rho2", "rho", "floor", *PARTS, "show")
SKEW = fmpq(1, 10**6)  # of the largest entry: the asymmetry that a solver's rounding may leave
_SHIPPED = Path(__file__).parent / "proofs"


def shipped_proofs() -> list[str]:
    return sorted(path.stem for path in _SHIPPED.glob("*.toml"))


@dataclass(frozen=True)
class Proposal:
    """A problem, and the entries of its [proof]: the keys above, and the LMI's matrices by name."""

    setup: Spec
    table: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def read(cls, target: PathLike | Algorithm | Spec, shipped: bool = False) -> "Proposal":
        """A problem file or an algorithm. With `shipped`, a name may stand for its proof."""
        if isinstance(target, Algorithm):
            return cls(Spec(target))
        if isinstance(target, Spec):
            return cls(target).updated(target.proof)
        if not isinstance(target, str | os.PathLike):
            raise InputError(f"{excerpt(target)} is neither an algorithm nor a problem file")
        if shipped and (name := canonical(str(target))) in shipped_proofs():
            target = _SHIPPED / f"{name}.toml"
        return cls.read(load_target(target))

    def updated(self, entries: Mapping[str, Any]) -> "Proposal":
        """With these entries, apart from those that are None, in place of its own."""
        given = respelt({key: value for key, value in entries.items() if value is not None}, KEYS)
        if not isinstance(given.get("where", {}), Mapping):
            raise InputError("`where` must be a table of names and their expressions")
        if {"rho", "rho2"} <= given.keys():
            raise InputError("give either rho or rho2, not both")
        replaced = {"rho", "rho2"} if given.keys() & {"rho", "rho2"} else set()
        kept = {key: value for key, value in self.table.items() if key not in replaced}
        return replace(self, table=kept | given)

    def posed_with(
        self, lmi: str | None, history: int | None, assumptions: Mapping[str, Any] | None
    ) -> "Proposal":
        """With another LMI, or another class table for the first function."""
        setup = self.setup.with_options({"lmi": lmi, "history": history})
        tables = dict(setup.assumptions)
        if assumptions is not None:
            if not isinstance(assumptions, Mapping):
                raise InputError('give the assumptions as a table, such as {"class": "sector"}')
            tables |= dict.fromkeys(self.setup.algorithm.source.oracles[:1], assumptions)
        return replace(self, setup=replace(setup, assumptions=tables))

    def with_variables(self, names: Collection[str]) -> Spec:
        """The problem with a variable for each name, and without what only a search reads."""
        setup = self.setup
        replaced = (old for name in names if isinstance(old := setup.values.get(name), str))
        return replace(
            setup,
            values={**setup.values, **{name: Variable(name) for name in names}},
            cases=tuple({k: v for k, v in case.items() if k not in names} for case in setup.cases),
            options={key: value for key, value in setup.options.items() if key != "at_rho2"},
            reference=None,
            overridden=(*setup.overridden, *replaced, *names),
        )

    @property
    def domain(self) -> list[str]:
        given = self.table.get("domain", [])
        parts = [given] if isinstance(given, str) else given
        if not isinstance(parts, list | tuple) or not all(isinstance(c, str) for c in parts):
            raise InputError('the domain must be text, or a list of it, such as "0 < m <= L"')
        return [spaced(part.replace("\u2264", "<=").replace("\u2265", ">=")) for part in parts]

    @property
    def where(self) -> dict[str, Any]:
        """The names that the proof defines for itself."""
        return dict(self.table.get("where", {}))

    @property
    def has_rate(self) -> bool:
        return bool(self.table.keys() & {"rho", "rho2"}) or "at_rho2" in self.setup.options

    @property
    def gives_proof(self) -> bool:
        """Whether it has any part of V or any multiplier."""
        return any(key in PARTS or key not in KEYS for key in self.table)

    @property
    def rho2(self) -> Any:
        if "rho" in self.table:
            match parse(rho := str(self.table["rho"])):
                case ast.Call(ast.Name("sqrt"), [_], []) if rho.strip().startswith("sqrt("):
                    return rho.strip()[len("sqrt(") : -1]  # that root need not be rational
            return f"({rho})^2"
        rho2 = self.table.get("rho2", self.setup.options.get("at_rho2"))
        if rho2 is None:
            raise InputError("the proof needs its rate: give rho2 or rho")
        return rho2

    def checker_for(self, posed: Posed) -> ProofChecker:
        """On the LMI that the problem names, or else the first that a search would try."""
        problem = posed.problem
        options = Options(lmi=posed.options.lmi, history=posed.options.history)
        if not posed.scope.arithmetic.rounds and problem.measure in ("value", "residual"):
            # The search's choice for these measures takes a numerical experiment.
            options = replace(options, lmi=options.lmi or "interpolation")
        return ProofChecker(problem, *next(search_for(problem, options).choices()))

    def scope_for(self, posed: Posed) -> Scope:
        """The names of the problem, and the proof's own."""
        if taken := posed.scope.definitions.keys() & self.where.keys():
            raise InputError(
                f"{min(taken)} belongs to the problem: set it in [parameters], not `where`"
            )
        return Scope({**posed.scope.definitions, **self.where}, posed.scope.arithmetic)

    def instances(self, posed: Posed) -> list["Instance"]:
        """The proof, in the arithmetic that the problem was posed in, with each unit to try."""
        checker, scope = self.checker_for(posed), self.scope_for(posed)
        lmi = checker.lmi
        table = known_keys(self.table, (*KEYS, *lmi.matrices), "key in [proof]")
        values: dict[str, Any] = {}
        for name, signals in lmi.blocks.items():
            if name not in table and name != lmi.unit:
                raise InputError(f"the proof needs {name}, on ({', '.join(signals)})")
            values[name] = _symmetric(table.get(name, 1), name, signals, scope)
        values |= _weights(table.get("weights", {}), lmi, scope)
        values |= _multipliers(table.get("multipliers", {}), lmi, scope)
        given = {*values, *table.keys() & {UNIT}}
        gaps = {condition.name: _left_out(lmi, condition, given) for condition in lmi.conditions}
        values = {name: ZERO for name in lmi.scalars if name != UNIT} | values
        if UNIT in values and "unit" in table:
            raise InputError("the unit is given twice: in this LMI it is the weight in V")
        if lmi.positivity is None and "unit" in table:
            raise InputError("this LMI has no unit, since V is P times the measure")
        if lmi.has_free_unit and "unit" not in table:
            units = possible_units(lmi, values)
        else:
            units = [scope.evaluate(table.get("unit", 1), "unit")]
        floor = scope.evaluate(table["floor"], "floor") if "floor" in table else None
        rho2 = scope.evaluate(self.rho2, "rho2")
        proofs = (lmi.proof({UNIT: unit, **values}, rho2) for unit in units)
        return [Instance(checker, proof, floor, gaps) for proof in proofs]


@dataclass(frozen=True)
class Instance:
    """A proof that is yet to be checked: in numbers, or in functions on one region."""

    checker: ProofChecker
    proof: Proof
    floor: Scalar | None = None  # as claimed
    # By condition: what it depends on and the user did not give. Its failure then refutes nothing.
    left_out: Mapping[str, str] = field(default_factory=dict)

    @property
    def problem(self) -> Problem:
        return self.checker.problem

    @property
    def lmi(self) -> Lmi:
        return self.checker.lmi

    @cached_property
    def identities(self) -> list[Identity]:
        return self.lmi.identities(self.proof)


def _left_out(lmi: Lmi, condition: Condition, given: set[str]) -> str:
    """Each kind of unknown that the condition has, and of which none is given."""
    missing = []
    multipliers = {use.unknown for use in condition.uses} - {lmi.unit}
    if multipliers and given.isdisjoint(multipliers):
        missing.append("its multipliers")
    if lmi.weights and given.isdisjoint(part.unknown for part in lmi.weights):
        missing.append("the weights of the function values")
    needs_unit = condition is lmi.positivity and lmi.has_free_unit and UNIT not in given
    if needs_unit and condition.measure.values:  # without values, a unit is found if one exists
        missing.append("the unit")
    return " and ".join(missing)


def multiplier_names(lmi: Lmi) -> dict[str, str]:
    """`lambda_1`, `lambda_2`, ... for the multipliers that are unknowns, in the LMI's order."""
    unknowns = (use.unknown for c in lmi.conditions for use in c.uses if use.unknown != lmi.unit)
    return {unknown: f"lambda_{i}" for i, unknown in enumerate(dict.fromkeys(unknowns), start=1)}


def _weights(given: Any, lmi: Lmi, scope: Scope) -> dict[str, Scalar]:
    known = {name: unknown for unknown, name in lmi.function_values.items()}
    if not isinstance(given, Mapping):  # a list has no place for a weight that is the unit
        known = {name: unknown for name, unknown in known.items() if unknown != UNIT}
    return _scalars(given, known, "weight", scope)


def _multipliers(given: Any, lmi: Lmi, scope: Scope) -> dict[str, Scalar]:
    names = multiplier_names(lmi)
    known = {unknown: unknown for unknown in names}
    if isinstance(given, Mapping):
        known |= {short: unknown for unknown, short in names.items()}
        # `rate` also reports multipliers that follow from the others.
        implied = {fact.label for fact in lmi.decrease.facts}
        given = {key: value for key, value in given.items() if key not in implied - set(known)}
    else:
        given = flattened(given, "the multipliers")
        of_decrease = {
            use.unknown: use.unknown for use in lmi.decrease.uses if use.unknown in names
        }
        if len(given) == len(of_decrease):
            known = of_decrease
    return _scalars(given, known, "multiplier", scope)


def _scalars(given: Any, known: dict[str, str], what: str, scope: Scope) -> dict[str, Scalar]:
    """Those that are given, in a list of all of them or in a table by name."""
    unknowns = list(dict.fromkeys(known.values()))
    if not isinstance(given, Mapping):
        listed = flattened(given, f"the {what}s")
        if len(listed) != len(unknowns):
            names = "; ".join(list(known)[: len(unknowns)]) or "none"
            raise InputError(f"this LMI has {len(unknowns)} {what}s, not {len(listed)}: {names}")
        given = dict(zip(known, listed, strict=False))
    spelling = {"".join(name.split()).lower(): unknown for name, unknown in known.items()}
    values = {}
    for name, value in given.items():
        unknown = spelling.get("".join(str(name).split()).lower())
        if unknown is None:
            raise unknown_name(what, name, known)
        if unknown in values:
            raise InputError(f"the {what} of {unknown} is given twice")
        values[unknown] = scope.evaluate(value, name)
    return values


def _symmetric(given: Any, name: str, signals: tuple[str, ...], scope: Scope) -> Matrix:
    rows = nested_rows(given, name)
    M = from_rows([[scope.evaluate(e, f"an entry of {name}") for e in line] for line in rows])
    if shape(M) != (len(signals),) * 2:
        raise InputError(
            f"{name} must be {len(signals)} x {len(signals)}, on ({', '.join(signals)}), not "
            f"{' x '.join(map(str, shape(M)))}"
        )
    for i in range(len(signals)):
        for j in range(i):
            skew = M[i, j] - M[j, i]  # a solver's rounding does no harm: V sees the mean of the two
            if not is_zero(skew) and not (
                scope.arithmetic.rounds and abs(skew) <= max(map(abs, M.entries())) * SKEW
            ):
                raise InputError(f"{name} is not symmetric: see row {i + 1}, column {j + 1}")
    return (M + M.transpose()) / 2
