"""The commands rate, verify and list."""

import json
import re

import pytest
from support import HOMEWORK, ROOT, smooth

import iqc_certify as iqc

KEYS = {"status", "rho", "rho2", "gap", "rho_lower", "reference", "lmi", "parameters"}
GRADIENT = ("gradient", "--m", 1, "--L", 10)
WITH_MODEL = ROOT / "problems" / "noise" / "long-term.toml"


def test_the_first_command(cli):
    cli("rate", "nesterov", "--m", 1, "--L", 100)
    assert cli_shows(cli, "converges", "rho = 0.927933", "rho >= 0.9,", "0.9486833, textbook rate")
    assert cli.status == 0


def cli_shows(cli, *parts):
    return all(part in cli.out for part in parts)


def test_json_has_the_documented_keys(cli):
    data = cli(
        "rate",
        "Heavy_Ball",
        "--m=1",
        "--L=1e1",
        "--alpha",
        "1/(m+L)",
        "--set",
        "beta=1/2",
        "--json",
    ).json
    assert {"status", "rho", "rho2", "gap", "rho_lower", "reference", "lmi", "floor"} <= data.keys()
    assert data["parameters"] == {"m": 1, "L": 10, "alpha": 1 / 11, "beta": 0.5}
    assert data["reference"] is None
    assert data["rho"] ** 2 == pytest.approx(data["rho2"]) == pytest.approx(1 - data["gap"])


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["--alpha", "2.1/L"], 1),
        (["--alpha", "-1/L"], 1),
        (["--at-rho2", "0.82"], 0),
        (["--at-rho2", "(1-m/L)^2"], 0),
        (["--at-rho2", "0.80999999"], 1),
        (["--assume", "sector", "--solver", "scs"], 0),
    ],
)
def test_exit_status(cli, arguments, status):
    assert cli("rate", "gradient", "--m", 1, "--L", 10, *arguments).status == status


def test_save_then_verify(cli, tmp_path):
    path = tmp_path / "proof.json"
    rho = cli("rate", "nesterov", "--m", 1, "--L", 100, "--save", path, "--json").json["rho"]
    assert cli("verify", path, "--json").json["rho"] == rho
    assert cli.status == 0
    path.write_text(re.sub(r'"rho2": "[^"]*"', '"rho2": "81/100"', path.read_text()))
    assert cli("verify", path).status == 1
    assert "decrease condition" in cli.err
    assert cli("verify", path, "--json").json["valid"] is False


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("rate nestrov --m 1 --L 10", "Did you mean 'nesterov'"),
        ("rate gradient --m 10 --L 1", "larger than L"),
        ("rate gradient --m 1", "needs a value for L"),
        ("rate gradient --m 1 --L nan", "not a finite number"),
        ("rate gradient --m 1 --L 10 --alpha 1/0", "divides by zero"),
        ("rate gradient --m 1 --L 10 --alpha 9**9**9", "reasonable size"),
        ("rate gradient --m 1 --L 10 --alpha __import__('os')", "not a finite number"),
        ("rate gradient --m 1 --L 10 --beta 0.5", "unknown parameter 'beta'"),
        ("rate gradient --m 1 --L 10 --set alpah=1", "Did you mean 'alpha'"),
        ("rate gradient --m 1 --L 10 --histroy 2", "--histroy"),
        ("rate gradient --m 1 --L 10 --history two", "two"),
        ("rate gradient --m 1 --L 10 --save no/such/folder.json", "cannot write"),
        ("rate missing.toml", "cannot read missing.toml"),
        ("rate", "give an algorithm"),
        ("verify missing.json", "cannot read missing.json"),
        ("verify .", "cannot read ."),
        ("raet", "Did you mean 'rate'"),
    ],
)
def test_bad_input_is_one_message(cli, line, cause):
    cli(*line.split())
    assert (cli.status, cli.out) == (2, "")
    assert cause in cli.err
    assert cli.err.count("\n") == 1


def test_list(cli):
    cli("list")
    assert cli_shows(cli, "triple-momentum", "alpha = 1/L", "smooth-strongly-convex", "off-by-one")
    assert "saga" in cli("list", "--json").json["algorithms"]


def test_several_files_give_one_table(cli):
    lines = cli("rate", HOMEWORK / "1b.toml", HOMEWORK / "2c.toml").out.splitlines()
    assert [line.split()[0].rpartition("/")[2] for line in lines] == [
        "problem",
        "1b.toml",
        "2c.toml",
        "2c.toml",
    ]


def test_the_command_line_overrides_a_file(cli):
    data = cli("rate", HOMEWORK / "1c.toml", "--m", 1, "--L", 7, "--alpha", "1/L", "--json").json
    assert data["rho"] == pytest.approx(6 / 7)
    assert list(data["multipliers"].values()) == [pytest.approx(1 / 49, rel=1e-2)]


