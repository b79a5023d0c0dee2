"""One way in: every interface poses the same problem, and no assumption is dropped in silence."""

import pickle
from contextlib import suppress
from functools import partial

import pytest
from flint import fmpq
from support import ROOT, pose, smooth, verified

import iqc_certify as iqc
from iqc_certify.cli.arguments import SearchFlags
from iqc_certify.methods.expressions import Arithmetic
from iqc_certify.spec.options import OPTIONS, Options
from iqc_certify.spec.spec import Spec

PROBLEM = 'algorithm = "gradient"\n[parameters]\nm = 1\nL = 10\nalpha = 0.1\nsigma2 = 1\n'
METHOD, NOISE = iqc.gradient(alpha=0.1), iqc.GradientNoise(1)
# For each option, a value that is not its default, and what that is read as.
GIVEN = {
    "assume": ("sector", None),
    "measure": ("distance", "distance"),
    "lmi": ("Sector", "sector"),
    "history": (2, 2),
    "at_rho2": ("1 - m/L", fmpq(9, 10)),
    "tight": (True, True),
    "prefer": ("rate", "rate"),
    "tol": (0.001, 0.001),
    "solver": ("scs", "scs"),
}


@pytest.fixture
def problem(tmp_path):
    def written(heading=""):
        (tmp_path / "problem.toml").write_text(f"{heading}\n{PROBLEM}")
        return tmp_path / "problem.toml"

    return written


class Posed(BaseException):
    """Stops a feature before it searches."""


@pytest.fixture
def posed(monkeypatch):
    """Receives the first problem that a feature poses."""
    seen, original = [], Spec.pose

    def recording(spec):
        seen.append(original(spec))
        raise Posed

    monkeypatch.setattr(Spec, "pose", recording)
    return seen


@pytest.mark.parametrize("name", OPTIONS)
def test_every_option_works_in_every_interface(name, cli, problem, posed):
    value, expected = GIVEN[name]
    option = {name: value}
    flag = [f"--{name.replace('_', '-')}", *([] if value is True else [value])]
    line = f"{name} = {'true' if value is True else repr(value)}"
    interfaces = [
        lambda: iqc.certify(METHOD, smooth(10), noise=NOISE, **option),
        lambda: iqc.certify(iqc.load_problem(problem()), **option),
        lambda: cli("rate", problem(), *flag),
        lambda: iqc.sweep(METHOD, smooth(10), noise=NOISE, jobs=1, **option),
        lambda: cli("sweep", problem(), "--jobs", 1, *flag),
        lambda: iqc.tune(METHOD, smooth(10), noise=NOISE, max_evaluations=1, **option),
        lambda: iqc.noise(METHOD, smooth(10), sigma2=1, **option),
        lambda: iqc.check(METHOD, smooth(10), noise=NOISE, **option),
        *(partial(cli, command, problem(), *flag) for command in ("tune", "noise", "check")),
        lambda: iqc.certify(iqc.load_problem(problem(line))),
    ]
    for interface in interfaces:
        posed.clear()
        with suppress(Posed):
            interface()
        assert posed[0].problem.noise == NOISE
        if name == "assume":
            assert posed[0].problem.assumptions == {"f": iqc.Sector(1, 10)}
        else:
            assert getattr(posed[0].options, name) == expected != getattr(Options(), name)


def test_options_are_documented():
    for name in OPTIONS:
        assert f"{name}:" in iqc.certify.__doc__ and hasattr(SearchFlags(), name)
        for page in ("api.md", "problem-files.md"):
            assert f"`{name}`" in (ROOT / "docs" / page).read_text()


@pytest.mark.parametrize(
    ("option", "message"),
    [({"histroy": 1}, "Did you mean 'history'"), ({"tight": "very"}, "true or false")],
)
def test_bad_options_are_named(option, message):
    with pytest.raises(iqc.InputError, match=message):
        iqc.certify(METHOD, smooth(10), **option)


