"""The GPU kit: `pack` makes it, and `main` is its script `check`. README.md describes both.

An unpacked kit has the checkout's layout, so the modules of bench/ work in it as they are.
"""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


class KitError(Exception):
    """The message is for the user, and says what to do."""
