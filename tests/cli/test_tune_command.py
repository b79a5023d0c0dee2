"""`iqc-certify tune`."""

import pytest
from support import HOMEWORK

import iqc_certify as iqc

GRADIENT = ("tune", "gradient", "--m", 1, "--L", 10)
MATRICES = """
[algorithm]
A = 1
B = "-h/L"
C = 1

[parameters]
m = 2
L = "kappa*m"
"""


def test_json_and_the_saved_certificate_agree(cli, tmp_path):
    data = cli(*GRADIENT, "--json", "--save", tmp_path / "best.json").json
    assert cli.status == 0
    keys = {"status", "rho", "rho2", "gap", "rho_lower", "reference", "lmi", "parameters", "floor"}
    assert keys <= data.keys()
    assert data["tuned"] == {"alpha": data["parameters"]["alpha"]}
    assert data["tuned"]["alpha"] == pytest.approx(2 / 11, rel=1e-5)
    assert iqc.verify(tmp_path / "best.json").to_dict()["rho2"] == data["rho2"]


def test_the_answer_is_described_as_the_best_found(cli):
    assert "best found" in cli(*GRADIENT).out
    assert "a better one may exist" in cli.out


def test_over_holds_the_other_parameters(cli):
    arguments = ("--m", 1, "--L", 10, "--gamma", 0.1, "--beta", 0.2, "--over", "Alpha")
    data = cli("tune", "momentum", *arguments, "--json").json
    assert list(data["tuned"]) == ["alpha"]
    assert (data["parameters"]["beta"], data["parameters"]["gamma"]) == (0.2, 0.1)


@pytest.mark.parametrize(
    "bounds",
    [
        ("--bounds", "alpha=:min(1/L, 1)", "--bounds", "beta=-1:0.25"),
        ("--bounds", " alpha = 0 : 1/L , beta=-inf:1/4"),
    ],
)
def test_bounds_as_people_type_them(cli, bounds):
    data = cli("tune", "nesterov", "--m", 1, "--L", 100, *bounds, "--json").json
    assert data["tuned"] == {"alpha": 0.01, "beta": 0.25}


def test_a_file_may_leave_its_parameters_open(cli, tmp_path):
    (path := tmp_path / "mine.toml").write_text(MATRICES)
    data = cli("tune", path, "--set", "kappa=7", "--json").json
    assert data["tuned"] == pytest.approx({"h": 2 * 7 / 8}, rel=1e-5)
    assert cli("tune", path, "--set", "kappa=7", "--over", "kappa").status == 2
    assert "describes the problem" in cli.err


def test_sgd_at_a_given_rate(cli):
    data = cli("tune", "sgd", "--m", 1, "--L", 10, "--at-rho2", "0.99^2", "--json").json
    assert (cli.status, data["objective"], data["verdict"]) == (0, "floor", "proved")
    default = cli("rate", "sgd", "--m", 1, "--L", 10, "--at-rho2", "0.99^2", "--json").json
    assert data["floor"] < default["floor"] / 4


@pytest.mark.parametrize("arguments", [("--bounds", "alpha=1:2"), ("--at-rho2", 0.5)])
def test_no_proof_exits_with_1(cli, arguments):
    assert cli(*GRADIENT, *arguments).status == 1


def test_a_bad_path_is_refused_first(cli, tmp_path):
    assert cli(*GRADIENT, "--save", tmp_path).status == 2
    assert cli.out == ""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*GRADIENT, "--bounds", "alpha=1"), "NAME=LOW:HIGH"),
        ((*GRADIENT, "--bounds", "alpha=0:1,alpha=0:2"), "given twice"),
        ((*GRADIENT, "--bounds", "alpha=0:1,Alpha=0:2"), "given twice"),
        ((*GRADIENT, "--sigma2", 1, "--prefer", "floor"), "give a rate"),
        (("tune", "gradient", "--L", 10), "needs a value for m"),
        (("tune", HOMEWORK / "1c.toml"), "20 cases"),
    ],
)
def test_bad_input_exits_with_2(cli, arguments, message):
    assert cli(*arguments).status == 2
    assert message in cli.err
    assert not cli.out


def test_steps_give_a_step_size_for_each_and_a_certificate(cli, tmp_path):
    path = tmp_path / "design.json"
    data = cli("tune", "gradient", "--L", 1, "--steps", 2, "--json", "--save", path).json
    assert cli.status == 0
    assert data["bound_lower"] <= data["bound"] == pytest.approx(0.065946, rel=1e-4)
    assert data["initial_bound"] == pytest.approx(1 / 10, rel=1e-5)
    assert iqc.verify(path).to_dict()["bound"] == data["bound"]
    schedule = "{} if k == 0 else {}".format(*data["tuned"]["alpha"])
    again = cli("bound", "gradient", "--L", 1, "--steps", 2, "--alpha", schedule, "--json").json
    assert again["bound"] == pytest.approx(data["bound"], rel=1e-5)


def test_a_table_of_a_bound_asks_for_a_design(cli, tmp_path):
    path = tmp_path / "problem.toml"
    path.write_text(
        '[algorithm]\nA = 1\nB = "-h/L"\nC = 1\n[parameters]\nL = 2\n[bound]\nsteps = 1\n'
    )
    assert "h = 1.5\n" in cli("tune", path).out
    data = cli("tune", path, "--measure", "gradient", "--start", "value", "--json").json
    assert data["bound"] == pytest.approx(1, rel=1e-4)  # L/2, at the same step


def test_a_design_with_no_proof_exits_with_1(cli):
    arguments = ("--L", 1, "--steps", 1, "--start", "value", "--measure", "distance", "--json")
    assert cli("tune", "gradient", *arguments).json["bound"] is None
    assert cli.status == 1
