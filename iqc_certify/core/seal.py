"""The mark of an object that stands for a check that has passed. Only the checkers import it."""

from dataclasses import InitVar, dataclass

SEAL = object()


@dataclass(frozen=True)
class Checked:
    seal: InitVar[object]

    def __post_init__(self, seal: object) -> None:
        if seal is not SEAL:
            raise TypeError(f"only the checker makes a {type(self).__name__}: call verify")