def test_every_feature_takes_a_loaded_problem(problem):
    proof = "proof = {rho2 = 0.81, P = 1, multipliers = [0.02]}\nlmi = 'sector'"
    loaded = iqc.load_problem(problem())
    floor = 0.01 / 0.19  # alpha^2 sigma2 / (1 - (1 - alpha m)^2)
    assert iqc.noise(loaded).floor == pytest.approx(floor, rel=1e-4)
    assert iqc.sweep(loaded, jobs=1)[0]["floor"] == pytest.approx(floor, rel=1e-4)
    assert iqc.tune(loaded).rho == pytest.approx(9 / 11, rel=1e-4)
    path = problem(proof)
    path.write_text(path.read_text().replace("sigma2 = 1\n", ""))
    assert iqc.check(iqc.load_problem(path)).valid
    assert not iqc.check(iqc.load_problem(path), rho2=0.8).valid


def test_a_model_is_never_ignored():
    loaded = iqc.load_problem(ROOT / "problems" / "noise" / "logistic.toml")
    for feature in (iqc.certify, iqc.tune, iqc.sweep, iqc.check, iqc.symbolic_lmi):
        with pytest.raises(iqc.InputError, match=r"has a \[model\]"):
            feature(loaded)
    assert iqc.noise(loaded).status == "converges"


class Doubling(Arithmetic):
    def number(self, value, name):
        return 2 * super().number(value, name)


@pytest.mark.parametrize(
    "make",
    [
        lambda c: (iqc.SmoothStronglyConvex(c, 10 * c), iqc.GradientNoise(c, 3 * c)),
        lambda c: (iqc.RestrictedSecant(c) & iqc.Smooth(10 * c), iqc.RelativeError(c / 10)),
        lambda c: (iqc.QuadraticConstraints([[-10 * c, 5 * c], [5 * c, -c]], c), None),
    ],
)
def test_ready_made_objects_pass_through_the_arithmetic(make):
    (f, noise), (doubled, doubled_noise) = make(1), make(2)
    problem = Spec.of(METHOD, [f], noise).pose(Doubling()).problem
    assert (problem.assumptions, problem.noise) == ({"f": doubled}, doubled_noise)


def test_a_sweep_keeps_a_parameter_apart_from_a_constant_of_its_name():
    heavy = iqc.algorithm("x[k+1] = x - 0.1*grad(x) + m*(x - x[k-1])")(m=0.3)
    damped = iqc.algorithm("x[k+1] = x - 0.1*delta*grad(x)")(delta=1)
    for method, noise in ((heavy, None), (damped, iqc.RelativeError(0.2))):
        (row,) = iqc.sweep(method, smooth(10), noise=noise, jobs=1)
        assert row["rho"] == pytest.approx(iqc.certify(method, smooth(10), noise=noise).rho)
    with pytest.raises(iqc.InputError, match="no other noise"):
        iqc.sweep("sdca", m=1, L=10, n=5, noise=NOISE)


@pytest.mark.parametrize(
    ("command", "note"),
    [
        ("gradient --m 1 --L 10 --assume strongly-convex", "L is not assumed"),
        ("gradient --m 1 --L 10 --assume smooth-convex --alpha 2/(m+L)", "m is not assumed"),
        ("saga --m 1 --L 10 --n 5 --sigma2 3", "sigma2 adds no noise"),
        ("sdca --m 1 --L 10 --n 5 --components strongly-convex", "convex, and not strongly so"),
    ],
)
def test_a_value_that_is_not_assumed_is_pointed_out(cli, command, note):
    assert note in cli("rate", *command.split()).out


def test_assumed_values_need_no_note(cli):
    for method in ("gradient", "proximal-gradient", "sgd"):
        values = ["--m", 1, "--L", 10, "--sigma2", 1, "--prefer", "rate"]
        assert cli("rate", method, *values, "--json").json["notes"] == []


