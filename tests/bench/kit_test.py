"""The logic of the GPU kit's `check`, with stand-ins for the programs that it runs."""

import contextlib
import dataclasses
import io
import json
import os
import sys
import tempfile
import unittest
import zipfile
from pathlib import Path
from unittest import mock

import training
from kit import KitError, benchmark, build, environment, machine, main, staging, suites
from kit.context import Context
from kit.report import Part, Report
from settings import Settings
from targets import Verdict
from trials import TrialError

SETUP = {"notes": ["On a machine."]}


class InAFolder(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.enterContext(contextlib.redirect_stderr(io.StringIO()))

    def write(self, name, content):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(content)
        return self.folder / name

    def context(self, gpus=(), **changes):
        torch = machine.Torch("2.10.0", "torch", list(gpus), None, [], "")
        usual = Context(torch, {}, self.folder, self.folder, None, 10, 2, True, True, lambda: None)
        return dataclasses.replace(usual, **changes)


class Machine(InAFolder):
    def test_a_core_counts_once_and_sockets_fill_one_by_one(self):
        # Two sockets, whose cores are numbered in turn, with two threads each.
        for cpu in range(8):
            self.write(f"cpu{cpu}/topology/physical_package_id", f"{cpu % 2}\n")
            self.write(f"cpu{cpu}/topology/thread_siblings_list", f"{cpu % 4},{cpu % 4 + 4}\n")
        self.assertEqual(machine.physical_cores(range(8), self.folder), [0, 2, 1, 3])
        self.assertEqual(machine.physical_cores({1, 5, 6}, self.folder), [6, 1])

    def test_without_a_topology_each_thread_is_a_core(self):
        self.assertEqual(machine.physical_cores({3, 1}, self.folder), [1, 3])

    def test_an_old_glibc_and_another_python_are_refused(self):
        python = "{}.{}".format(*sys.version_info)
        self.enterContext(mock.patch("platform.machine", lambda: "x86_64"))
        self.enterContext(mock.patch("platform.libc_ver", lambda: ("glibc", "2.28")))
        machine.require_platform({"glibc": "2.9", "python": python})
        with self.assertRaisesRegex(KitError, r"has glibc 2\.28, .* need 2\.34"):
            machine.require_platform({"glibc": "2.34", "python": python})
        with self.assertRaisesRegex(KitError, r"Set PYTHON to a Python 3\.1 "):
            machine.require_platform({"glibc": "2.28", "python": "3.1"})

    def test_the_newest_cxx_runtime_is_taken_with_its_own_unwinder(self):
        old = self.write("old/libstdc++.so.6", "\0GLIBCXX_3.4\0GLIBCXX_3.4.9\0")
        new = self.write("new/libstdc++.so.6", "\0GLIBCXX_3.4.9\0GLIBCXX_3.4.30\0")
        self.write("new/libgcc_s.so.1", "")
        for order in ([old, new, self.folder / "absent"], [new, old]):
            environment.link_newest_runtime(order, self.folder / "cxx")
            links = [link.readlink() for link in sorted((self.folder / "cxx").iterdir())]
            self.assertEqual(links, [new.with_name("libgcc_s.so.1"), new])

    def test_wheels_fill_in_only_what_the_machine_lacks(self):
        program = self.write("program", "")
        program.chmod(0o755)
        for name in ("stoker", "json", "not_installed"):
            with zipfile.ZipFile(self.folder / f"{name}-1-py3-none-any.whl", "w") as wheel:
                wheel.write(program, f"{name}/bin/program")
        folders = environment.unpack_wheels(self.folder, self.folder / "site")
        self.assertEqual([folder.name for folder in folders], ["not_installed", "stoker"])
        self.assertTrue(os.access(folders[1] / "stoker" / "bin" / "program", os.X_OK))

    def test_a_trainer_that_would_fall_back_on_the_cpu_is_a_problem(self):
        self.assertIsNone(build.gpu_problem([], []))
        self.assertIsNone(build.gpu_problem(["H100"], [""]))
        self.assertRegex(build.gpu_problem(["H100"], []), "H100.*finds no GPU")
        self.assertRegex(build.gpu_problem(["H100"], ["no kernel image"]), "no kernel image")


class Parts(InAFolder):
    def test_a_part_runs_alone_but_for_the_build_that_it_needs(self):
        self.assertEqual(main.plan(["scaling", "loaders"]), ["loaders", "scaling"])
        self.assertEqual(main.plan(["lc0"]), ["build", "lc0"])
        self.assertEqual(main.plan([]), list(main.PARTS))

    def test_a_failed_build_stops_only_the_parts_that_need_it(self):
        report, ran = Report(self.folder, SETUP, list(main.PARTS)), []
        main.run_part("build", mock.Mock(side_effect=KitError("no g++\nmore")), None, report)
        for name in ("lc0", "scaling"):
            main.run_part(name, lambda *_, name=name: ran.append(name), None, report)
        saved = json.loads(report.json_file.read_text())["parts"]
        self.assertEqual([part["status"] for part in saved.values()], ["failed", "failed", "done"])
        self.assertEqual(ran, ["scaling"])
        self.assertRegex(report.table_file.read_text(), r"\| build .*\| no g\+\+ +\| failed \|")

    def test_a_part_that_is_interrupted_stays_unfinished(self):
        report = Report(self.folder, SETUP, list(main.PARTS))
        with self.assertRaises(KeyboardInterrupt):
            main.run_part("scaling", mock.Mock(side_effect=KeyboardInterrupt), None, report)
        self.assertRegex(report.table_file.read_text(), r"\| scaling .*\| unfinished \|")

    def test_results_add_up_only_on_one_machine(self):
        first = Report(self.folder, SETUP, ["lc0"])
        first.parts["lc0"] = Part("done", 1, None, [Verdict("Waiting", "< 1%", "0%", "yes", 0)])
        first.save()
        self.assertEqual(Report(self.folder, SETUP, ["lc0"]).parts, first.parts)
        self.assertEqual(Report(self.folder, {"notes": ["On another."]}, ["lc0"]).parts, {})
        self.assertIn("Waiting", (self.folder / "results-before.json").read_text())

    def test_an_archive_that_is_too_large_is_not_left_behind(self):
        self.write("kit/noise", os.urandom(2000).hex())
        with self.assertRaisesRegex(KitError, "must stay under"):
            staging.write_archive(self.folder / "kit", self.folder / "kit.tar.gz", max_bytes=1000)
        self.assertEqual([path.name for path in self.folder.iterdir()], ["kit"])


class Suites(InAFolder):
    PASSED = '<testcase classname="A" name="passes"/>'
    SKIPPED = '<testcase classname="A" name="skips"><skipped message="a.cpp:4&#10;no GPU&#10;"/></testcase>'  # noqa: E501
    FAILED = '<testcase classname="A" name="fails"><failure message="1 is not 2"/></testcase>'

    def row_of(self, cases, status=0, problem=None):
        script = "import sys; open(sys.argv[2], 'w').write(sys.argv[1]); sys.exit(%d)"
        words = [sys.executable, "-c", script % status, f"<testsuite>{cases}</testsuite>"]
        part = Part()
        with self.assertRaisesRegex(KitError, problem) if problem else contextlib.nullcontext():
            suites.Suite("a", "The tests", words, "", {}).run(self.context(), part)
        return part.rows[0].measured, part.rows[0].met

    def test_skips_are_shown_with_their_reasons(self):
        found = self.row_of(self.PASSED + self.SKIPPED)
        self.assertEqual(found, ("1 passed, 1 skipped (no GPU)", "yes"))
        self.assertEqual(self.row_of(self.SKIPPED)[1], "skipped")

    def test_a_failure_is_named(self):
        found = self.row_of(self.PASSED + self.FAILED, 1, problem=r"A\.fails")
        self.assertEqual(found, ("1 passed, 1 failed", "failed"))

    def test_a_crash_after_the_report_fails(self):
        self.assertEqual(self.row_of(self.PASSED, 9, problem="status 9"), ("1 passed", "failed"))


class Benchmark(InAFolder):
    def measure(self, name, context, answer):
        """`answer` gives a program's figures from its flags. Returns the rows and all the flags."""
        asked = []

        def run(command):
            flags = dict(word.partition("=")[::2] for word in command.words if word[:2] == "--")
            asked.append(flags | {"cores": command.cores})
            return answer(asked[-1])

        settings = Settings(Path("stoker"), self.folder, self.folder, context.seconds)
        prepared = mock.Mock(side_effect=lambda *_: contextlib.nullcontext(settings))
        part = Part()
        with (
            mock.patch.multiple(benchmark, run=run, prepared=prepared, usable_cores=lambda _: 12),
            mock.patch.multiple(machine, has_module=bool, physical_cores=lambda _: list(range(6))),
            mock.patch.object(training, "run", run),
        ):
            main.PARTS[name](context, part)
        return [(row.value, row.met) for row in part.rows], asked

    @staticmethod
    def training_rates(flags):
        rate = 2560 if "--train_dir" in flags else 2560 if "--resident" in flags else 2048
        return {"samples_per_second": rate, "input_wait_fraction": 0.02}

    def test_on_a_gpu_both_sides_have_bfloat16_and_256_rows(self):
        rows, asked = self.measure("resnet50", self.context(["H100"]), self.training_rates)
        self.assertEqual(rows, [(1, "yes"), (1.25, "yes"), (0.02, "no")])
        for flags in asked:
            precision = flags.get("--mixed_precision", flags.get("--precision"))
            device = flags.get("--devices", flags.get("--device"))
            self.assertEqual((flags["--batch_size"], precision), ("256", "bfloat16"))
            self.assertIn(device, ("0", "cuda"))
        # A short run, and then two of a first step and ten seconds.
        steps = [flags["--max_number_of_steps"] for flags in asked if "--train_dir" in flags]
        self.assertEqual(steps, ["12", "101", "101"])

    def test_the_small_model_must_be_half_as_fast_again(self):
        rows, _ = self.measure("resnet18", self.context(["H100"]), self.training_rates)
        self.assertEqual(rows, [(1, ""), (1.25, "no"), (0.02, "")])

    def test_training_is_not_judged_without_a_gpu_or_unoptimised(self):
        for context, met in (
            (self.context(["H100"]), "no"),
            (self.context(), "no GPU"),
            (self.context(["H100"], optimise_trainer=False), "unoptimised"),
            (self.context(["H100"], pipeline_is_optimised=False), "unoptimised"),
        ):
            rows, _ = self.measure("lc0", context, self.training_rates)
            self.assertEqual(rows[1], (0.02, met))

    def test_scaling_is_by_physical_cores_and_needs_no_gpu(self):
        def rate(flags):
            return {"samples_per_second": {1: 100, 2: 190, 4: 340}.get(len(flags["cores"]), 480)}

        with mock.patch.object(benchmark, "CORES", list(range(12))):
            rows, asked = self.measure("scaling", self.context(repeats=1), rate)
        self.assertEqual([len(flags["cores"]) for flags in asked], [1, 2, 4, 6, 12])
        self.assertEqual([met for _, met in rows], ["", "yes", "yes", "no", ""])
        self.assertAlmostEqual(rows[3][0], 0.8)

    def test_a_run_that_fails_fails_its_part(self):
        with self.assertRaisesRegex(KitError, "stoker failed: out of memory"):
            self.measure("lc0", self.context(), mock.Mock(side_effect=TrialError("out of memory")))

    def test_no_turn_begins_that_would_end_after_the_parts_time(self):
        clock, saves = [0], mock.Mock()

        def slowly(flags):
            clock[0] += 100
            return self.training_rates(flags)

        with mock.patch("time.monotonic", lambda: clock[0]):
            self.measure("lc0", self.context(repeats=9, save=saves), slowly)
        self.assertEqual((clock[0], saves.call_count), (400, 3))