@pytest.mark.parametrize("command", ["rate", "tune"])
def test_saving_never_overwrites_the_problem(cli, tmp_path, command):
    path, text = tmp_path / "mine.toml", 'algorithm = "gradient"\n'
    path.write_text(text)
    assert cli(command, path, "--m", 1, "--L", 10, "--save", path).status == 2
    assert path.read_text() == text


def test_verify_prints_the_usual_keys(cli, tmp_path):
    path, keys = tmp_path / "proof.json", {"status", "rho", "gap", "reference", "parameters"}
    iqc.certify(iqc.gradient, smooth(10)).save(path)
    assert keys <= cli("verify", path, "--json").json.keys()
    path.write_text(json.dumps(json.loads(path.read_text()) | {"rho2": "1/2"}))
    assert [cli("verify", path, "--json").json[key] for key in keys] == [None] * len(keys)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("gradient --lmi increments", "Use the interpolation LMI"),
        ("svrg --history 1", "epochs need an LMI"),
        ("finito", "error: finito needs a value for n"),
        ("sgd --assume sector", "needs a finite sum"),
        ("gradient --set c=1e400 --alpha 1e399/c --json", "c is outside the supported range"),
        ("gradient alpha=1/L", "--set alpha=1/L"),
    ],
)
def test_the_message_names_the_cause(cli, line, cause):
    assert cli("rate", *line.split(), "--m", 1, "--L", 10).status == 2
    assert cause in cli.err


@pytest.mark.parametrize(
    ("typed", "usual"),
    [
        ("gradient --measure Value", "gradient --measure value"),
        ("sgd --prefer Rate", "sgd --prefer rate"),
        (
            "sgd --n 3 --set batch=2 --set replacement=False",
            "sgd --n 3 --set batch=2 --set replacement=0",
        ),
    ],
)
def test_other_spellings(cli, typed, usual):
    expected = cli("rate", *usual.split(), "--m", 1, "--L", 10, "--json").json
    assert cli("rate", *typed.split(), "-m", 1, "-L", 10, "--json").json == expected


@pytest.mark.parametrize("command", ["sweep", "witness", "explain", "check"])
def test_json_has_the_usual_keys(cli, command):
    data = cli(command, *GRADIENT, "--json").json
    assert data.keys() >= KEYS and (cli.status, data["status"]) == (0, "converges")
    assert 0.9 <= data["rho"] < 0.900001 and data["parameters"]["L"] == 10


def test_json_of_certificates_proofs_and_failures(cli, tmp_path):
    cli("rate", *GRADIENT, "--save", tmp_path / "proof.json")
    for command in ("witness", "explain", "check"):
        data = cli(command, tmp_path / "proof.json", "--json").json
        assert data.keys() >= KEYS and 0.9 <= data["rho"] < 0.900001
    assert cli("prove", "nesterov", "--json").json.keys() >= KEYS
    assert cli.json["lmi"] == "dissipativity"
    data = cli("check", *GRADIENT, "--rho2", 0.5, "--json").json
    assert (cli.status, data["status"], data["rho"], data["gap"]) == (1, "undecided", None, None)
    assert cli("check", HOMEWORK / "3c.toml", "--json").json.keys() >= KEYS | {"valid", "cases"}


@pytest.mark.parametrize("command", ["sweep", "tune", "witness", "explain", "check", "lmi"])
def test_a_model_is_not_dropped(cli, command):
    assert cli(command, WITH_MODEL).status == 2 and "[model]" in cli.err


def test_a_rate_that_was_asked_for_is_not_passed_over(cli):
    assert cli("explain", *GRADIENT, "--at-rho2", 0.5).status == 1 and "rho2 = 0.5" in cli.err
    assert cli("explain", *GRADIENT, "--at-rho2", 0.85).status == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("check", *GRADIENT, "--at-rho2", 0.5), "refuted"),
        (("tune", HOMEWORK / "1c.toml", "--m", 1, "--L", 10), "a value for alpha"),
        (("sweep", *GRADIENT, 20), "commas"),
        (("explain", *GRADIENT, "--out", "proof.pdf"), "pdflatex"),
        (("lmi", "proof.json"), "explain shows"),
        (("prove", "proof.json"), "verify checks"),
        (("noise", *GRADIENT, "--sigma2", 1, "--save", "none/a.json"), "folder does not exist"),
        (("noise", *GRADIENT, "--delta", 0.1, "--simulate"), "witness"),
        (("witness", "svrg", *GRADIENT[1:], "--n", 10), "per epoch"),
    ],
)
def test_mistakes_are_named(cli, arguments, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli(*arguments).status == 2 and cause in cli.err
    assert not list(tmp_path.iterdir())
