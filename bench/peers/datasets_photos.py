"""Hugging Face's `datasets` on photos in Parquet, under PyTorch's DataLoader."""

import argparse
from collections.abc import Iterator
from typing import Any

import datasets
from torch.utils.data import DataLoader, RandomSampler

from peers import measure, torchvision_images


def photos(args: argparse.Namespace) -> Any:
    """The library copies the Parquet files into Arrow files of its own, once, and maps those."""
    files = [str(file) for file in args.workload.files(args.data_dir)]
    table = datasets.Dataset.from_parquet(files, cache_dir=str(args.data_dir / "datasets-cache"))
    transform = torchvision_images.steps(args.workload, args.pillow)

    def decoded(image: Any) -> Any:
        return image if args.pillow else torchvision_images.decoded(image["bytes"])

    def prepare(rows: dict[str, Any]) -> dict[str, Any]:
        return {**rows, "image": [transform(decoded(image)) for image in rows["image"]]}

    return table.cast_column("image", datasets.Image(decode=args.pillow)).with_transform(prepare)


def counts(table: Any, args: argparse.Namespace) -> Iterator[int]:
    sampler = RandomSampler(table, num_samples=len(table) * 10**6)
    loader = DataLoader(table, args.workload.batch_size, sampler=sampler, num_workers=args.workers)
    for batch in loader:
        yield len(batch["image"])


if __name__ == "__main__":
    parser = measure.parser(__doc__, workers=measure.CORES)
    parser.add_argument("--pillow", action="store_true", help="has the column decode itself")
    args = parser.parse_args()
    measure.report(counts(photos(args), args), args.seconds)
