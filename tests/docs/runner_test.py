"""The runner of the examples must fail when an example does."""

import functools
import time

import pytest

import forks
from blocks import blocks_in
from session import run_page


@pytest.fixture
def page(tmp_path):
    return tmp_path / "page.md"


def run(page, *blocks):
    page.write_text("\n".join(f"```{language}\n{code}\n```\n" for language, code in blocks))
    job = functools.partial(run_page, page, page.parent)
    return forks.run_all({"page": job}, page.parent)["page"]


def test_blocks_share_their_names_and_their_folder(page):
    outcome = run(
        page,
        ("yaml", "# settings/run.yaml\nsteps: 21"),
        ("sh", "tail -n 1 settings/run.yaml | cut -d ' ' -f 2 >steps"),
        ("python", "steps = int(open('steps').read())"),
        ("python", "print('twice that is', 2 * steps)"),
    )
    assert not outcome.problem
    assert "twice that is 42" in outcome.output


def test_exception_names_its_line_of_the_page(page):
    outcome = run(page, ("text", "one"), ("python", "pass\nmodel.train()"))
    assert outcome.problem
    assert 'page.md", line 7' in outcome.output


def test_any_command_that_fails_ends_the_page(page):
    outcome = run(page, ("sh", "false\ntrue"), ("sh", "touch reached"))
    assert outcome.problem
    assert not (page.parent / "reached").exists()


def test_leaving_early_is_a_failure(page):
    assert run(page, ("python", "raise SystemExit(0)")).problem


def test_only_a_reason_excuses_a_block(page):
    page.write_text(
        "<!-- not run: it installs -->\n```sh\na\n```\n<!-- not run: -->\n```sh\nb\n```"
    )
    assert [block.code for block in blocks_in(page)] == ["b\n"]


@pytest.mark.parametrize("language", ["bash", "py", "c++", ""])
def test_unknown_language_is_refused(page, language):
    assert "Choose among python, sh" in run(page, (language, "false")).output


def test_job_that_hangs_is_ended(tmp_path):
    outcomes = forks.run_all({"job": lambda: time.sleep(60)}, tmp_path, limit=0.1)
    assert outcomes["job"].problem == "took over 0.1 s"
