"""Prints what PyTorch finds, as JSON. It has a process of its own, which leaves the GPU free."""

import json
import warnings
from pathlib import Path

import torch


def loaded_libraries() -> list[Path]:
    lines = (line.split(maxsplit=5) for line in Path("/proc/self/maps").read_text().splitlines())
    return sorted({Path(words[5]) for words in lines if len(words) == 6 and ".so" in words[5]})


def survey() -> dict[str, object]:
    with warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always")
        count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if torch.version.cuda is None:
        reason = "this PyTorch was built without CUDA"
    else:
        reason = str(complaints[0].message) if complaints else "PyTorch finds none"
    libraries = loaded_libraries()
    cuda = [path for path in libraries if path.name.startswith(("libcu", "libnv", "libnccl"))]
    return {
        "version": str(torch.__version__),
        "folder": str(Path(torch.__file__).parent),
        "gpus": [torch.cuda.get_device_name(index) for index in range(count)],
        "why_no_gpu": None if count else reason,
        "cuda_folders": sorted({str(path.parent) for path in cuda}),
        "cxx_runtime": next(str(path) for path in libraries if path.name.startswith("libstdc++")),
    }


if __name__ == "__main__":
    print(json.dumps(survey()))
