"""Brings the files that the manual links to, outside docs/, into the site.

The links are written for GitHub. On the site each such file or folder gets a page under project/.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

from manual import DOCS, ROOT
from manual.links import links_in

PICTURES = (".jpg", ".png", ".svg")
# The examples have 100 columns.
STYLE = ".md-grid { max-width: 72rem; }\n"
NOT_SEARCHED = "---\nsearch:\n  exclude: true\n---\n\n"


def _shown(path: Path) -> Path:
    """GitHub shows a folder by its README."""
    return path / "README.md" if (path / "README.md").is_file() else path


def _place(path: Path) -> str:
    """Where a file of the project is among the site's sources."""
    path = _shown(path)
    if path.is_relative_to(DOCS) and path.is_file():
        return str(path.relative_to(DOCS))
    # MkDocs leaves out whatever begins with a dot.
    name = re.sub(r"/\.", "/_", f"project/{path.relative_to(ROOT)}")
    return name if path.suffix in (".md", *PICTURES) else f"{name}.md"


def _address(target: Path, page: Path) -> str:
    return posixpath.relpath(_place(target), posixpath.dirname(_place(page)) or ".")


def _is_in_project(path: Path) -> bool:
    return path.is_relative_to(ROOT) and path.exists()


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_file() and path.name[0] != ".")


def _targets(path: Path) -> list[Path]:
    if path.is_dir():
        return _entries(path)
    links = links_in(path) if path.suffix == ".md" else ()
    return [_shown(link.target) for link in links if _is_in_project(link.target)]


def _relinked(page: Path) -> str:
    # MkDocs takes a page's title from its heading only if no comment stands before that.
    text = re.sub(r"\A<!--.*-->\s*", "", page.read_text())
    for link in set(links_in(page)):
        if _is_in_project(link.target) and link.target != page:
            # A line's anchor, such as #L10, is GitHub's alone.
            has_anchor = link.anchor and _shown(link.target).suffix == ".md"
            address = _address(link.target, page) + (f"#{link.anchor}" if has_anchor else "")
            text = text.replace(f"]({link.written})", f"]({address})")
            text = text.replace(f'src="{link.written}"', f'src="{address}"')
    return text


def _content(path: Path) -> str | bytes:
    head = f"{NOT_SEARCHED}# `{path.relative_to(ROOT)}`\n\n"
    if path.is_dir():
        return head + "".join(f"- [`{e.name}`]({_address(e, path)})\n" for e in _entries(path))
    if path.suffix == ".md":
        return _relinked(path)
    if path.suffix in PICTURES:
        return path.read_bytes()
    language = {".h": "cpp", ".txt": "text", "": "text"}.get(path.suffix, path.suffix[1:])
    return f"{head}`````{language}\n{path.read_text()}`````\n"


def on_files(files: Files, config: MkDocsConfig) -> Files:
    found = [*sorted(DOCS.rglob("*.md")), ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"]
    found.append(ROOT / "examples" / "README.md")
    for path in found:  # The list grows as it is walked.
        found += [target for target in dict.fromkeys(_targets(path)) if target not in found]
        if known := files.get_file_from_path(_place(path)):
            if path.suffix == ".md":
                known.content_string = _relinked(path)
        else:
            content, level = _content(path), InclusionLevel.NOT_IN_NAV
            files.append(File.generated(config, _place(path), content=content, inclusion=level))
    files.append(File.generated(config, "style.css", content=STYLE))
    return files


def on_page_content(html: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    """In a table's cell GitHub takes `\\|` for a bar even in code, and MkDocs does not."""
    cell = re.compile(r"<td[ >].*?</td>", re.DOTALL)
    return cell.sub(lambda found: found[0].replace("\\|", "|"), html)
