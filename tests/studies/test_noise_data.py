"""Constants from tables, against exact and direct computation; and reading tables."""

from fractions import Fraction

import numpy as np
import pytest
from flint import arb, ctx
from scipy.special import expit
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.linear_model import LogisticRegression
from support import verified

import iqc_certify as iqc
from iqc_certify.core.exact import binary, identity, is_semidefinite
from iqc_certify.core.inputs import exact_matrix
from iqc_certify.studies.steady_state.balls import Ball, is_definite, spectrum

exactly = np.vectorize(Fraction, otypes=[object])
CLEAN = "a,b,y\n1234.5,-2,0.25\n3,0.5,1\n-1,4.25,2\n2,1,-3\n"


def test_balls_contain_the_exact_results():
    random = np.random.default_rng(0)
    A, B = (random.standard_normal((6, 6)) * 10.0 ** random.integers(-8, 8, (6, 6)) for _ in "AB")
    wide, corner = Ball(A, abs(A) / 64), exactly(A) * (1 + Fraction(1, 64) * exactly(np.sign(B)))
    for ball, exact in ((Ball(A), exactly(A)), (wide, corner)):
        found = ((ball @ B - ball * ball) / 7 + B) @ ball.T
        expected = ((exact @ exactly(B) - exact * exact) / 7 + exactly(B)) @ exact.T
        assert np.all(abs(expected - exactly(found.mid)) > 0)
        assert np.all(abs(expected - exactly(found.mid)) <= exactly(found.rad))


def test_sigmoid_is_enclosed():
    points = np.r_[np.linspace(-45, 45, 1001), 1e-300, -1e9, 1e9]
    found = Ball(points).sigmoid()
    with ctx.workprec(200):
        for t, mid, rad in zip(points, found.mid, found.rad, strict=True):
            assert abs(1 / (1 + arb(-t).exp()) - arb(mid)) < rad < 2e-12


@pytest.mark.parametrize("scales", [(1, 1, 1, 1), (1e-7, 1, 1e3, 1e7)])
def test_spectrum_is_enclosed_tightly(scales):
    X = np.random.default_rng(2).standard_normal((9, 4)) * scales
    M = X.T @ X
    low, high = spectrum(Ball(M))
    exact, unit = exact_matrix(M, "M", lambda entry, _: binary(entry)), identity(4)
    assert is_semidefinite(exact - low * unit) and is_semidefinite(high * unit - exact)
    assert not is_semidefinite(exact - low * binary(1.00001) * unit)
    assert not is_semidefinite(high * binary(0.99999) * unit - exact)


def test_a_ball_that_holds_a_singular_matrix_is_not_definite():
    M = np.array([[1, 1], [1, 1 + 1e-9]])
    assert is_definite(Ball(M)) and not is_definite(Ball(M, np.full((2, 2), 3e-10)))


def row_gradients(model, w):
    U, y = model.features, model.targets
    slopes = 2 * (U @ w - y) if model.name == "LMS" else -y * expit(-y * (U @ w))
    return U * slopes[:, None] + float(model.reg) * w


def skewed_lms():
    """The residual grows with the regressor, so the two parts of the noise are correlated."""
    u = np.random.default_rng(3).exponential(size=(3000, 2))
    return iqc.lms(u, u[:, 0] ** 3, reg=0.25)


def diabetes():
    return iqc.lms(*load_diabetes(return_X_y=True), standardize=True, intercept=True)


def cancer():
    return iqc.logistic(*load_breast_cancer(return_X_y=True), reg=0.1, standardize=True)


@pytest.mark.parametrize("make", [skewed_lms, diabetes, cancer])
def test_every_constant_holds_over_all_rows(make):
    model, random = make(), np.random.default_rng(4)
    c = model.constants
    m, L, sigma2, beta2, sigma4, beta4, K = map(float, c[:7])
    noise, best = model.noise, model.minimizer
    r = row_gradients(model, best)
    assert abs(r.mean(axis=0)).max() < 1e-9 * abs(r).max()
    assert model.noise_covariance == pytest.approx(r.T @ r / len(r), rel=1e-6, abs=1e-9)
    assert 1 <= float(noise.sigma2) / np.mean(np.vecdot(r, r)) < 1 + 1e-5
    curvatures, directions = np.linalg.eigh(model.hessian)
    assert float(c.curvatures[0]) <= curvatures[0] and curvatures[-1] <= float(c.curvatures[1])
    for size in np.geomspace(1e-3, 1e3, 7):
        for e in size * np.r_[directions.T, -directions.T, random.standard_normal((20, len(best)))]:
            rows, e2 = row_gradients(model, best + e), e @ e
            u = rows.mean(axis=0)
            s2, d2 = (np.vecdot(part, part) for part in (rows - u, rows - u - r))
            assert model.gradient(e[None])[0] == pytest.approx(u, rel=1e-6, abs=1e-8)
            assert m * e2 <= u @ e <= L * e2
            assert d2.mean() <= min(float(noise.beta2) * e2, float(noise.growth) * (u @ e))
            assert s2.mean() <= min(beta2 * e2 + sigma2, float(noise.total or np.inf))
            assert np.mean(s2**2) <= beta4 * e2**2 + sigma4
            assert np.linalg.norm(u - model.hessian @ e) <= K * e2 / 2 + 1e-8


