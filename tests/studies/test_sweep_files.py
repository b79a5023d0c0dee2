"""A sweep's output file: continuing from it, and never harming what is not ours."""

import csv
import io
import json
import os
import pickle
import signal
import subprocess
import sys
import time

import pytest
from support import ROOT

import iqc_certify as iqc
from iqc_certify.studies.sweep import points, rates

INPUTS = {"m": 1, "L": [0.5, 10, 20, 40], "jobs": 1}
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals")


@pytest.fixture(params=["rows.csv", "rows.json"])
def path(request, tmp_path):
    return tmp_path / request.param


def records(path):
    text = path.read_text()
    return (
        json.loads(text)["rows"] if path.suffix == ".json" else [*csv.DictReader(io.StringIO(text))]
    )


def test_a_finished_sweep_is_read_and_not_repeated(path, monkeypatch):
    first = iqc.sweep("gradient", out=path, **INPUTS)
    assert [float(row["rho"]) for row in records(path)[1:]] == first["rho"][1:]
    monkeypatch.setattr(rates, "solve", None)
    stamp = path.stat().st_mtime_ns
    second = iqc.sweep("gradient", out=path, **INPUTS)
    assert (second.rows, second.resumed, path.stat().st_mtime_ns) == (first.rows, 4, stamp)


def test_a_file_cut_anywhere_is_completed(path):
    iqc.sweep("gradient", out=path, **INPUTS)
    whole = path.read_bytes()
    ends = [i for i, byte in enumerate(whole) if byte == ord("\n")]
    near_ends = {end + offset for end in ends[1:] for offset in (-3, -1, 0, 1, 2)}
    for length in {0, *range(ends[0], len(whole), 53), *near_ends}:
        path.write_bytes(whole[:length])
        result = iqc.sweep("gradient", out=path, **INPUTS)
        assert path.read_bytes() == whole
        assert result.resumed >= min(4, whole[:length].count(b"\n") - 1)


def test_rows_reach_the_file_as_they_finish(path, monkeypatch):
    seen, finish = [], rates.solve
    monkeypatch.setattr(points, "SECONDS", -1)
    monkeypatch.setattr(rates, "solve", lambda *a: seen.append(len(records(path))) or finish(*a))
    iqc.sweep("gradient", out=path, **INPUTS)
    assert seen == [1, 2, 3]  # the first point fails before this stage


@pytest.mark.parametrize(
    "change",
    [{"m": 2}, {"L": [0.5, 10, 20, 41]}, {"L": [0.5, 10]}, {"tol": 1e-3}, {"assume": "sector"}],
)
def test_a_different_sweep_is_refused(path, change):
    first = iqc.sweep("gradient", out=path, **INPUTS)
    before = path.read_bytes()
    with pytest.raises(iqc.InputError, match="different sweep"):
        iqc.sweep("gradient", out=path, **INPUTS | change)
    assert path.read_bytes() == before
    assert iqc.sweep("gradient", out=path, overwrite=True, **INPUTS | change).resumed == 0
    with pytest.raises(iqc.InputError, match="different sweep"):
        first.save(path)


def test_changed_equations_are_a_different_sweep(path):
    def method(factor):
        @iqc.algorithm
        def mine(x, *, grad, L):
            return x - factor / L * grad(x)

        return mine

    iqc.sweep(method(1), out=path, **INPUTS)
    assert iqc.sweep(method(1), out=path, **INPUTS).resumed == 4
    with pytest.raises(iqc.InputError, match="different sweep"):
        iqc.sweep(method(0.5), out=path, **INPUTS)


@pytest.mark.parametrize("written_as", ["closure", "text", "matrix file", "schedule"])
def test_a_change_at_a_single_point_is_a_different_sweep(path, tmp_path, written_as):
    def method(spike):
        step = f"({spike} if L == 23 else 1)/L"
        if written_as == "closure":
            return iqc.algorithm(lambda x, *, grad, L: x - (spike if L == 23 else 1) / L * grad(x))
        if written_as == "text":
            return iqc.algorithm(f"x[k+1] = x - {step}*grad(x)")
        if written_as == "schedule":
            return iqc.periodic(iqc.gradient, alpha=["1/L", step])
        (tmp_path / "C.csv").write_text(str(spike))
        return iqc.Algorithm(1, "-1/L", tmp_path / "C.csv")

    inputs = {"m": 1, "L": "2:41:40", "jobs": 1}
    first = iqc.sweep(method(1), out=path, **inputs)
    before = path.read_bytes()
    assert iqc.sweep(method(1), out=path, **inputs).resumed == 40
    with pytest.raises(iqc.InputError, match="different sweep"):
        iqc.sweep(method(3), out=path, **inputs)
    with pytest.raises(iqc.InputError, match="different sweep"):
        iqc.sweep(method(3), **inputs).save(path)
    first.save(path)
    assert path.read_bytes() == before


def test_edited_methods_can_share_a_folder_of_certificates(tmp_path):
    def swept(step):
        method = iqc.algorithm(f"x[k+1] = x - {step}*grad(x)")
        return iqc.sweep(method, m=1, L=10, certificates=tmp_path)[0]

    for row, rho2 in zip([swept(0.1), swept(0.05)], [0.81, 0.9025], strict=True):
        assert float(iqc.verify(tmp_path / row["certificate"]).rho2) == pytest.approx(rho2)


