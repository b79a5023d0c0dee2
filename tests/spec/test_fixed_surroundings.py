"""What is read once may not depend on k. Its value at k = 0 would stand for another method."""

import pytest

import iqc_certify as iqc

F, CONVEX = [iqc.SmoothConvex(1)], [iqc.Convex(), iqc.Convex()]
FADING = [["1 - 1/(k + 2)", "1/(k + 2)"], ["1/(k + 2)", "1 - 1/(k + 2)"]]
METHODS = {
    # It takes the gradient at x0 for ever, and so runs away.
    "delay": (iqc.delayed_gradient(alpha=0.1, delay="k"), F),
    "delay and step": (iqc.delayed_gradient(alpha="1/(k + 9)", delay="k"), F),
    "map": (iqc.chambolle_pock(alpha=0.5, sigma=0.5, s_max="k + 1"), CONVEX),
    "network": (iqc.dgd(alpha=0.1, W=FADING), [iqc.SmoothStronglyConvex(1, 4)]),
    "chain": (iqc.delayed_gradient(alpha=0.1, transitions=FADING), F),
}


@pytest.mark.parametrize("name", METHODS)
def test_it_is_refused(name):
    method, classes = METHODS[name]
    with pytest.raises(iqc.InputError, match=r"depend on k|from step to step"):
        iqc.bound(method, *classes, steps=3)
    with pytest.raises(iqc.InputError):
        iqc.certify(method, *classes, iterate="best")
    with pytest.raises(iqc.InputError):
        iqc.certify(method, *classes, measure="gradient")
