"""The inputs of a sweep that change with k."""

from collections.abc import Collection, Sequence

from iqc_certify.methods.expressions import Scope
from iqc_certify.spec.horizon.steps import Clock
from iqc_certify.spec.spec import Spec
from iqc_certify.studies.sweep.axes import Axis
from iqc_certify.studies.sweep.names import mentioned, reached


def words_among(setup: Spec, axes: Sequence[Axis], options: Collection[str]) -> set[str]:
    """The inputs whose columns hold text. A value that changes with k is no one number."""
    names = setup.names(needs_m=False)
    clock = Clock(Scope(dict(names.definitions)))
    ticking = clock.scope.definitions.keys() - names.definitions.keys()  # k and the sequences
    varying = ticking | {
        name for name in names.definitions if reached([name], names.definitions) & ticking
    }
    words = names.words | varying.intersection(setup.values)
    for axis in axes:
        for name, items in zip(axis.names, zip(*axis.steps, strict=True), strict=True):
            if name not in options and mentioned(items) & varying:
                words.add(name)
    return words
