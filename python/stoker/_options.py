"""A loader's options, which are the command line's input flags."""

import difflib
import os
from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

from stoker._arguments import Auto, Epochs, Path, Paths, paths
from stoker._errors import ConfigError


class ReadingOptions(TypedDict, total=False):
    """`stoker inspect --help` explains each. One that is None keeps its default."""

    format: str | None
    layout: Literal["auto", "plain"] | None
    labels_file: Path | None
    max_record_size: int | str | None
    max_decompressed_size: int | str | None
    max_expansion: int | None
    max_nesting: int | None
    http_timeout: float | None
    http_retries: int | None
    http_header: str | Sequence[str] | None


class Options(ReadingOptions, total=False):
    """`stoker dump --help` explains each. One that is None keeps its default."""

    config: Path | None

    data_weights: Sequence[float] | None
    dataset_dir: Path | None
    dataset_name: str | None
    dataset_split_name: str | None
    split: str | None
    validation_split: float | None
    split_by: Literal["content", "name"] | None
    labels_offset: int | None
    num_classes: int | None
    on_error: Literal["fail", "skip"] | None
    max_errors: int | None
    max_pixels: int | None

    features: str | Sequence[str] | None
    bucket_boundaries: Sequence[int] | None
    bucket_by: str | None

    preprocessing_name: str | None
    image_size: int | None
    train_image_size: int | None
    eval_image_size: int | None
    is_training: bool | None
    seed: int | None
    shuffle: bool | Literal["global"] | None
    num_epochs: Epochs | None
    interleave: int | None
    common_queue_min: int | None
    drop_remainder: bool | None
    num_clones: int | None
    worker_replicas: int | None
    task: int | None
    shard: Literal["records", "files"] | None

    use_grayscale: bool | None
    interpolation: Literal["bilinear", "bicubic"] | None
    resize: Literal["stretch", "shrink", "none"] | None
    crop_pct: float | None
    mean: float | Sequence[float] | None
    std: float | Sequence[float] | None
    flip: bool | None
    auto_augment: Literal["rand_augment", "trivial_augment", "none"] | None
    ra_num_ops: int | None
    ra_magnitude: int | None
    color_jitter: float | None
    random_erasing: float | None
    output_dtype: Literal["float32", "float16", "bfloat16", "uint8"] | None
    channels_last: bool | None
    dct_scaling: bool | None
    fast_idct: bool | None
    exif_orientation: bool | None
    background: str | None
    bits_in_use: int | None
    mixup_alpha: float | None
    cutmix_alpha: float | None

    cache: Path | None
    cache_image_size: int | None

    down_sample: int | None
    diff_focus_min: float | None
    diff_focus_slope: float | None
    diff_focus_q_weight: float | None
    diff_focus_pol_scale: float | None
    num_chunks: int | None
    sort_type: Literal["mtime", "number", "name"] | None
    watch: bool | None
    input_format: int | None

    num_readers: Auto | None
    num_preprocessing_threads: Auto | None
    common_queue_capacity: int | None
    prefetch_capacity: Auto | None
    memory_budget: int | str | None


# What those who come from PyTorch's DataLoader are likely to pass.
_ADVICE = {
    "num_workers": "Leave it out: a loader uses all the cores, on threads.",
    "persistent_workers": "Leave it out: there are no worker processes.",
    "pin_memory": "Leave it out: stoker.torch.Loader pins the batches for a GPU as its device.",
    "prefetch_factor": "It is prefetch_capacity here.",
    "drop_last": "It is drop_remainder here.",
    "sampler": "Leave it out: the loader shuffles, and takes its own rank's share.",
    "collate_fn": "The loader's map calls a function on each batch.",
    "transform": "See preprocessing_name, and stoker.read for a recipe of your own.",
    "train": "It is split here.",
    "rank": "It is task here.",
    "world_size": "It is worker_replicas here.",
}


def _unknown(name: str) -> ConfigError:
    nearest = difflib.get_close_matches(name, ["batch_size", *Options.__annotations__], n=1)
    advice = _ADVICE.get(name) or (f"Did you mean {nearest[0]}?" if nearest else Options.__doc__)
    return ConfigError(f"a loader has no option {name!r}. {advice}")


def as_flags(data: Paths | None, options: Mapping[str, object]) -> list[str]:
    flags = [] if data is None else [f"--data={path}" for path in paths(data)]
    for name, value in options.items():
        if name != "batch_size" and name not in Options.__annotations__:
            raise _unknown(name)
        if name == "http_header" and isinstance(value, Sequence) and not isinstance(value, str):
            flags += [f"--{name}={header}" for header in value]  # A header may hold commas.
            continue
        if isinstance(value, os.PathLike):
            value = os.fsdecode(value)
        elif isinstance(value, Sequence) and not isinstance(value, str):
            value = ",".join(map(str, value))
        elif name == "output_dtype":  # Also numpy.float16 and torch.float16.
            value = value and getattr(value, "__name__", str(value).removeprefix("torch."))
        if value is not None:
            flags.append(f"--{name}={value}")
    return flags