def test_the_textbook_noise_bound_fails_on_a_table():
    model = skewed_lms()
    noise, excess = model.noise, []
    for angle in np.linspace(0, 2 * np.pi, 24):
        e = np.array([np.cos(angle), np.sin(angle)])
        variance = row_gradients(model, model.minimizer + e).var(axis=0).sum()
        excess.append(variance / float(noise.beta2 + noise.sigma2))
    assert max(excess) > 1.05


def test_gaussian_constants_hold():
    R, random = np.array([[2, 1], [1, 2]]), np.random.default_rng(5)
    model = iqc.lms(covariance=R, noise_variance=0.5)
    _, L, sigma2, beta2, sigma4, beta4 = map(float, model.constants[:6])
    e = np.full((200_000, 2), 0.2)  # along the largest eigenvalue, where the variance bound is met
    s2 = ((model.observed_gradient(e, random) - model.gradient(e)) ** 2).sum(axis=1)
    assert s2.mean() == pytest.approx(beta2 * 0.08 + sigma2, rel=0.02)
    assert float(model.noise.growth) * L == pytest.approx(beta2)
    assert np.mean(s2**2) < beta4 * 0.08**2 + sigma4
    sizes = np.linalg.norm(random.multivariate_normal([0, 0], R, 200_000), axis=1)
    c = iqc.logistic(covariance=R, reg=0.5).constants
    expected = 0.5, 1.25, 4, 0, 16 * np.mean(sizes**4)
    assert list(map(float, c[:5])) == pytest.approx(expected, rel=0.02)
    assert 1 < float(c.K) / (np.mean(sizes**3) / 108**0.5) < 1.2


def test_logistic_reference_values():
    model = iqc.logistic(np.ones(5), ["yes"] * 4 + ["no"], reg=0.5)
    study = iqc.noise(iqc.gradient(alpha=0.01), model)
    assert (model.minimizer[0], model.hessian[0, 0]) == pytest.approx((0.4017729, 0.7401765))
    steady = study.simulate(runs=1000, start=0, coupled=True).steady
    for name, value in {"second_moment": 1.08e-3, "bias": 3.47e-5, "model_distance": 2e-9}.items():
        assert steady[name].mean == pytest.approx(value, rel=0.1)


def test_logistic_minimizer_agrees_with_scikit_learn():
    model = cancer()
    peer = LogisticRegression(C=1 / (0.1 * 569), fit_intercept=False, tol=1e-12)
    assert model.minimizer == pytest.approx(
        peer.fit(model.features, model.targets).coef_[0], abs=1e-6
    )


@pytest.mark.parametrize(
    ("load", "options"),
    [(load_diabetes, []), (load_breast_cancer, ["--model=logistic", "--reg=0.1"])],
)
def test_one_command_on_a_public_table(cli, tmp_path, load, options):
    load(as_frame=True).frame.to_csv(tmp_path / "table.csv", index=False)
    line = ["--data", tmp_path / "table.csv", "--target", "target", "--standardize", "--intercept"]
    data = cli("noise", *line, *options, "--runs", 8, "--json", "--save", tmp_path / "c.json").json
    assert cli.status == 0 and "drawn independently" in data["assumes"][0]
    assert data["simulation"]["steady"]["second_moment"]["mean"] < data["floor"]
    assert iqc.verify(tmp_path / "c.json").to_dict()["floor"] == data["floor"]
    assert len(data["steps"]) == 5
    for step in data["steps"]:
        assert step["alpha"] < data["largest_step"] and step["long_term_msd"] < step["floor"]


def test_the_largest_step_on_a_table_is_near_the_true_limit():
    model = diabetes()
    study = iqc.noise(iqc.gradient(), model)
    rows = 2 * np.einsum("ni,nj->nij", model.features, model.features)

    def growth(alpha):
        steps = np.eye(11) - alpha * rows
        return np.linalg.eigvalsh(np.einsum("nij,nkl->ikjl", steps, steps).reshape(121, -1) / 442)[
            -1
        ]

    assert growth(study.largest_step) < 1 < growth(2 * study.largest_step)
    assert growth(study.result.parameters["alpha"]) <= verified(study.fastest).rho2


