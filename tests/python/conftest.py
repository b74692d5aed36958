import os
import shutil
import signal

import pytest

from support import DATA, ROOT, run, write_numbers

os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=8"
for name in ("RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID", "TF_CONFIG"):
    os.environ.pop(name, None)
# A shell starts a job in the background with Ctrl-C ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def numbers(tmp_path):
    return write_numbers(tmp_path / "numbers")


@pytest.fixture
def photos(tmp_path):
    """A folder of 12 JPEGs in two classes."""
    for name in ("tall", "wide"):
        (tmp_path / "photos" / name).mkdir(parents=True)
        for number in range(6):
            shutil.copy(
                DATA / "images" / f"{name}.jpg", tmp_path / "photos" / name / f"{number}.jpg"
            )
    return tmp_path / "photos"


@pytest.fixture(scope="session")
def pictures(tmp_path_factory):
    from torch_data import write_folder

    return write_folder(tmp_path_factory.mktemp("pictures"))


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """The training set's last global batch of 64 has one row."""
    folder = tmp_path_factory.mktemp("shapes")
    run(ROOT / "scripts" / "generate_shapes.sh", folder, 1985, 301, check=True)
    return folder


def pytest_terminal_summary(terminalreporter):
    count = sum(
        "no corpus" in str(each.longrepr) for each in terminalreporter.getreports("skipped")
    )
    terminalreporter.line(
        f"stoker: {count} tests were skipped for want of the corpus, which STOKER_CORPUS names."
    )
