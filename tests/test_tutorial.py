"""The tutorial notebook runs in a kernel of its own, and what its text says is true."""

import nbclient
import nbformat
from support import ROOT

TUTORIAL = ROOT / "docs" / "tutorial.ipynb"

# A phrase of the text, and what must then hold after the last cell.
STATEMENTS = {
    r"\frac{2}{L^2} \langle u - me": "solution[multiplier] == 2 / L**2",
    r"\frac{1}{L^2} \|u - me\|^2": "sp.expand(S.subs(solution) - (u - m * e) ** 2 / L**2) == 0",
    r"So $\rho = 1 - m/L$": "sp.expand(solution[rho2] - (1 - m / L) ** 2) == 0",
    "0.9900 to four digits": "round(descent.rho_lower, 4) == round(descent.rho, 4) == 0.99",
    "Look for our square": "ours.valid and '0.0001 |x[k] - u[k]|^2' in str(iqc.explain(ours))",
    "proved rate is 0.9299": "round(result.rho, 4) == 0.9299",
    "in 95 steps": "np.ceil(np.log(1e-6) / np.log(result.rho2)) == 95",
    "descent takes 688": "np.ceil(np.log(1e-6) / np.log(descent.rho2)) == 688",
    "On quadratics the rate is 0.9182": (
        "round(iqc.certify(mine, iqc.Quadratic(m=1, L=100)).rho, 4) == 0.9182"
    ),
    "with the rate 0.9296": "round(result.rho_lower, 4) == 0.9296",
    "measure the rate": "abs(measured - witness.rho) < 1e-6 and 0.9183 < measured < result.rho",
    "has slope 1 on these axes": "abs(slope('gradient descent') - 1) < 0.02",
    "has slope 1/2": "abs(slope('mine') - 1 / 2) < 0.02",
    "cycles for ever": "iqc.worst_case(iqc.certify(iqc.heavy_ball, f)).period is not None",
    "can still be 3.04": "round(after_20.bound_lower, 2) == round(after_20.bound, 2) == 3.04",
    "its worst case is 0.99": "round(worst['gradient descent', 20], 2) == 0.99",
    "By step 40 it is ahead": "worst['mine', 40] < worst['gradient descent', 40]",
    r"\rho = 1 - \frac23 \sqrt{m/L}": (
        "theorem.converges and sp.sympify(theorem.rho2) == (1 - 2 * sp.sqrt(m / L) / 3) ** 2"
    ),
    "refuted by a witness": "too_good.status == 'refuted' and too_good.witness is not None",
    "$S = 0$. Why": (
        "sp.simplify(S.subs({alpha: 2 / (m + L), rho2: ((L - m) / (L + m)) ** 2,"
        " multiplier: 4 / (m + L) ** 2})) == 0"
    ),
}

READINGS = """
worst = {(row["algorithm"], row["steps"]): row["bound"] for row in bounds}

def slope(name):
    *_, before, last = [row for row in rates if row["algorithm"] == name]
    return np.log(np.log(before["rho"]) / np.log(last["rho"])) / np.log(last["L"] / before["L"])
"""


def read():
    return nbformat.read(TUTORIAL, as_version=4)


def test_the_notebook_runs_and_its_statements_hold(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    notebook = read()
    text = " ".join(" ".join(cell.source for cell in notebook.cells).split())
    assert [phrase for phrase in STATEMENTS if phrase not in text] == []

    checks = [f"assert {claim}, {phrase!r}" for phrase, claim in STATEMENTS.items()]
    notebook.cells.append(nbformat.v4.new_code_cell("\n".join([READINGS, *checks])))
    nbclient.execute(notebook, cwd=tmp_path)

    outputs = [(cell.id, output) for cell in notebook.cells for output in cell.get("outputs", [])]
    plots = [name for name, output in outputs if "image/png" in output.get("data", {})]
    assert plots == ["witness", "sweep", "bounds"]


def test_the_notebook_is_stored_without_a_run():
    notebook = read()
    nbformat.validate(notebook)
    assert notebook.metadata.keys() == {"kernelspec", "language_info"}
    assert notebook.metadata.language_info == {"name": "python"}
    for cell in notebook.cells:
        assert not (cell.metadata or cell.get("outputs") or cell.get("execution_count")), cell.id