def read(tmp_path, text, make=iqc.lms, **options):
    (tmp_path / "table.csv").write_bytes(text.encode())
    return make(tmp_path / "table.csv", "y", **options)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
        CLEAN.replace(",", "\t").replace("-", "\u2212"),
        CLEAN.replace("1234.5", '"1,234.5"'),
        CLEAN.replace(",", " , ").upper(),
        CLEAN.replace("\n", ",,\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "y\nMeasured in May,,\n\n" + CLEAN.replace("\n3", "\n,,\n3") + "\n",
    ],
)
def test_spreadsheet_forms_give_the_same_table(tmp_path, text):
    model, clean = read(tmp_path, text), read(tmp_path, CLEAN)
    assert model.features.tolist() == [[1234.5, -2], [3, 0.5], [-1, 4.25], [2, 1]]
    assert model.constants == clean.constants


def test_skipped_lines_are_reported(tmp_path):
    notes = " ".join(read(tmp_path, "Title\n" + CLEAN + ",,\n\n").notes)
    assert "above the header that were skipped: 1" in notes and "rows that were skipped: 2" in notes


def test_a_doubtful_decimal_mark_is_asked_for(tmp_path):
    text = "a;y\n1,500;1\n2,250;2\n"
    with pytest.raises(iqc.InputError, match="'1,500' may have a decimal mark"):
        read(tmp_path, text)
    assert read(tmp_path, text, decimal=",").features.tolist() == [[1.5], [2.25]]
    assert read(tmp_path, text, decimal=".").features.tolist() == [[1500], [2250]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("0.5,1", ",1"), "column 'b' has a missing value on line 3"),
        (CLEAN.replace(",1\n", ",NaN\n"), "column 'y' has a missing value on line 3"),
        (CLEAN + "5,6\n", "column 'y' has a missing value on line 6"),
        (CLEAN + "5,6,7,8\n", "line 6 has 4 cells"),
        (CLEAN + "Total,1,2\n", "column 'a' has the text 'Total' on line 6"),
        (CLEAN + "1e999,1,2\n", "column 'a' has '1e999' on line 6"),
        ("a;y\n1,5;1\n2.5;2\n", "column 'a' has the text '2.5' on line 3"),
        (CLEAN.replace("a,", ",", 1), "column 1 has no name"),
        (CLEAN.replace("a,", "y,", 1), "2 columns are named 'y'"),
        (CLEAN.replace("y", "z"), "unknown column 'y'"),
        ("a,y\n", "no rows"),
        ("", "empty"),
        ("a,b,c,y\n1,2,7,1\n2,4,1,0\n0.1,0.2,3,5\n", "singular: the columns 'a', 'b' are linearly"),
        ("a,b,y\n1,0,1\n2,0,0\n", "singular: the column 'b' is all zeros"),
        ("a,b,y\n1,2,3\n", "singular: there are only 1 rows"),
    ],
)
def test_bad_tables_name_the_cause(tmp_path, text, cause):
    with pytest.raises(iqc.InputError, match=cause):
        read(tmp_path, text)


def test_labels(tmp_path):
    for labels in (["0", "1", "1.0"], ["-1", "+1", "1"], ["No", "yes", " YES"]):
        text = "a,y\n" + "".join(f"{i},{label}\n" for i, label in enumerate(labels))
        assert read(tmp_path, text, iqc.logistic, reg=1).targets.tolist() == [-1, 1, 1]
    for labels, cause in (("aaa", "'y' has 1"), ("abc", "'y' has 3"), ("ab?", "missing value")):
        with pytest.raises(iqc.InputError, match=cause):
            read(tmp_path, "a,y\n" + "".join(f"1,{c}\n" for c in labels), iqc.logistic, reg=1)


def test_data_frames_name_their_columns():
    frame = load_diabetes(as_frame=True).frame
    assert iqc.lms(frame, "target", drop="sex").columns[:2] == ("age", "bmi")
    frame.loc[4, "bmi"] = None
    with pytest.raises(iqc.InputError, match="column 'bmi' has a missing value on row 5"):
        iqc.lms(frame, "target")


def test_an_exact_fit_has_next_to_no_floor():
    u = np.random.default_rng(6).integers(-5, 5, (50, 3))
    study = iqc.noise(iqc.gradient(), iqc.lms(u, u @ [1, 2, 3]))
    assert study.status == "converges" and study.floor < 1e-18


def test_a_masked_value_is_missing():
    values = np.ma.masked_equal([1.0, 2, -999, 4], -999)
    for data, target in ((values, values.data), (values.data, values)):
        with pytest.raises(iqc.InputError, match="masked"):
            iqc.lms(data, target)
