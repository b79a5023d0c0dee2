"""A small certificate whose check would take minutes, or all memory, is refused at once."""

import json
import random
import resource
import subprocess
import sys

import pytest
from stored_bounds import stored

SECONDS, BYTES = 10, 3 * 2**30  # of CPU and of memory, at which `verify` is stopped
LONG = 3**7000  # 11,000 bits


def link(p, q, value="1"):
    places = [["visit", p, 0], ["visit", q, 0]]
    return {"rule": "interpolation", "subject": "f", "places": places, "value": value}


def one_stage(count, multipliers, matrices=()):
    data = stored("method", without="witness")
    data["problem"]["count"] = count
    data["proof"] = {"cuts": [], "potentials": [], "multipliers": multipliers}
    data["proof"]["matrices"] = list(matrices)
    return data


def with_long_momentum(data):
    """Each step makes the exact numbers longer."""
    problem, A = data["problem"], [["1", "1"], ["0", f"{LONG - 2}/{LONG}"]]
    problem["steps"][0] |= {"states": ["x", "v"], "A": A, "B": [["-1"], ["-1"]], "C": [["1", "0"]]}
    problem |= {"rest": [["1"], ["0"]], "initial": ["1", "0"]}
    problem["start"]["readings"][0]["weights"] = ["1", "0"]
    problem["measure"]["values"][0]["point"] = ["1", "0"]
    return data


def huge_class_matrix():
    data = one_stage(2000, [], [{"rule": "matrix", "subject": "f", "places": [], "value": [["1"]]}])
    data["problem"]["assumptions"]["f"] = {"kind": "quadratic", "m": "0", "L": "1"}
    return data


def long_exact_replay():
    data = with_long_momentum(stored("method", without="proof"))
    data["problem"] |= {"count": 2000, "assumptions": {"f": {"kind": "convex"}}}
    data["witness"]["oracles"]["f"]["softness"] = "0"
    return data


def long_coordinates():
    return with_long_momentum(one_stage(145, [link(0, 146)]))


def long_multipliers():
    draw = random.Random(0)
    values = (f"{draw.getrandbits(900)}/{draw.getrandbits(900)}" for _ in range(141))
    return one_stage(140, [link(i, i + 1, value) for i, value in enumerate(values)])


def many_readings():
    data = one_stage(2000, [])
    readings = [{"kind": "error", "weights": ["1"]}] * 100
    measure = {"readings": readings, "Q": [["1"] * 100] * 100, "values": []}
    data["problem"] |= {"iterate": "best", "measure": measure}
    return data


def with_idle_oracles(data, count):
    problem = data["problem"]
    problem["assumptions"] |= {f"g{i}": problem["assumptions"]["f"] for i in range(count)}
    problem["rest"] = [["1"] + ["0"] * count]
    problem["steps"][0]["B"] = [["0"]]
    return data


def many_values():
    data = with_idle_oracles(one_stage(2000, []), 20)
    data["problem"]["iterate"] = "best"
    data["problem"]["measure"]["values"] *= 200
    return data


def many_oracles():
    return with_idle_oracles(one_stage(2, []), 5900)


def many_wide_stages():
    """The measure keeps 148 free vectors in use through 1300 stages."""
    data, nothing = stored("matrix", without="witness"), {"gram": [], "values": [], "constant": "0"}
    lines = [[], *[None] * 148, *[[[1, "2"]]] * 1300]
    vectors = [{"label": f"v{i}", "terms": terms} for i, terms in enumerate(lines)]
    measure = nothing | {"gram": [[i, i, "1"] for i in (*range(1, 149), 1448)]}
    data["problem"] |= {"vectors": vectors, "conditions": [], "matrices": [], "measures": [measure]}
    uses = [one for one in data["proof"]["multipliers"] if one["rule"] == "measure"]
    data["proof"] = {"cuts": [*range(149, 1449)], "potentials": [nothing] * 1300}
    data["proof"] |= {"multipliers": uses, "matrices": []}
    return data


def limit():
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (BYTES, BYTES))


@pytest.mark.parametrize(
    "make",
    [
        huge_class_matrix,
        long_exact_replay,
        long_coordinates,
        long_multipliers,
        many_readings,
        many_values,
        many_oracles,
        many_wide_stages,
    ],
)
def test_verify_ends_soon_and_says_why(make, tmp_path):
    path = tmp_path / "certificate.json"
    path.write_text(json.dumps(make()))
    command = [sys.executable, "-m", "iqc_certify", "verify", path]
    ended = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit)
    assert ended.returncode in (1, 2)
    assert ended.stderr
    assert "Traceback" not in ended.stderr
