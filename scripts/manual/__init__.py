"""Makes the manual: `generate` writes the reference, and `mkdocs_hooks` completes the site."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
REFERENCE = DOCS / "reference"
