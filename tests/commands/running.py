"""Runs the programs that `./run build` made, on data that is made here."""

import contextlib
import glob
import json
import os
import re
import signal
import struct
import subprocess
import time
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from tensorboard.summary.writer.record_writer import RecordWriter

BUILD = Path(__file__).parents[2] / "build"
STOKER = str(BUILD / "stoker")
MPIRUN = re.search("STOKER_MPIRUN:FILEPATH=(.*)", (BUILD / "CMakeCache.txt").read_text())[1]


# mpirun listens on every interface, so where that is allowed the programs get only a loopback one.
_ALONE = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
ISOLATED = (
    _ALONE if subprocess.call(["env", *_ALONE, "true"], stderr=subprocess.DEVNULL) == 0 else []
)


def mpirun(count):
    options = (
        "--allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl self,vader"
    )
    return [MPIRUN, "-n", str(count), *options.split()]


def run(*arguments, launcher=(), **options):
    command = [*ISOLATED, *launcher, STOKER, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def stoker(*arguments, **options):
    """The command's report, with its standard error under "notices". It must succeed."""
    done = run(*arguments, "--json", **options)
    assert done.returncode == 0, done.stderr
    return {**json.loads(done.stdout), "notices": done.stderr}


class Background:
    """A run that has taken its first step by the time that this is entered."""

    def __init__(self, *arguments, launcher=()):
        command = [*ISOLATED, *launcher, STOKER, *map(str, arguments), "--log_every_n_steps=1"]
        self.log = Path(f"log-{time.monotonic_ns()}")
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command, stdout=log, stderr=log, stdin=subprocess.DEVNULL
            )

    def __enter__(self):
        self.wait_for("\nstep ")
        return self

    def __exit__(self, *_):
        for pid in [*self.workers(), self.process.pid] if self.process.poll() is None else []:
            os.kill(pid, signal.SIGKILL)
        self.process.wait()

    def wait_for(self, text):
        deadline = time.monotonic() + 60
        while text not in self.log.read_text():
            alive = self.process.poll() is None and time.monotonic() < deadline
            assert alive or text in self.log.read_text(), self.log.read_text()
            time.sleep(0.002)

    def workers(self):
        """The ids of the processes below this one that have no children of their own."""

        def leaves(pid):
            children = []
            for path in glob.glob(f"/proc/{pid}/task/*/children"):  # noqa: PTH207 (Path.glob can raise)
                with contextlib.suppress(OSError):  # A thread can end meanwhile.
                    children += map(int, Path(path).read_text().split())
            return [leaf for child in children for leaf in leaves(child) or [child]]

        return leaves(self.process.pid)

    def end(self):
        return self.process.wait(timeout=60), self.log.read_text()


def _field(number, payload):
    size, length = len(payload), b""
    while size >= 128:
        length, size = length + bytes([size & 127 | 128]), size >> 7
    return bytes([number << 3 | 2]) + length + bytes([size]) + payload


def example(encoded, kind, label, **other_labels):
    features = {
        b"image/encoded": _field(1, _field(1, encoded)),
        b"image/format": _field(1, _field(1, kind)),
        b"image/class/label": _field(3, _field(1, struct.pack("B", label))),
    }
    for name, other in other_labels.items():
        features[name.encode()] = _field(3, _field(1, struct.pack("B", other)))
    return _field(1, b"".join(_field(1, _field(1, k) + _field(2, v)) for k, v in features.items()))


def write_tfrecord(path, examples):
    Path(path).parent.mkdir(exist_ok=True)
    with Path(path).open("wb") as file:
        for record in examples:
            RecordWriter(file).write(record)


def write_records(folder, sizes, side=8, bad=()):
    """Noise in which a class's own row is bright. The records in `bad` hold no image."""
    random = np.random.default_rng(0)
    numbers = iter(range(sum(sizes)))

    def record(number):
        pixels = random.integers(0, 100, (side, side), np.uint8)
        pixels[number % 4] = 255
        return example(pixels.tobytes(), b"png" if number in bad else b"raw", number % 4)

    for shard, size in enumerate(sizes):
        write_tfrecord(f"{folder}/train-{shard}", [record(next(numbers)) for _ in range(size)])


def write_script(path, *layers):
    torch.manual_seed(0)
    module = torch.jit.script(torch.nn.Sequential(torch.nn.Flatten(), *layers))
    module.save(path)
    return module


def arrays(report, part=""):
    return safetensors.numpy.load_file(report["checkpoint"].replace(".json", f"{part}.safetensors"))


def files_of(report):
    """The bytes of the last checkpoint's arrays."""
    last = Path(report["checkpoint"])
    return {path.name: path.read_bytes() for path in last.parent.glob(f"{last.stem}.*safetensors")}