@pytest.mark.parametrize(
    ("method", "f", "message"),
    [
        (iqc.sdca, iqc.FiniteSum(1, 10, 5, "smooth", "one-point"), "cannot be one-point"),
        (iqc.sdca(m=2), iqc.FiniteSum(1, 10, 5), "takes that m from the finite sum"),
        (iqc.saga(n=4), iqc.FiniteSum(1, 10, 5), "disagree about n"),
    ],
)
def test_an_assumption_that_cannot_be_honoured_is_refused(method, f, message):
    with pytest.raises(iqc.InputError, match=message):
        pose(method, [f])


@pytest.mark.parametrize("mean", ["strongly-convex", "one-point"])
@pytest.mark.parametrize("components", ["strongly-convex", "convex", "smooth"])
@pytest.mark.parametrize("kappa", [1, 3.7, 10, 11, 100, 1e6])
def test_svrg_converges_at_its_defaults(kappa, components, mean):
    f = iqc.FiniteSum(2, 2 * kappa, components=components, mean=mean)
    assert verified(iqc.certify(iqc.svrg, f)).status == "converges"


def test_svrg_keeps_its_usual_tuning():
    parameters = pose(iqc.svrg, [smooth(10)]).parameters
    assert (parameters["alpha"], parameters["epoch"]) == (fmpq(1, 100), 200)


def test_results_of_tuning_and_noise_studies_pickle():
    method = iqc.algorithm("x[k+1] = x - alpha*grad(x)")(alpha=0.01)
    model = iqc.lms([[1, 0], [0, 1], [1, 2]], [1, 2, 2])
    for result in (
        iqc.tune(method, smooth(10)),
        iqc.noise(method, smooth(10), delta=0.1),
        iqc.noise(method, model),
    ):
        copy = pickle.loads(pickle.dumps(result))
        assert repr(copy) == repr(result)
    assert copy.at(alpha=0.02).floor == result.at(alpha=0.02).floor > result.floor


def test_a_noise_model_is_not_dropped(cli):
    path = ROOT / "problems" / "noise" / "long-term.toml"
    assert cli("rate", path).status == 2
    assert "[model]" in cli.err
    with pytest.raises(iqc.InputError, match="model"):
        iqc.certify(iqc.load_problem(path))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: iqc.verify(1), "not the name of a file"),
        (lambda: iqc.verify({"rho2": "1"}), "not the name of a file"),
        (lambda: iqc.verify('{\n"rho2": "1"}'), "not the name of a file"),
        (lambda: iqc.certify(iqc.linear(0.5)).save(None), "not the name of a file"),
        (lambda: iqc.certify(iqc.linear(0.5)).to_cvxpy("a"), "rho2"),
        (lambda: iqc.algorithm(3), "a function or text"),
        (lambda: iqc.algorithm(iqc.gradient), "a function or text"),
        (lambda: iqc.algorithm(default={}), "Did you mean 'defaults'"),
        (lambda: iqc.QuadraticConstraints(3), "2 x 2"),
        (lambda: iqc.QuadraticConstraints([]), "2 x 2"),
        (lambda: iqc.certify(iqc.gradient, smooth(2), measure=["value"]), "unknown measure"),
        (lambda: iqc.certify(iqc.algorithm(lambda x, *, df: x - df(x)), smooth(2)), "no oracle"),
    ],
)
def test_wrong_types_are_input_errors(call, cause):
    with pytest.raises(iqc.InputError, match=cause):
        call()


def test_a_name_stands_for_its_algorithm():
    f = iqc.SmoothStronglyConvex(1, 10)
    result = iqc.certify("heavy-ball", f)
    assert result.rho == iqc.certify(iqc.heavy_ball, f).rho
    with pytest.raises(iqc.InputError, match="Did you mean 'nesterov'"):
        iqc.bound("nesterow", f, steps=2)
    with pytest.raises(iqc.InputError, match=r"result\.certificate"):
        iqc.verify(result)
