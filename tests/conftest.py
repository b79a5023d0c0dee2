import gc
import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from support import Command


def pytest_configure():
    # By default the collector walks every loaded library each time a search has built its forms.
    gc.set_threshold(100_000)


@pytest.fixture
def cli(capsys, monkeypatch):
    # A busy machine must not add lines of progress to standard error.
    monkeypatch.setattr("iqc_certify.base.display.PATIENCE", 3600)
    return Command(capsys)
