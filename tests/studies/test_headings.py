"""No reader of CSV takes a row of data for a heading."""

import pytest

import iqc_certify as iqc

ROWS = "0.5,2,1\n1.5,3,0\n2.5,-2,1\n-3,0.5,0\n4,2.5,1\n-2,-3,0\n"
WORDS = ROWS.replace(",1\n", ",yes\n").replace(",0\n", ",no\n")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "numbers.csv"


@pytest.mark.parametrize(
    "first",
    ["50%,25%", "$1,$2", "(1),(2)", "nan,nan", "1-a,-a", "sqrt(2),pi/4", "#DIV/0!,#N/A", "1+2i,2i"],
)
def test_an_unreadable_first_row_of_a_matrix(cli, path, first):
    path.write_text(f"{first}\n0.25,0.9\n")
    assert cli("noise", "--covariance", path, "--noise-variance", 1).status == 2
    assert "line 1" in cli.err and first.split(",")[0] in cli.err


@pytest.mark.parametrize("heading", ["x1,x2", "Matrix A (2x2)", "col 1,col 2", "%comment", "A"])
def test_a_heading_above_a_matrix(path, heading):
    path.write_text(f"{heading}\n0.5,1\n0,0.25\n")
    assert iqc.certify(iqc.linear(path)).rho == pytest.approx(0.5, abs=1e-6)


@pytest.mark.parametrize(
    ("text", "target", "cause"),
    [
        (ROWS, "1", "line 1 looks like a row of data, not a header"),
        (ROWS, "0", "line 2 looks like a row of data, not a header"),
        ("NA,1e-3,1\n" + ROWS, "1", "line 1 looks like a row of data, not a header"),
        (WORDS, "yes", "line 1 looks like a row of data, not a header"),
        ("7,8,1\na,b,y\n" + ROWS, "y", "line 1 looks like a row of data, and stands above"),
    ],
)
def test_a_table_without_a_header_on_top(path, text, target, cause):
    path.write_text(text)
    with pytest.raises(iqc.InputError, match=cause):
        iqc.logistic(path, target, reg=1)


@pytest.mark.parametrize("top", ["400,410,y", "2024\na,b,y", "Run 7,2024\na,b,y"])
def test_numbers_in_a_title_or_among_the_names(cli, path, top):
    path.write_text(f"{top}\n{ROWS}")
    assert cli("noise", "--data", path, "--target", "y", "--alpha", 0.01).status == 0
    assert "6 rows" in cli.out
