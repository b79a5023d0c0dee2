"""Every feature through Python and through the command line, on a small and a large input.

Each measurement is a fresh process. The time in Python leaves out the imports, by timing a second
call; the time of the command includes everything. None of these inputs was used to tune the search.
"""

import os
import subprocess
import sys
import tempfile

from common import print_table, process

import numpy as np

import iqc_certify as iqc

TIMER = """
import time
import iqc_certify as iqc
S, C, F = iqc.SmoothStronglyConvex, iqc.SmoothConvex, iqc.FiniteSum
for _ in range(2):
    start = time.perf_counter()
    {call}
    seconds = time.perf_counter() - start
    if seconds > 5:
        break
print(seconds)
"""

# (feature, input, Python, command)
CASES = [
    (
        "rate",
        "momentum, L/m = 37",
        "iqc.certify(iqc.momentum(beta=0.6, gamma=0.3), S(2, 74))",
        "rate momentum --m 2 --L 74 --beta 0.6 --gamma 0.3",
    ),
    (
        "rate",
        "Nesterov, L/m = 3e11, history 4",
        "iqc.certify(iqc.nesterov, S(1, 3e11), history=4)",
        "rate nesterov --m 1 --L 3e11 --history 4",
    ),
    ("linear", "5 states", "iqc.certify(iqc.linear('A5.npy'))", "rate A5.toml"),
    ("linear", "100 states", "iqc.certify(iqc.linear('A100.npy'))", "rate A100.toml"),
    ("verify", "Nesterov", "iqc.verify('small.json')", "verify small.json"),
    ("verify", "100 states", "iqc.verify('large.json')", "verify large.json"),
    (
        "random",
        "Finito, n = 7e8",
        "iqc.certify(iqc.finito, F(1, 33, 7e8))",
        "rate finito --m 1 --L 33 --n 7e8",
    ),
    (
        "random",
        "SAGA, full LMI, n = 15",
        "iqc.certify(iqc.saga, F(1, 33, 15), lmi='full')",
        "rate saga --m 1 --L 33 --n 15 --lmi full",
    ),
    (
        "SGD",
        "batch 8",
        "iqc.certify(iqc.sgd(batch=8), F(1, 33))",
        "rate sgd --m 1 --L 33 --set batch=8",
    ),
    (
        "SGD",
        "SVRG, L/m = 1e6",
        "iqc.certify(iqc.svrg(epoch=1e8), F(1, 1e6))",
        "rate svrg --m 1 --L 1e6 --set epoch=1e8",
    ),
    (
        "splitting",
        "Douglas-Rachford",
        "iqc.certify(iqc.douglas_rachford, S(1, 33))",
        "rate douglas-rachford --m 1 --L 33",
    ),
    (
        "splitting",
        "projected extragradient, L/m = 3e4",
        "iqc.certify(iqc.proximal_extragradient, iqc.StronglyMonotone(1) & iqc.Lipschitz(3e4))",
        "rate proximal-extragradient --m 1 --L 3e4",
    ),
    (
        "sweep",
        "30 points",
        "iqc.sweep('triple-momentum', m=1, L='3:3e3:30:log')",
        "sweep triple-momentum --m 1 --L 3:3e3:30:log",
    ),
    (
        "sweep",
        "4900 points",
        "iqc.sweep('nesterov', m=1, L=33, alpha='0.1/L:2/L:70', beta='0:0.95:70')",
        "sweep nesterov --m 1 --L 33 --alpha 0.1/L:2/L:70 --beta 0:0.95:70",
    ),
    (
        "tight",
        "heavy ball, L/m = 6",
        "iqc.certify(iqc.heavy_ball, S(1, 6), tight=True)",
        "rate heavy-ball --m 1 --L 6 --tight",
    ),
    (
        "tight",
        "Nesterov, L/m = 3e9",
        "iqc.certify(iqc.nesterov, S(1, 3e9), tight=True)",
        "rate nesterov --m 1 --L 3e9 --tight",
    ),
    (
        "witness",
        "a cycle",
        "iqc.worst_case(iqc.certify(iqc.heavy_ball, S(1, 33))).run()",
        "witness heavy-ball --m 1 --L 33",
    ),
    (
        "witness",
        "spirals, L/m = 3e3",
        "iqc.worst_case(iqc.certify(iqc.nesterov, S(1, 3e3), tight=True)).run()",
        "witness nesterov --m 1 --L 3e3",
    ),
    ("tune", "gradient", "iqc.tune(iqc.gradient, S(1, 33))", "tune gradient --m 1 --L 33"),
    (
        "tune",
        "momentum, L/m = 3e4",
        "iqc.tune(iqc.momentum, S(1, 3e4))",
        "tune momentum --m 1 --L 3e4",
    ),
    (
        "noise",
        "heavy ball",
        "str(iqc.noise(iqc.heavy_ball, S(1, 6), sigma2=1, beta2=0.5))",
        "noise heavy-ball --m 1 --L 6 --sigma2 1 --beta2 0.5",
    ),
    (
        "noise",
        "LMS, 3e4 x 50 table",
        "str(iqc.noise(iqc.gradient(alpha=1e-3), iqc.lms('table.csv', target='y')))",
        "noise --data table.csv --target y --alpha 1e-3",
    ),
    ("explain", "Nesterov", "str(iqc.explain('small.json'))", "explain small.json"),
    (
        "explain",
        "short proof, history 3",
        "str(iqc.explain('history.json', short=True))",
        "explain history.json --short",
    ),
    (
        "check",
        "gradient",
        "str(iqc.check(iqc.gradient, S(1, 33), rho2=0.95, multipliers=[0.0018]))",
        "check gradient --m 1 --L 33 --rho2 0.95 --multipliers 0.0018",
    ),
    (
        "lmi",
        "momentum, history 2",
        "str(iqc.symbolic_lmi(iqc.momentum, history=2))",
        "lmi momentum --history 2",
    ),
    ("prove", "sgd", "str(iqc.prove('sgd'))", "prove sgd"),
    ("prove", "saga", "str(iqc.prove('saga'))", "prove saga"),
    (
        "bound",
        "FISTA, N = 30",
        "iqc.bound(iqc.fista, C(3), steps=30)",
        "bound fista --L 3 --steps 30",
    ),
    (
        "bound",
        "FISTA, N = 300",
        "iqc.bound(iqc.fista, C(3), steps=300)",
        "bound fista --L 3 --steps 300",
    ),
    (
        "bound",
        "SAGA, N = 300",
        "iqc.bound(iqc.saga, F(1, 33, 50), steps=300)",
        "bound saga --m 1 --L 33 --n 50 --steps 300",
    ),
    (
        "bound",
        "NIDS, N = 100",
        "iqc.bound(iqc.nids(w_norm=0.3), F(1, 6), steps=100)",
        "bound nids --m 1 --L 6 --set w_norm=0.3 --steps 100",
    ),
    (
        "sublinear",
        "gradient",
        "iqc.certify(iqc.gradient(alpha=0.4), C(3))",
        "rate gradient --assume smooth-convex --L 3 --alpha 0.4",
    ),
    ("sublinear", "FISTA", "iqc.certify(iqc.fista, C(3))", "rate fista --L 3"),
    (
        "sublinear",
        "Condat-Vu with a map",
        "iqc.certify(iqc.condat_vu(s_max=3), C(3))",
        "rate condat-vu --assume smooth-convex --L 3 --set s_max=3",
    ),
    (
        "network",
        "EXTRA",
        "iqc.certify(iqc.extra(w_min=0, w_max=0.7), F(1, 33))",
        "rate extra --m 1 --L 33 --set w_min=0 --set w_max=0.7",
    ),
    (
        "network",
        "EXTRA, L/m = 3e5, w_max = 0.997",
        "iqc.certify(iqc.extra(w_min=0, w_max=0.997), F(1, 3e5))",
        "rate extra --m 1 --L 3e5 --set w_min=0 --set w_max=0.997",
    ),
    (
        "delay",
        "30 steps",
        "iqc.certify(iqc.delayed_gradient(delay=30), S(1, 33))",
        "rate delayed-gradient --m 1 --L 33 --set delay=30",
    ),
    (
        "delay",
        "any up to 4",
        "iqc.certify(iqc.delayed_gradient(max_delay=4), S(1, 33))",
        "rate delayed-gradient --m 1 --L 33 --set max_delay=4",
    ),
    (
        "flow",
        "heavy ball, L/m = 3e6",
        "iqc.certify(iqc.heavy_ball_flow, S(1, 3e6))",
        "rate heavy-ball-flow --m 1 --L 3e6",
    ),
    (
        "theorem",
        "gradient",
        "iqc.prove(iqc.gradient(alpha='1/(3*L)'), rho='1 - m/(3*L)', find=True)",
        "prove gradient --rho 1-m/(3*L) --alpha 1/(3*L) --find",
    ),
    (
        "theorem",
        "Nesterov",
        "iqc.prove('nesterov', rho='1 - 0.6*sqrt(m/L)', find=True)",
        "prove nesterov --rho 1-0.6*sqrt(m/L) --find",
    ),
    (
        "tune",
        "a step for each of 7",
        "iqc.tune(iqc.gradient, C(3), steps=7)",
        "tune gradient --L 3 --steps 7",
    ),
    (
        "tune",
        "momentum, for the average",
        "iqc.tune(iqc.momentum, S(1, 33), noise=iqc.GradientNoise(1),"
        " prefer='average', at_rho2=0.9)",
        "tune momentum --m 1 --L 33 --sigma2 1 --prefer average --at-rho2 0.9",
    ),
]


