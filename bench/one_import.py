"""`stoker.torch.DataLoader` beside PyTorch's, in a script of which only the import differs."""

import functools

from install import install, python
from settings import BENCH, Settings
from trials import Command, Figures, MissingError, Results, Trial, run
from workloads import PHOTOS

# Each case of peers/one_import.py, with its title and the ratio that it aims for. Level is 0.95.
CASES = {
    "folder": ("ImageFolder", 4),
    "folder-python": ("ImageFolder with a Python function", 2),
    "python-1ms": ("Python, 1 ms a sample", 0.95),
    "python-10us": ("Python, 10 µs a sample", 0.95),
    "tensors": ("TensorDataset", 10),
}


def write_folder(s: Settings) -> None:
    """The photos, as a file each."""
    import tfrecord  # It needs crc32c, which those who only read the targets may lack.

    images = tfrecord.LabelledImages(PHOTOS.files(s.data_dir))
    for index in range(len(images)):
        image, label = images[index]
        file = s.scratch_dir / "folder" / str(label) / f"{index}.jpg"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(image)


def measure(s: Settings, case: str, loader: str, _: Results) -> Figures:
    if not install("python"):
        raise MissingError("the wheel could not be installed")
    folder = s.scratch_dir / "folder"
    if not folder.exists():
        write_folder(s)
    words = [str(python("python")), "-m", "peers.one_import", case, loader]
    words += [f"--folder={folder}", f"--seconds={s.seconds}"]
    return run(Command(words, s.seconds, {"PYTHONPATH": str(BENCH), "PYTHONNOUSERSITE": "1"}))


def one_import(s: Settings) -> list[Trial]:
    return [
        Trial(f"{case}/{loader}", PHOTOS, functools.partial(measure, s, case, loader))
        for case in CASES
        for loader in ("pytorch", "stoker")
    ]
