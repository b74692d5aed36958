"""scripts/test.sh sets the variables that these tests read."""

import os
from pathlib import Path

import pytest

import reader

reader.set_before_imports()


def _folder(variable):
    if variable not in os.environ:
        pytest.fail(f"{variable} is not set. `./run test docs` sets it.", pytrace=False)
    return Path(os.environ[variable]).resolve()


@pytest.fixture(scope="session")
def installation():
    return _folder("STOKER_INSTALLATION")


@pytest.fixture(scope="session")
def fashion_mnist():
    return _folder("STOKER_FASHION_MNIST")


def pytest_terminal_summary(terminalreporter):
    reports = terminalreporter.getreports("passed") + terminalreporter.getreports("failed")
    times = sorted(
        (each for report in reports for each in report.user_properties), key=lambda e: -e[1]
    )
    if times:
        terminalreporter.line("Seconds: " + ", ".join(f"{name} {s:.0f}" for name, s in times))
