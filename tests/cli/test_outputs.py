"""What an output may replace, and that a bad path is refused before any search."""

import os
import shutil

import pytest
from support import smooth

import iqc_certify as iqc
from iqc_certify.sdp.driver import Driver

GRADIENT = "gradient --m 1 --L 10"
NOISY = f"noise {GRADIENT} --alpha 0.05 --sigma2 1"
WRITERS = [
    (f"rate {GRADIENT} --save", "out.json"),
    (f"tune {GRADIENT} --max-evaluations 10 --json --save", "out.json"),
    (f"check {GRADIENT} --save", "out.json"),
    (f"explain {GRADIENT} --save", "out.json"),
    (f"explain {GRADIENT} --out", "out.txt"),
    (f"explain {GRADIENT} --alpha 1 --out", "out.md"),
    ("lmi gradient --out", "out.tex"),
    ("lmi gradient --lmi dissipativity --show X1 --out", "out.md"),
    ("prove gradient --out", "out.md"),
    (f"witness {GRADIENT} --save", "out.json"),
    (f"witness {GRADIENT} --out", "out.csv"),
    (f"witness {GRADIENT} --plot", "out.png"),
    (f"{NOISY} --save", "out.json"),
    (f"{NOISY} --steps 10 --runs 2 --plot", "out.svg"),
    (f"{NOISY} --steps 10 --runs 2 --plot-steps", "out.pdf"),
    (f"{NOISY} --plot-tradeoff", "out.pdf"),
    ("sweep gradient --m 1 --L 5,10 --jobs 1 --plot", "out.svg"),
    ("sweep gradient --m 1 --L 5,10 --jobs 1 --out", "out.csv"),
]
PROBLEM = '# My method\n\n[algorithm]\nA = "A.csv"\nB = -0.1\nC = 1\n[parameters]\nm = 1\nL = 10\n'


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("command", "name"), WRITERS)
def test_an_output_replaces_an_empty_file_and_its_own_kind(cli, tmp_path, command, name):
    path = tmp_path / name
    path.touch()
    path.chmod(0o640)
    for _ in range(2):
        assert cli(*command.split(), name).status == 0, cli.err
        assert path.stat().st_size and path.stat().st_mode & 0o777 == 0o640
    assert os.listdir() == [name]


@pytest.mark.parametrize(("command", "name"), WRITERS)
def test_a_bad_output_is_refused_before_the_search(cli, tmp_path, monkeypatch, command, name):
    def refused(output, cause):
        cli(*command.split(), output)
        return (cli.status, cli.out) == (2, "") and cause in cli.err

    monkeypatch.setattr(Driver, "maximize", lambda *_: pytest.fail("it searched"))
    path = tmp_path / name
    for text in (PROBLEM, "1,0\n0,1\n", '{"format": "mine"}', "My notes\n"):
        path.write_text(text)
        assert refused(name, "left as it is") and path.read_text() == text
    path.write_text("")
    path.chmod(0o444)
    assert refused(name, "it is read-only") and path.read_text() == ""
    assert refused(f"missing/{name}", "folder does not exist")
    os.mkdir("locked", 0o555)
    assert refused(f"locked/{name}", "folder is read-only")
    os.mkdir(f"folder-{name}")
    assert refused(f"folder-{name}", "not a regular file")
    assert refused("", "")


@pytest.mark.parametrize(
    "command",
    [
        "rate p.toml --save",
        "lmi p.toml --out",
        "witness p.toml --out",
        "sweep p.toml --overwrite --out",
    ],
)
@pytest.mark.parametrize("name", ["A.csv", "link.csv"])
def test_a_matrix_that_a_problem_file_names_is_kept(cli, tmp_path, command, name):
    (tmp_path / "p.toml").write_text(PROBLEM)
    (tmp_path / "A.csv").write_text("1\n")
    os.symlink("A.csv", "link.csv")
    assert cli(*command.split(), name).status == 2
    assert name in cli.err and (tmp_path / "A.csv").read_text() == "1\n"


def test_python_calls_have_the_same_protection(tmp_path):
    (tmp_path / "A.csv").write_text("1\n")
    method = iqc.Algorithm("A.csv", -0.1, 1)
    result = iqc.certify(method, smooth(10))
    with pytest.raises(iqc.InputError, match="not a certificate"):
        result.save("A.csv")
    with pytest.raises(iqc.InputError, match="overwrite an input"):
        iqc.sweep(method, m=1, L=10).save("A.csv", overwrite=True)
    assert (tmp_path / "A.csv").read_text() == "1\n"
    case = iqc.worst_case(result)
    case.plot("run.svg")
    shutil.copy("run.svg", "run.png")
    with pytest.raises(iqc.InputError, match="not a PNG image"):
        case.plot("run.png")
