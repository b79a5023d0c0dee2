"""A result is plain data: showing it solves nothing, and it can be sent elsewhere."""

import pickle

import pytest
from support import smooth

import iqc_certify as iqc
from iqc_certify.sdp.driver import Driver

CASES = {
    "momentum": lambda: iqc.certify(iqc.nesterov(), smooth(100)),
    "table": lambda: iqc.certify(iqc.saga(n=20), smooth(10)),
    "undecided": lambda: iqc.certify(iqc.nesterov(), smooth(100), lmi="sector"),
    "tuned": lambda: iqc.tune(iqc.gradient, smooth(10)),
}


@pytest.mark.parametrize("case", CASES)
def test_printing_solves_nothing(case, monkeypatch):
    result = CASES[case]()
    monkeypatch.setattr(Driver, "__init__", lambda *_: pytest.fail("a search has started"))
    assert result.status in repr(result) and result.status in result._repr_html_()
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
