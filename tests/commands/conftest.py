import pytest
from running import write_records


@pytest.fixture(autouse=True)
def _in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


@pytest.fixture
def records():
    """97 grey images of 4 classes, in three uneven files."""
    write_records("data", [60, 7, 30])
    return "--data=data"


def pytest_terminal_summary(terminalreporter):
    count = sum(
        "no corpus" in str(each.longrepr) for each in terminalreporter.getreports("skipped")
    )
    terminalreporter.line(
        f"stoker: {count} tests were skipped for want of the corpus, which STOKER_CORPUS names."
    )
