"""The options of a search, and their validation."""

from dataclasses import dataclass
from typing import Any

from flint import fmpq

from iqc_certify.base.errors import InputError, excerpt
from iqc_certify.core.exact import rational
from iqc_certify.methods.expressions import Scope


@dataclass(frozen=True)
class Options:
    """How to search. See `certify`."""

    lmi: str | None = None
    history: int | None = None
    at_rho2: fmpq | None = None
    tol: float = 1e-6
    solver: str = "clarabel"
    tight: bool = False
    prefer: str = "floor"

    @classmethod
    def read(cls, scope: Scope, **given: Any) -> "Options":
        """Options as a user gives them; `at_rho2` may be an expression over `scope`."""
        given = {name: value for name, value in given.items() if value is not None}
        for name in given.keys() & {"lmi", "prefer"}:
            given[name] = str(given[name]).strip().lower().replace("_", "-")
        if given.get("lmi") in ("auto", "default"):
            del given["lmi"]
        if "history" in given:
            history = rational(given["history"], "history")
            if history.q != 1 or history < 0:
                raise InputError(f"history must be a whole number, not {excerpt(given['history'])}")
            given["history"] = int(history.p)
        if "at_rho2" in given:
            given["at_rho2"] = scope.evaluate(given["at_rho2"], "at_rho2")
            if not 0 <= given["at_rho2"] < 10**100:
                raise InputError("at_rho2 is a squared rate, so it must lie between 0 and 1e100")
        if "tol" in given:
            tol = scope.evaluate(given["tol"], "tol")
            if not fmpq(1, 10**10) <= tol <= fmpq(1, 2):
                raise InputError("tol must lie between 1e-10 and 0.5")
            given["tol"] = float(tol)
        if given.get("prefer", "floor") not in ("floor", "rate"):
            raise InputError(f"prefer must be 'floor' or 'rate', not {excerpt(given['prefer'])}")
        return cls(**given)
