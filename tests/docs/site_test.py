"""Checks the generated reference and the site, with the programs in .env/manual."""

import json
import os
import re
import subprocess

import pytest

from manual import ROOT


def manual_python(*words):
    done = subprocess.run(
        [ROOT / ".env" / "manual" / "bin" / "python", "-B", "-m", *words],
        env={**os.environ, "PYTHONPATH": str(ROOT / "scripts"), "NO_MKDOCS_2_WARNING": "1"},
        capture_output=True,
        text=True,
    )
    if done.returncode != 0:
        pytest.fail(done.stderr, pytrace=False)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The build is strict, so a page that the navigation lacks makes it fail."""
    folder = tmp_path_factory.mktemp("site")
    manual_python("mkdocs", "build", "-f", ROOT / "scripts/manual/mkdocs.yml", "-d", folder)
    return folder


def test_reference_is_fresh(installation):
    """CTest's `generated_files` checks options.md."""
    manual_python("manual.generate", installation, "--check")


def test_site_loads_nothing_from_other_hosts(site):
    loads = re.compile(r'<(?:script|link|img)\b[^>]*(?:src|href)="(?:https?:)?//[^>]*>')
    assert [tag for page in site.rglob("*.html") for tag in loads.findall(page.read_text())] == []


def test_site_has_the_files_that_the_manual_links_to(site):
    assert "DistributedDataParallel" in (site / "project/examples/pytorch_ddp.py.html").read_text()


def test_search_covers_the_reference(site):
    sections = json.loads((site / "search" / "search_index.json").read_text())["docs"]
    assert {section["location"] for section in sections} >= {
        "reference/options.html#batch_size",
        "reference/commands.html#stoker-train",
        "reference/python.html#stokertorchdataloader",
        "reference/cpp/runtime.html#flow",
        "reference/cpp/c.html#stoker_pipeline_next",
    }
