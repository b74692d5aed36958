"""Runs every example in the README and the manual. CONTRIBUTING.md has the rules for them."""

import contextlib
import functools
import importlib

import pytest

import forks
import reader
import sample_data
from blocks import PAGES, blocks_in
from session import run_page


def _read_as_a_user(page, data, folder, installation):
    sample_data.copy(data, folder / "scratch")
    reader.move_in(folder / "home", installation)
    run_page(page, folder / "scratch")


def _code_of(page):
    with contextlib.suppress(ValueError):  # The page's own test reports it.
        return "".join(block.code for block in blocks_in(page))
    return ""


def _expected_cost(page):
    """Only a guess, so that the slowest pages start first."""
    code = _code_of(page)
    return 5 * code.count("#include") + 10 * code.count("torchrun") + code.count("\n") / 10


@pytest.fixture(scope="session")
def outcomes(request, tmp_path_factory, installation, fashion_mnist):
    """Runs all the pages that were selected, side by side."""
    selected = [item for item in request.session.items if "outcomes" in item.fixturenames]
    pages = sorted((item.callspec.params["page"] for item in selected), key=_expected_cost)[::-1]
    folder = tmp_path_factory.mktemp("pages")
    data = folder / "sample_data"
    made = forks.run_all({"data": lambda: sample_data.write_all(data, fashion_mnist)}, folder)
    assert not made["data"].problem, made["data"].output

    # These take seconds to import, and the forks then have them for nothing.
    if any("torch" in _code_of(page) for page in pages):
        importlib.import_module("torchvision")
    jobs = {
        page.stem: functools.partial(_read_as_a_user, page, data, folder / page.stem, installation)
        for page in pages
    }
    return forks.run_all(jobs, folder)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_runs(page, outcomes, record_property):
    outcome = outcomes[page.stem]
    record_property(page.name, outcome.seconds)
    print(outcome.output)
    if outcome.problem:
        pytest.fail(f"{page.name} {outcome.problem}. Its output is below.", pytrace=False)
