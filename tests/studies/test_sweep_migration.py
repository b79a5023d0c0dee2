"""Sweep files that version 0.1.0 wrote, which are kept in `released_sweeps`."""

import csv
import shutil
from pathlib import Path

import pytest

import iqc_certify as iqc
from iqc_certify.studies.sweep import rates

RELEASED = Path(__file__).parent / "released_sweeps"
INPUTS = {"m": 1, "L": [0.5, 10], "alpha": [0.1, 0.3], "beta": [0.1, 0.7], "jobs": 1}


@pytest.fixture(params=["heavy-ball.csv", "heavy-ball.json"])
def path(request, tmp_path):
    return Path(shutil.copy(RELEASED / request.param, tmp_path))


def stored_rates():
    rows = csv.DictReader((RELEASED / "heavy-ball.csv").read_text().splitlines())
    return [float(row["rho"]) if row["rho"] else None for row in rows]


def edited(step):
    update = f"x[k+1] = x + beta*(x - x[k-1]) - {step}*grad(x)"
    return {"heavy-ball": iqc.algorithm(update)}


def test_a_finished_file_opens_whole_and_is_checked_once(path, monkeypatch):
    result = iqc.sweep("heavy-ball", out=path, **INPUTS)
    assert (result.resumed, result["rho"]) == (8, stored_rates())
    monkeypatch.setattr(rates, "solve", None)
    assert iqc.sweep("heavy-ball", out=path, **INPUTS).rows == result.rows


@pytest.mark.parametrize("extra", [-1, 0, 5, 60])
def test_a_file_that_was_cut_short_is_continued(path, extra):
    text = path.read_text()
    path.write_text(text[: len("".join(text.splitlines(keepends=True)[:7])) + extra])
    result = iqc.sweep("heavy-ball", out=path, **INPUTS)
    assert result.resumed == 6 and result["rho"] == pytest.approx(stored_rates())
    assert iqc.sweep("heavy-ball", out=path, **INPUTS).resumed == 8


@pytest.mark.parametrize(
    ("target", "change"),
    [
        (edited("min(alpha, 1/L)"), {}),
        (edited("1.1*alpha"), {}),
        ("heavy-ball", {"beta": [0.1, 0.7000001]}),
        ("heavy-ball", {"L": [10]}),
        ("heavy-ball", {"lmi": "sector"}),
        ({"mine": "heavy-ball"}, {}),
    ],
)
def test_another_sweep_is_refused(path, target, change):
    before = path.read_bytes()
    with pytest.raises(iqc.InputError, match=r"left as it is.* different sweep"):
        iqc.sweep(target, out=path, **INPUTS | change)
    with pytest.raises(iqc.InputError, match=r"left as it is.* different sweep"):
        iqc.sweep(target, **INPUTS | change).save(path)
    assert path.read_bytes() == before


def test_a_bound_that_no_longer_holds_is_not_taken_over(path):
    """Here rho is a root of z^2 - (1.1 - step) z + 0.1, and a smaller step raises it."""
    result = iqc.sweep(edited("(0.99999*alpha if alpha < 0.2 else alpha)"), out=path, **INPUTS)
    trace = 1.1 - 0.099999
    assert result[4]["rho"] >= (trace + (trace**2 - 0.4) ** 0.5) / 2 > stored_rates()[4]


def test_an_edited_row_is_refused(path):
    path.write_text(path.read_text().replace(repr(stored_rates()[5]), "0.93"))
    with pytest.raises(iqc.InputError, match="row 6 has been edited"):
        iqc.sweep("heavy-ball", out=path, **INPUTS)


def test_a_status_is_brought_up_to_date(tmp_path):
    path = shutil.copy(RELEASED / "convex.csv", tmp_path)
    result = iqc.sweep("gradient", assume="smooth-convex", L=[1, 2], out=path, jobs=1)
    assert (result.resumed, result.counts) == (2, {"converges-sublinearly": 2})


def test_floors_and_schedules(tmp_path):
    path = shutil.copy(RELEASED / "noise.csv", tmp_path)
    noisy = iqc.sweep("gradient", m=1, L=10, alpha=[0.05, 0.1], sigma2=1, out=path, jobs=2)
    assert noisy.resumed == 2 and noisy["floor"] == pytest.approx([1 / 39, 1 / 19], rel=1e-4)
    path = shutil.copy(RELEASED / "schedule.json", tmp_path)
    method = iqc.periodic(iqc.gradient, alpha=["1/L", "1.5/L"])
    assert iqc.sweep({"schedule": method}, m=1, L=[5, 10], out=path, jobs=1).resumed == 2
