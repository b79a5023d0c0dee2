"""Every example of the gallery has a certificate that verifies, and agrees with what is known."""

import re
from fractions import Fraction

import pytest
from support import ROOT

import iqc_certify as iqc
from problems.gallery import TOPICS, examples
from problems.gallery.__main__ import main

EXAMPLES = examples()
CLOSE = 1e-4

# Where no formula gives the worst case: what PEPit 0.5.1 finds with Clarabel, at the same size.
PEER = {
    "accelerated_douglas_rachford": 0.192915,
    "accelerated_proximal_point": 0.014567,
    "alternating_projections": 0.0669796,
    "averaged_projections": 0.196348,
    "constant_momentum": 0.21539,
    "cyclic_coordinates": 0.4503,
    "davis_yin_functions": 0.689531,
    "davis_yin_operators": 0.779689,
    "douglas_rachford_value": 0.0838396,
    "dykstra": 0.0877125,
    "epsilon_subgradient": 0.573644,
    "fast_gradient_classical": 0.0468332,
    "fista": 0.0761788,
    "follow_the_leader": 2.68252,
    "frank_wolfe": 0.227848,
    "gradient_through_a_map": 0.0807095,
    "heavy_ball": 0.753493,
    "inexact_fast_gradient": 0.0729927,
    "inexact_forward_backward": 0.123559,
    "inexact_proximal_point": 0.133975,
    "krasnoselskii_mann_growing": 0.478535,
    "lojasiewicz": 0.727273,
    "lojasiewicz_all_joined": 0.683267,
    "lojasiewicz_joined": 0.683444,
    "online_frank_wolfe": 2.79509,
    "optimistic_cocoercive": 1.33333,
    "optimistic_gradient": 0.333268,
    "optimistic_with_triples": 0.327501,
    "past_extragradient": 0.280378,
    "point_saga": 0.791667,
}
# Here the worst case is approached only as some vectors grow, and that solve stops short of it.
PEER_TOO_LOW = {"accelerated_mirror_descent": 0.132216, "halpern_without_fixed_point": 0.601678}

# They are stated only by what their steps imply, so they must show no example.
RELAXED = {
    "conjugate_gradient",
    "cyclic_coordinates",
    "exact_line_search",
    "growth_conjugate_gradient",
    "inexact_direction",
}
# A table of points need not lie on a member of their classes, so no example need meet the bound.
NOT_INTERPOLABLE = {
    "douglas_rachford_lipschitz",
    "lojasiewicz",
    "lojasiewicz_all_joined",
    "lojasiewicz_joined",
    "optimistic_gradient",
    "optimistic_with_triples",
    "past_extragradient",
    "secant_and_error_bound",
}


def verified(result):
    claim = iqc.verify(iqc.Certificate.from_json(result.certificate.to_json()))
    assert (claim.status, claim.bound) == (result.status, result.exact_bound)
    assert claim.bound_lower == result.claim.bound_lower
    return result


def assert_agrees(value, theory):
    excess, allowed = value - theory.value, CLOSE * abs(theory.value)
    assert theory.relation == ">=" or excess <= allowed
    assert theory.relation == "<=" or excess >= -allowed


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_agrees_with_what_is_known(name):
    result, theory = EXAMPLES[name]()
    upper, lower = verified(result).bound, result.bound_lower
    assert result.status == "proved"
    assert result.posed.is_relaxed == (name in RELAXED)

    if theory is not None:
        assert_agrees(upper, theory)
    if name in PEER_TOO_LOW:
        assert PEER_TOO_LOW[name] < lower <= upper < 1.002 * PEER_TOO_LOW[name]
    elif theory is None or theory.relation != "=":
        assert upper == pytest.approx(PEER[name], rel=CLOSE)

    if name in RELAXED:
        assert lower is None
    elif name in NOT_INTERPOLABLE:
        assert lower is None or lower <= upper
    else:
        assert upper - 2 * CLOSE * abs(upper) <= lower <= upper


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("gradient_descent", {"N": 2, "L": 3, "alpha": 0.62}),
        ("gradient_on_quadratics", {"N": 2, "m": 0.6, "L": 2, "alpha": 0.5}),
        ("krasnoselskii_mann", {"N": 2, "alpha": 0.98}),
        ("growth_constant_steps", {"N": 2, "L": 2, "alpha": 0.4}),
        ("inexact_douglas_rachford", {"N": 1, "m": 1, "alpha": 3}),
        ("sgd_interpolating", {"n": 2, "alpha": 2.3}),
        ("silver_steps_strongly_convex", {"doublings": 1, "m": 0.5, "L": 4}),
        ("fast_gradient_potential", {"t": Fraction(7, 3), "L": Fraction(5, 7)}),
    ],
)
def test_the_other_branches_of_the_formulas(name, arguments):
    result, theory = EXAMPLES[name](**arguments)
    assert theory.relation == "="
    assert_agrees(verified(result).bound, theory)


def test_the_lists_name_only_examples_and_no_two_share_a_name():
    assert {*PEER, *PEER_TOO_LOW, *RELAXED, *NOT_INTERPOLABLE} <= EXAMPLES.keys()
    assert len(EXAMPLES) == sum(len(examples(topic)) for topic in TOPICS)


def test_the_manual_lists_each_example_under_its_topic():
    rows = re.findall(r"^\| \[(\w+)\]\S+ \| (.*) \|$", (ROOT / "docs/gallery.md").read_text(), re.M)
    listed = {topic: re.findall(r"`(\w+)`", names) for topic, names in rows}
    assert listed == {topic: list(examples(topic)) for topic in TOPICS}


def test_a_topic_prints_a_row_for_each_example(capsys):
    main(["fixed_points"])
    rows = {row[0]: row[1:] for row in map(str.split, capsys.readouterr().out.strip().split("\n"))}
    assert list(rows) == ["FIXED_POINTS", *examples("fixed_points")]
    bound, example, *theory = rows["halpern"]
    assert float(example) <= 4 / 25 <= float(bound) and theory == ["=", "0.16"]


def test_one_example_prints_its_mathematics_and_its_result(capsys):
    main(["halpern"])
    printed = capsys.readouterr().out
    assert "anchor" in printed and "proved" in printed and "theory: = 0.16" in printed


def test_an_unknown_name_is_refused(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["newton"])
    assert "'newton' is no example" in capsys.readouterr().err
