"""A second checker of certificates, written from docs/certificate-format.md in plain fractions.

It covers a `linear` method with one smooth strongly convex function, `gradient-noise` or none, the
measures `distance` and `output`, and the `sector` and `interpolation` LMIs. It reads no witness.

A vector is a Counter of signals. A form is a Counter whose keys are pairs of signals, function
values, and CONSTANT. A signal is named by its place.
"""

from collections import Counter
from fractions import Fraction

CONSTANT, SOLUTION = "constant", ("solution", 0, 0)


class Rejected(Exception):
    pass


def require(condition, reason):
    if not condition:
        raise Rejected(reason)


def combined(*terms):
    """The sum of weight x vector, or of weight x form."""
    total = Counter()
    for weight, item in terms:
        for key, value in item.items():
            total[key] += Fraction(weight) * value
    return total


def inner(a, b):
    return Counter({(s, t): a[s] * b[t] for s in a for t in b})


def is_semidefinite(rows):
    """By symmetric elimination: a zero pivot needs a zero row."""
    while rows:
        (pivot, *first), *rest = rows
        if pivot < 0 or (pivot == 0 and any(first)):
            return False
        scale = 1 / Fraction(pivot) if pivot else 0
        rows = [[x - r[0] * scale * y for x, y in zip(r[1:], first, strict=True)] for r in rest]
    return True


class Run:
    """The states, the points and the facts of some steps."""

    def __init__(self, problem, steps, with_values):
        method, self.noise = problem["method"], problem["noise"]
        (self.oracle, f), self.with_values = *problem["assumptions"].items(), with_values
        self.m, self.L = Fraction(f["m"]), Fraction(f["L"])
        A, B, C, D = (method[name] for name in "ABCD")
        self.order = [("state", 0, i) for i in range(len(A))]
        self.states = [[Counter([place]) for place in self.order]]
        self.points = {SOLUTION: (Counter(), Counter(), Counter())}  # each is (y, u, f)
        for k in range(steps):
            inputs = list(self.states[k])
            for i in range(len(C)):
                is_noisy = self.noise and Fraction(D[i][i]) == 0
                received = [("call", k, i), ("s", k, i)] if is_noisy else [("call", k, i)]
                self.order += received
                inputs.append(Counter(received))
            for i, (c, d) in enumerate(zip(C, D, strict=True)):
                y = combined(*zip(c + d, inputs, strict=True))
                self.points["call", k, i] = (y, Counter([("call", k, i)]), Counter([("f", k, i)]))
            rows = zip(A, B, strict=True)
            self.states.append([combined(*zip(a + b, inputs, strict=True)) for a, b in rows])

    def fact(self, rule, subject, places):
        if (subject, rule) == ("(noise)", "zero mean"):
            part, other = places
            is_earlier = self.order.index(other) < self.order.index(part)
            require(part[0] == "s" and is_earlier, "a zero mean is about an earlier signal")
            return inner(Counter([part]), Counter([other]))
        if (subject, rule) == ("(noise)", "variance"):
            (call,) = places
            y, s = self.points[call][0], Counter([("s", *call[1:])])
            beta2, sigma2 = self.noise["beta2"], self.noise["sigma2"]
            return combined((beta2, inner(y, y)), (sigma2, {CONSTANT: 1}), (-1, inner(s, s)))
        (y_p, u_p, f_p), (y_q, u_q, f_q) = (self.points[place] for place in places)
        y, u = combined((1, y_p), (-1, y_q)), combined((1, u_p), (-1, u_q))
        above_m = combined((1, u), (-self.m, y))
        own_rule = "interpolation" if self.with_values else "sector"
        require((subject, rule) == (self.oracle, own_rule), f"no fact {rule} of {subject}")
        if rule == "sector":
            return inner(combined((self.L, y), (-1, u)), above_m)
        tangent = combined((1, f_q), (1, inner(u_q, y)), (self.m / 2, inner(y, y)))
        excess = 1 / (2 * (self.L - self.m))
        return combined((1, f_p), (-1, tangent), (-excess, inner(above_m, above_m)))


def lyapunov(problem, proof, run, shift):
    """V[k + shift]. It holds an error of its last step only if a point depends on that."""
    history, D = proof["history"], problem["method"]["D"]
    z, values = list(run.states[shift]), []
    for kind, k, i in run.order:
        if kind == "state" or k >= history:
            continue
        if kind == "call" or k < history - 1 or any(Fraction(row[i]) for row in D):
            z.append(Counter([(kind, k + shift, i)]))
        if kind == "call" and run.with_values:
            values.append(Counter([("f", k + shift, i)]))
    terms = list(zip(proof["weights"], values, strict=True))
    for row, a in zip(proof["matrices"]["P"], z, strict=True):
        terms += [(entry, inner(a, b)) for entry, b in zip(row, z, strict=True)]
    return combined(*terms)


def constant_used(run, target, multipliers):
    """Check target + constant = sum of value x fact + squares, and return that constant."""
    left = target
    for use in multipliers:
        value, places = Fraction(use["value"]), [tuple(place) for place in use["places"]]
        require(value >= 0 or use["rule"] == "zero mean", "a multiplier is negative")
        left = combined((1, left), (-value, run.fact(use["rule"], use["subject"], places)))
    require(not any(left[key] for key in left if key[0] == "f"), "a function value is left")
    gram = [[left[s, t] + left[t, s] for t in run.order] for s in run.order]
    require(is_semidefinite(gram), "the remainder is not semidefinite")
    return -left[CONSTANT]


def check(certificate):
    """The rho2 and the floor that the certificate proves. Raises `Rejected` otherwise."""
    problem, (proof,) = certificate["problem"], certificate["proofs"]
    method, (f,) = problem["method"], problem["assumptions"].values()
    assert (method["kind"], f["kind"]) == ("linear", "smooth-strongly-convex")
    assert not problem["rewrites"] and proof["lmi"] in ("sector", "interpolation")
    assert not problem["noise"] or problem["noise"]["kind"] == "gradient-noise"
    with_values = proof["lmi"] == "interpolation" and Fraction(f["m"]) < Fraction(f["L"])
    run, rho2 = Run(problem, proof["history"] + 1, with_values), Fraction(proof["rho2"])
    require(0 < rho2 <= Fraction(certificate["rho2"]) < 1, "the proof is of a slower rate")

    now, after = (lyapunov(problem, proof, run, shift) for shift in (0, 1))
    decrease = combined((rho2, now), (-1, after))
    drift = constant_used(run, decrease, proof["multipliers"].get("decrease", []))

    # This run is longer than positivity needs, which does no harm.
    measured = {"distance": run.states[0], "output": [run.points["call", 0, 0][0]]}
    excess = combined((1, now), *((-1, inner(v, v)) for v in measured[problem["measure"]]))
    unpaid = constant_used(run, excess, proof["multipliers"].get("positivity", []))
    require(unpaid == 0, "positivity has no drift to pay for a constant")
    return Fraction(certificate["rho2"]), drift / (1 - rho2)
