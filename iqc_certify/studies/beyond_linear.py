"""Problems that have no linear rate to ask for, such as a method that depends on k."""

from contextlib import suppress

from iqc_certify.base.errors import InputError
from iqc_certify.spec.horizon.endless import EndlessQuestion
from iqc_certify.spec.spec import Spec


def beyond_linear(setup: Spec) -> EndlessQuestion | None:
    """The question, if it is one that only a sublinear rate can answer."""
    with suppress(InputError):
        if (question := EndlessQuestion(setup)).is_beyond_linear:
            return question
    return None
