"""Runs the tests that use a GPU where there is one. Both frameworks report in JUnit's XML."""

import collections
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

from kit import ROOT, KitError, machine
from kit.context import Context
from kit.report import Part
from settings import BUILD
from targets import Verdict


def outcomes(file: Path) -> dict[str, dict[str, str]]:
    """For "passed", "failed" and "skipped": each such test's name, with what it said."""
    found: dict[str, dict[str, str]] = {"passed": {}, "failed": {}, "skipped": {}}
    for case in ElementTree.parse(file).iter("testcase"):
        marks = [mark for tag in ("failure", "error", "skipped") for mark in case.findall(tag)]
        outcome = "passed" if not marks else "skipped" if marks[0].tag == "skipped" else "failed"
        # GoogleTest puts the place in the source on a first line.
        said = marks[0].get("message", "").strip() if marks else ""
        reason = said.rpartition("\n")[2] if outcome == "skipped" else said
        found[outcome][f"{case.get('classname')}.{case.get('name')}"] = reason
    return found


def verdict(title: str, found: Mapping[str, Mapping[str, str]]) -> Verdict:
    """Tests that were all skipped have shown nothing, so they do not count as met."""
    counts = [
        f"{len(found[outcome])} {outcome}" for outcome in ("passed", "failed") if found[outcome]
    ]
    for reason, count in collections.Counter(found["skipped"].values()).items():
        counts.append(f"{count} skipped ({reason})" if reason else f"{count} skipped")
    met = "failed" if found["failed"] else "yes" if found["passed"] else "skipped"
    return Verdict(title, "Pass", ", ".join(counts) or "no test ran", met)


@dataclass(frozen=True)
class Suite:
    name: str
    title: str
    words: Sequence[object]
    # The XML file's path is joined to this.
    report_flag: str
    variables: Mapping[str, str]

    def run(self, context: Context, part: Part) -> None:
        file = context.logs / f"{self.name}.xml"
        file.unlink(missing_ok=True)
        status = context.call(self.name, [*self.words, f"{self.report_flag}{file}"], self.variables)
        ended = f"{self.title} ended with the status {status}"
        if not file.is_file():
            raise context.failure(self.name, f"{ended}, and wrote no report")
        part.details[self.name] = found = outcomes(file)
        row = verdict(self.title, found)
        # A program can pass its tests, and then crash as it ends.
        part.rows.append(row if status == 0 else replace(row, met="failed"))
        context.save()
        if failed := found["failed"]:
            head = f"{len(failed)} failed. See {context.log(self.name)}"
            raise KitError("\n".join([head, *failed]))
        if status != 0:
            raise context.failure(self.name, ended)


def accelerator(context: Context, part: Part) -> None:
    words = [BUILD / "tests" / "accelerator" / "accelerator_test"]
    variables = {"STOKER_PHOTOGRAPHS": str(ROOT / "photographs")}
    suite = Suite("accelerator", "The trainer's tests", words, "--gtest_output=xml:", variables)
    suite.run(context, part)


def loaders(context: Context, part: Part) -> None:
    machine.require_modules("pytest")
    # The machine's own plug-ins could reorder the tests, or fail to load.
    variables = {**context.python_variables, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    problems = []
    for module, framework in (("torch", "PyTorch"), ("jax", "JAX")):
        title = f"The {framework} loader's tests"
        if not machine.has_module(module):
            part.rows.append(Verdict(title, "Pass", f"{framework} is not installed", "skipped"))
            continue
        file = ROOT / "tests" / "python" / f"{module}_gpu_test.py"
        words = [sys.executable, "-P", "-m", "pytest", "-v", "-p", "no:cacheprovider", file]
        try:
            Suite(module, title, words, "--junit-xml=", variables).run(context, part)
        except KitError as error:
            problems.append(str(error))
    if problems:
        raise KitError("\n".join(problems))
