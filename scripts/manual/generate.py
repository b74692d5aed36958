"""Writes the reference for the commands, Python and C++. generate_options.cpp writes options.md."""

import argparse
import sys
from pathlib import Path

from manual import REFERENCE, ROOT, command_page, cpp_pages, python_page


def reference(installation: Path) -> dict[Path, str]:
    sources = {
        "each command's --help": {command_page.PAGE: command_page.text(installation)},
        "the docstrings in python/stoker/": {python_page.PAGE: python_page.text()},
        "the comments of the headers": cpp_pages.texts(installation),
    }
    return {
        page: f"<!-- `./run generate` writes this file from {source}. -->\n\n{text}\n"
        for source, pages in sources.items()
        for page, text in pages.items()
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("installation", type=Path, help="the prefix of `cmake --install`")
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if stale")
    arguments = parser.parse_args()

    pages = reference(arguments.installation)
    left_over = set(REFERENCE.rglob("*.md")) - set(pages) - {command_page.OPTIONS}
    stale = [page for page, text in pages.items() if not page.exists() or page.read_text() != text]
    for page in [*stale, *sorted(left_over)]:
        name = page.relative_to(ROOT)
        if arguments.check:
            print(f"{name} is stale. Run ./run generate.", file=sys.stderr)
        elif page in left_over:
            page.unlink()
            print(f"Removed {name}", file=sys.stderr)
        else:
            page.parent.mkdir(exist_ok=True)
            page.write_text(pages[page])
            print(f"Wrote {name}", file=sys.stderr)
    return int(arguments.check and bool(stale or left_over))


if __name__ == "__main__":
    sys.exit(main())
