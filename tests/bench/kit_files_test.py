"""The GPU kit's files, made from this build. They must be enough on a bare machine."""

import json
import os
import re
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

from kit import build, staging

BUILD = Path(os.environ["STOKER_BUILD_DIR"])
INCLUDE = Path(staging.cache_entry(BUILD, "STOKER_KIT_INCLUDE_DIR"))
LIBTORCH = Path(staging.cache_entry(BUILD, "STOKER_TORCH_CPU"))


def output(*words, **options):
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@unittest.skipUnless((INCLUDE.parent / "conda-meta").is_dir(), "a kit is made with conda")
class Files(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.kit = Path(cls.enterClassContext(tempfile.TemporaryDirectory())) / "a kit"
        staging.add_sources(cls.kit)
        staging.add_prebuilt(cls.kit, BUILD)

    def test_the_program_loads_nothing_from_elsewhere_but_glibc(self):
        program = self.kit / "bin" / "stoker"
        loaded = dict(re.findall(r"(\S+) => (.*)", output("ldd", program, env={})))
        elsewhere = [name for name, path in loaded.items() if not path.startswith(str(self.kit))]
        self.assertIn("libstdc++.so.6", loaded)
        self.assertEqual([n for n in elsewhere if not re.match(r"lib(c|m|dl|rt|pthread)\.", n)], [])
        self.assertIn("stoker", output(program, "--version"))

    def test_the_libraries_have_their_licences(self):
        for name, words in {
            "libjpeg-turbo": "based in part on the work of the Independent JPEG Group",
            "tbb": "Apache License",
            "libstdcxx": "GCC RUNTIME LIBRARY EXCEPTION",
            "gtest": "Google Inc.",
            "nlohmann_json": "Niels Lohmann",
        }.items():
            texts = "".join(path.read_text() for path in (self.kit / "licenses" / name).iterdir())
            self.assertIn(words, texts, name)

    @unittest.skipUnless(LIBTORCH.is_file(), "this build has no libtorch")
    def test_the_kit_has_every_target_and_header_that_its_build_needs(self):
        """Compiling would take minutes, so this stops after the preprocessor."""
        folder = self.kit / "build"
        cmake, ninja = (
            staging.cache_entry(BUILD, f"CMAKE_{n}") for n in ("COMMAND", "MAKE_PROGRAM")
        )
        compiler = json.loads((BUILD / "compile_commands.json").read_text())[0]["command"]
        output(
            *(cmake, "-S", self.kit / "kit", "-B", folder, "-GNinja", "-DCMAKE_BUILD_TYPE=Release"),
            f"-DCMAKE_MAKE_PROGRAM={ninja}",
            f"-DCMAKE_CXX_COMPILER={shlex.split(compiler)[0]}",
            f"-DCMAKE_PREFIX_PATH={LIBTORCH.parent.parent}",
            *("-DCMAKE_UNITY_BUILD_BATCH_SIZE=0", "-DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON"),
            env={"PATH": os.environ["PATH"]},
        )
        headers = set()
        for command in output(ninja, "-C", folder, "-t", "commands", *build.TARGETS).splitlines():
            if " -MD " in command and (words := shlex.split(command))[-2] == "-c":
                listing = output(*words[: words.index("-MD")], "-M", words[-1], cwd=folder)
                headers.update(map(os.path.normpath, shlex.split(listing.replace("\\\n", " "))))
        self.assertIn(str(self.kit / "include" / "gtest" / "gtest.h"), headers)
        outside = {
            Path(h).relative_to(INCLUDE).parts[0] for h in headers if h.startswith(f"{INCLUDE}/")
        }
        self.assertLessEqual(outside, {"ATen", "c10", "caffe2", "torch"})
