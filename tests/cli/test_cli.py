"""The commands rate, verify and list."""

import re

import pytest
from support import HOMEWORK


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
        (["--at-rho2", "(1-m/L)^2"], 1),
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
