"""Turns a loader's options into the command line's input flags."""

import difflib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from stoker._arguments import Paths, paths
from stoker._errors import ConfigError
from stoker._option_types import REPEATABLE, Options

# What those who come from PyTorch's DataLoader are likely to pass.
_ADVICE = {
    "num_workers": "Leave it out: a loader uses all the cores, on threads.",
    "persistent_workers": "Leave it out, or use stoker.torch.DataLoader.",
    "pin_memory": "Leave it out: stoker.torch.Loader pins the batches for a GPU as its device.",
    "prefetch_factor": "It is prefetch_capacity here.",
    "drop_last": "It is drop_remainder here.",
    "sampler": "stoker.torch.Loader has it.",
    "collate_fn": "stoker.torch.Loader has it, and map calls a function on each batch.",
    "transform": "stoker.torch.Loader has it. See also preprocessing_name.",
    "train": "It is split here.",
    "rank": "It is task here.",
    "world_size": "It is worker_replicas here.",
}


def _unknown(name: str) -> ConfigError:
    nearest = difflib.get_close_matches(name, ["batch_size", *Options.__annotations__], n=1)
    advice = _ADVICE.get(name) or (
        f"Did you mean {nearest[0]}?" if nearest else "`stoker dump --help` lists them."
    )
    return ConfigError(f"a loader has no option {name!r}. {advice}")


def as_flags(data: Paths | None, options: Mapping[str, object]) -> list[str]:
    flags = [] if data is None else [f"--data={path}" for path in paths(data)]
    for name, value in options.items():
        if name != "batch_size" and name not in Options.__annotations__:
            raise _unknown(name)
        if name in REPEATABLE and isinstance(value, Sequence) and not isinstance(value, str):
            flags += [f"--{name}={each}" for each in value]
            continue
        if name == "config" and isinstance(value, str | os.PathLike):
            value = Path(value).expanduser().absolute()
        if isinstance(value, os.PathLike):
            value = os.fsdecode(value)
        elif isinstance(value, Sequence) and not isinstance(value, str):
            value = ",".join(map(str, value))
        elif name == "output_dtype":  # Also numpy.float16 and torch.float16.
            value = value and getattr(value, "__name__", str(value).removeprefix("torch."))
        if value is not None:
            flags.append(f"--{name}={value}")
    return flags
