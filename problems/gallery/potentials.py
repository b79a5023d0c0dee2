"""Proofs by a potential V, checked for one step from any point, or for one instant of a flow.

That V does not grow is a bound of exactly zero, which a rounded coefficient would spoil. So the
numbers here are fractions.
"""

from fractions import Fraction

import iqc_certify as iqc
from problems.gallery.theory import Answer, exactly


def gradient_potential(k: int = 10, L: Fraction = Fraction(1)) -> Answer:
    """A step of 1/L does not raise V_k = k (f - f*) + L |x - x*|^2 / 2, so f - f* <= L/(2k)."""
    run = iqc.WrittenRun("a potential of gradient descent")
    f = run.function(iqc.SmoothConvex(L))
    x_star, x = f.solution(), run.point("x")

    def V(k: int, x: iqc.RunVector) -> iqc.RunScalar:
        return k * (f(x) - f(x_star)) + L * (x - x_star) ** 2 / 2

    return iqc.bound(run, V(k + 1, x - f.grad(x) / L) - V(k, x)), exactly(0)


def gradient_potential_sharper(k: int = 10, L: Fraction = Fraction(1)) -> Answer:
    """Nor does it raise (2k + 1) L (f - f*) + k (k + 2) |grad f|^2 + L^2 |x - x*|^2, which also
    shows that the squared gradient falls like 1/k^2."""
    run = iqc.WrittenRun("a sharper potential of gradient descent")
    f = run.function(iqc.SmoothConvex(L))
    x_star, x = f.solution(), run.point("x")

    def V(k: int, x: iqc.RunVector) -> iqc.RunScalar:
        gap = f(x) - f(x_star)
        return (2 * k + 1) * L * gap + k * (k + 2) * f.grad(x) ** 2 + L**2 * (x - x_star) ** 2

    return iqc.bound(run, V(k + 1, x - f.grad(x) / L) - V(k, x)), exactly(0)


def fast_gradient_potential(t: Fraction = Fraction(10), L: Fraction = Fraction(1)) -> Answer:
    """In A (f(x) - f*) + L |z - x*|^2 / 2, a step of Nesterov's method lets the weight A grow from
    t^2 - t to t^2."""
    run = iqc.WrittenRun("the potential of Nesterov's method")
    f = run.function(iqc.SmoothConvex(L))
    x_star, x, z = f.solution(), run.point("x"), run.point("z")

    def V(A: Fraction, x: iqc.RunVector, z: iqc.RunVector) -> iqc.RunScalar:
        return A * (f(x) - f(x_star)) + L * (z - x_star) ** 2 / 2

    before = V(t**2 - t, x, z)
    y = x + (z - x) / t
    move = f.grad(y) / L
    return iqc.bound(run, V(t**2, y - move, z - t * move) - before), exactly(0)


def robust_momentum_potential(
    m: Fraction = Fraction(1, 10), L: Fraction = Fraction(1), rho: Fraction = Fraction(3, 4)
) -> Answer:
    """The method is tuned for any rate rho from 1 - sqrt(m/L) to 1 - m/L. Its V shrinks by rho^2:
    the distance of an extrapolated point, plus the slack of the last call's inequality with x*."""
    run = iqc.WrittenRun("the potential of robust momentum")
    f = run.function(iqc.SmoothStronglyConvex(m, L))
    x_star, before, x = f.solution(), run.point("x_prev"), run.point("x")
    alpha, beta = (1 - rho) ** 2 * (1 + rho) / m, rho**3 * L / (L - m)
    weight = m * (L * (1 - rho**2) - m) / (2 * rho * (1 - rho))
    V = []
    for _ in range(2):
        y = x + beta / (alpha * L) * (x - before)
        x, before = x + beta * (x - before) - alpha * f.grad(y), x
        ahead, error = (x - rho**2 * before) / (1 - rho**2), y - x_star
        slack = (L - m) * (f(y) - f(x_star) - m / 2 * error**2) - (f.grad(y) - m * error) ** 2 / 2
        V.append(weight * (ahead - x_star) ** 2 + slack)
    run.assume(V[0] <= 1)
    return iqc.bound(run, V[1]), exactly(rho**2)


def gradient_flow(t: Fraction = Fraction(5, 2)) -> Answer:
    """Along x' = -grad f(x) on a convex f, t (f - f*) + |x - x*|^2 / 2 does not grow."""
    run = iqc.WrittenRun("the gradient flow")
    f = run.function(iqc.Convex())
    x_star, x = f.solution(), run.point("x")
    u = f.grad(x)
    return iqc.bound(run, f(x) - f(x_star) - (t * u + x - x_star) @ u), exactly(0)


def gradient_flow_strongly_convex(m: Fraction = Fraction(1, 10)) -> Answer:
    """Where f - f* is 1, its derivative -|grad f|^2 is at most -2m. So it decays like exp(-2mt)."""
    run = iqc.WrittenRun("the gradient flow")
    f = run.function(iqc.StronglyConvex(m))
    x_star, x = f.solution(), run.point("x")
    u = f.grad(x)
    run.assume(f(x) - f(x_star) == 1)
    return iqc.bound(run, -(u**2)), exactly(-2 * m)


def accelerated_flow(t: Fraction = Fraction(3)) -> Answer:
    """Nesterov's method tends to x'' + (3/t) x' + grad f(x) = 0. With z = x + t x'/2, the energy
    t^2 (f - f*) + 2 |z - x*|^2 does not grow."""
    run = iqc.WrittenRun("the accelerated flow")
    f = run.function(iqc.Convex())
    x_star, x, v = f.solution(), run.point("x"), run.vector("v")
    u = f.grad(x)
    acceleration = -3 / t * v - u
    z, z_rate = x + t * v / 2, (3 * v + t * acceleration) / 2
    rate = 2 * t * (f(x) - f(x_star)) + t**2 * (u @ v) + 4 * (z - x_star) @ z_rate
    return iqc.bound(run, rate), exactly(0)


def damped_oscillator(omega: Fraction = Fraction(1, 3)) -> Answer:
    """For x'' + 2 omega x' + grad f(x) = 0 on an omega^2-strongly convex f, the energy
    f - f* + |x' + omega (x - x*)|^2 / 2 decays like exp(-omega t). The run looks where it is 1."""
    run = iqc.WrittenRun("the damped oscillator")
    f = run.function(iqc.StronglyConvex(omega**2))
    x_star, x, v = f.solution(), run.point("x"), run.vector("v")
    u = f.grad(x)
    acceleration = -2 * omega * v - u
    w, w_rate = v + omega * (x - x_star), acceleration + omega * v
    run.assume(f(x) - f(x_star) + w**2 / 2 == 1)
    return iqc.bound(run, u @ v + w @ w_rate), exactly(-omega)
