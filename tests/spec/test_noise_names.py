"""A step that is tuned to the noise is still taken under that noise."""

import pytest

import iqc_certify as iqc


@pytest.mark.parametrize("command", ["rate", "noise"])
@pytest.mark.parametrize(
    ("noise", "tuned", "plain"),
    [
        (["--sigma2=1", "--beta2=4"], "m/(L + beta2)", "1/14"),
        (["--delta=0.5"], "1/(L*(1 + delta))", "1/15"),
    ],
)
def test_a_tuning_that_mentions_the_noise_keeps_it(cli, command, noise, tuned, plain):
    line = [command, "gradient", "--m=1", "--L=10", *noise, "--json", "--alpha"]
    first, second = (cli(*line, alpha).json for alpha in (tuned, plain))
    assert (first["rho2"], first["floor"]) == (second["rho2"], second["floor"])


def test_a_theorem_keeps_the_error_that_its_step_is_tuned_to():
    theorem = iqc.prove(
        iqc.gradient(alpha="1/(L*(1 + delta))"),
        lmi="sector",
        domain="0 < m < L, 0 < delta < 1",
        rho="1 - alpha*m",  # the rate without errors
        multipliers={"lambda_1": "2*alpha*(1 - alpha*m)/(L - m)"},
    )
    assert theorem.status == "refuted"
