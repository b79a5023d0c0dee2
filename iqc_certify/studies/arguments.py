"""Arguments that several studies take."""

from typing import Any

from flint import fmpq

from iqc_certify.base.errors import InputError, excerpt
from iqc_certify.core.exact import rational
from iqc_certify.core.noise import GradientNoise, RelativeError
from iqc_certify.spec.spec import NOISE_NAMES


def noise_constants(noise: Any) -> dict[str, fmpq]:
    """sigma2 and beta2, or delta."""
    if not isinstance(noise, GradientNoise | RelativeError):
        raise InputError(f"{excerpt(noise)} is not a noise model such as GradientNoise(sigma2=1)")
    return {name: value for name, value in vars(noise).items() if name in NOISE_NAMES}


def count_between(value: Any, name: str, least: int, most: int) -> int:
    count = rational(value, name)
    if count.q != 1 or not least <= count <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most}")
    return int(count.p)