def test_a_sweep_pickles(path):
    first = iqc.sweep("gradient", "nesterov", out=path, **INPUTS)
    second = pickle.loads(pickle.dumps(first))
    assert (second.to_csv(), repr(second)) == (first.to_csv(), repr(first))
    second.save(path)


def test_a_finished_file_may_be_read_only(path):
    iqc.sweep("gradient", out=path, **INPUTS)
    path.chmod(0o444)
    assert iqc.sweep("gradient", out=path, **INPUTS).resumed == 4


@pytest.mark.parametrize("text", ["notes", "a,b\n1,2\n", '{"rows": []}', "[1, 2"])
def test_another_file_is_left_alone(path, text):
    path.write_text(text)
    with pytest.raises(iqc.InputError, match="left as it is"):
        iqc.sweep("gradient", out=path, **INPUTS)
    assert path.read_text() == text


def test_a_note_below_the_rows_is_not_taken_for_a_cut_row(path):
    iqc.sweep("gradient", out=path, **INPUTS)
    path.write_text(path.read_text() + "my note")
    with pytest.raises(iqc.InputError, match="left as it is"):
        iqc.sweep("gradient", out=path, **INPUTS)


def test_an_edited_bound_is_not_shown_as_proved(path):
    rho = iqc.sweep("gradient", out=path, **INPUTS)[3]["rho"]
    path.write_text(path.read_text().replace(repr(rho), "0.97").rstrip())
    with pytest.raises(iqc.InputError, match="row 4 has been edited"):
        iqc.sweep("gradient", out=path, **INPUTS)


def test_a_resaved_csv_gives_the_same_rows(tmp_path):
    path = tmp_path / "rows.csv"
    first = iqc.sweep({'=SUM(1), "é"': "gradient"}, out=path, **INPUTS)
    header, *rows = csv.reader(io.StringIO(path.read_text(encoding="utf-8")))
    assert rows[0][0].startswith("'=")
    with open(path, "w", encoding="utf-8-sig", newline="") as file:
        kept = [[cell.removesuffix(".0") for cell in row] for row in rows[:0:-1]]
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows([header, *kept, [""] * len(header)])
    second = iqc.sweep({'=SUM(1), "é"': "gradient"}, out=path, **INPUTS)
    assert (second.rows, second.resumed) == (first.rows, 3)


def test_missing_certificates_are_made_on_continuing(path, tmp_path):
    iqc.sweep("gradient", out=path, **INPUTS)
    names = iqc.sweep("gradient", out=path, certificates=tmp_path, **INPUTS)["certificate"]
    (tmp_path / names[2]).unlink()
    assert iqc.sweep("gradient", out=path, certificates=tmp_path, **INPUTS).resumed == 3
    assert all(iqc.verify(tmp_path / name).status == "converges" for name in names[1:])


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@posix
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_the_same_command_continues_after_a_signal(cli, tmp_path, stop):
    path = tmp_path / "rows.csv"
    arguments = f"sweep gradient --m 1 --L 2:1001:1000 --jobs 2 --out {path}".split()
    process = subprocess.Popen(
        [sys.executable, "-m", "iqc_certify", *arguments],
        cwd=ROOT,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_until(lambda: path.exists() and path.read_text().count("\n") > 1)
    if stop == "SIGINT":  # a terminal signals the workers too
        os.killpg(process.pid, signal.SIGINT)
    else:
        process.kill()
    message = process.communicate(timeout=60)[1].decode()  # ends only when no worker is left
    if stop == "SIGINT":
        assert process.returncode == 130
        assert message.splitlines()[-1] == f"interrupted; the same command continues from {path}"
        assert "Traceback" not in message
    saved = path.read_text().splitlines()[1:-1]
    assert len(saved) < 999
    assert cli(*arguments).status == 0
    assert set(saved) < set(path.read_text().splitlines())
    assert [float(row["L"]) for row in records(path)] == list(range(2, 1002))


def test_a_schedule_keeps_its_rate_per_step_beside_certificates(path, tmp_path):
    method = iqc.periodic(iqc.gradient, alpha=["1/L", "1/L"])
    inputs = {"m": 1, "L": [5, 10], "jobs": 1, "out": path, "certificates": tmp_path / "proofs"}
    first = iqc.sweep(method, **inputs)
    assert first["rho_per_step"] == pytest.approx([0.8, 0.9], abs=1e-6)
    for row in first:
        claim = iqc.verify(tmp_path / "proofs" / row["certificate"])
        assert float(claim.rho2) == pytest.approx(row["rho2"], rel=1e-14)
    again = iqc.sweep(method, **inputs)
    assert (again.resumed, again.rows) == (2, first.rows)


def test_an_input_named_like_the_rate_per_step_keeps_its_values():
    result = iqc.sweep(
        "gradient", m=1, L=10, alpha="rho_per_step", rho_per_step=[0.1, 0.05], jobs=1
    )
    assert result["input_rho_per_step"] == [0.1, 0.05]
