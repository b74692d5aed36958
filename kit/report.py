"""The results: one JSON file and one table, which are written again whenever there is news."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import tables
from targets import Verdict

VERSION = 1


@dataclass
class Part:
    # A part that misses a target is still done. One that was interrupted stays unfinished.
    status: Literal["unfinished", "done", "failed"] = "unfinished"
    seconds: float = 0
    problem: str | None = None
    rows: list[Verdict] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)


class Report:
    """It keeps the parts of earlier runs, if they were of the same kit on the same machine."""

    def __init__(self, folder: Path, setup: Mapping[str, Any], order: Sequence[str]) -> None:
        self.json_file, self.table_file = folder / "results.json", folder / "results.md"
        self.setup, self.order = setup, order
        self.parts = self._earlier_parts()

    def _earlier_parts(self) -> dict[str, Part]:
        try:
            earlier = json.loads(self.json_file.read_text())
            if (earlier["version"], earlier["setup"]) == (VERSION, self.setup):
                return {
                    name: Part(**part | {"rows": [Verdict(**row) for row in part["rows"]]})
                    for name, part in earlier["parts"].items()
                }
        except FileNotFoundError:
            return {}
        except (ValueError, KeyError, TypeError):
            pass
        self.json_file.replace(self.json_file.with_name("results-before.json"))
        return {}

    def table(self, names: Sequence[str]) -> str:
        body: list[list[str]] = []
        for name in (name for name in names if name in self.parts):
            part = self.parts[name]
            body += ([name, row.target, row.wanted, row.measured, row.met] for row in part.rows)
            if part.problem or part.status == "unfinished":
                body.append([name, "", "", (part.problem or "").partition("\n")[0], part.status])
        return tables.markdown(["Part", "Check", "Wanted", "Measured", "Met"], body, numeric=())

    def text(self) -> str:
        names = [name for name in self.order if name in self.parts]
        times = ", ".join(f"{name} {self.parts[name].seconds:.0f} s" for name in names)
        ending = f"Time taken: {times}."
        if absent := [name for name in self.order if name not in self.parts]:
            ending += f" Not run: {', '.join(absent)}."
        return "\n\n".join([*self.setup["notes"], self.table(names), ending]) + "\n"

    def save(self) -> None:
        parts = {name: dataclasses.asdict(part) for name, part in self.parts.items()}
        everything = {"version": VERSION, "setup": self.setup, "parts": parts}
        tables.write(self.json_file, json.dumps(everything, indent=1) + "\n")
        tables.write(self.table_file, self.text())