def write_inputs():
    generator = np.random.default_rng(33)
    for size in (5, 100):
        np.save(f"A{size}.npy", generator.normal(size=(size, size)) / (1.3 * size**0.5))
        with open(f"A{size}.toml", "w") as file:
            file.write(f'[algorithm]\nA = "A{size}.npy"\n')
    iqc.certify(iqc.linear("A100.npy")).save("large.json")
    iqc.certify(iqc.nesterov, iqc.SmoothStronglyConvex(1, 33)).save("small.json")
    iqc.certify(iqc.heavy_ball, iqc.SmoothStronglyConvex(1, 6), history=3).save("history.json")
    header = ",".join([*(f"x{i}" for i in range(50)), "y"])
    np.savetxt(
        "table.csv", generator.normal(size=(30_000, 51)), "%.8g", ",", header=header, comments=""
    )


def main():
    rows, home = [], os.getcwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_inputs()
        for feature, size, call, command in CASES:
            if sys.argv[1:] and feature not in sys.argv[1:]:
                continue
            seconds = float(
                subprocess.check_output([sys.executable, "-c", TIMER.format(call=call)])
            )
            status, whole, megabytes = process("-m", "iqc_certify", *command.split())
            assert status in (0, 1), command
            rows.append([feature, size, f"{seconds:.3f}", f"{whole:.2f}", f"{megabytes:.0f}"])
        os.chdir(home)
    print_table(["feature", "input", "Python, s", "command, s", "peak MB"], rows)


if __name__ == "__main__":
    main()
