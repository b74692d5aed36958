"""Checks the links within the project. Those to other sites would need the network."""

import functools
import re
import subprocess

from manual import ROOT
from manual.links import anchors_in, links_in


@functools.cache
def project_files():
    """Git's list, since a link to a file that it ignores would work only on this machine."""
    words = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(words, cwd=ROOT, text=True).split("\0")
    return sorted({ROOT / name for name in names if (ROOT / name).is_file()})


@functools.cache
def anchors_of(page):
    page = page / "README.md" if page.is_dir() else page
    return anchors_in(page.read_text()) if page.suffix == ".md" and page.exists() else set()


def broken_links(page, files):
    known = {*files, *(folder for file in files for folder in file.parents)}
    for link in links_in(page):
        if link.target not in known:
            yield f"{link.line}: {link.written} names no file of the project"
        elif link.anchor and link.anchor not in anchors_of(link.target):
            yield f"{link.line}: {link.written} names no heading"


def test_every_link_leads_to_a_file_and_a_heading():
    files = project_files()
    problems = [
        f"{page.relative_to(ROOT)}:{problem}"
        for page in files
        if page.suffix == ".md"
        for problem in broken_links(page, files)
    ]
    assert not problems, "\n" + "\n".join(problems)


def test_code_and_messages_name_only_pages_that_exist():
    problems = [
        f"{file.relative_to(ROOT)} names {name}"
        for file in project_files()
        if file.name != "CHANGELOG.md" and not file.is_relative_to(ROOT / "tests" / "data")
        for name in re.findall(r"(?<![\w/])docs/[\w/-]+\.md", file.read_text(errors="replace"))
        if not (ROOT / name).exists()
    ]
    assert not problems, "\n" + "\n".join(problems)


def test_broken_links_are_found_outside_code(tmp_path):
    page, other = tmp_path / "page.md", tmp_path / "other.md"
    other.write_text("# The `batch_size`, and C++\n")
    page.write_text(
        "[a](other.md#the-batch_size-and-c) [b](https://example.com/x) `[c](code.md)`\n\n"
        "| Head |\n|---|\n| [d](other.md#gone) |\n\n"
        '<img src="gone.png">\n'
    )
    assert list(broken_links(page, [page, other])) == [
        "5: other.md#gone names no heading",
        "7: gone.png names no file of the project",
    ]
