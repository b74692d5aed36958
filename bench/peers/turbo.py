"""TurboLoader's fused path, which decodes only each crop. It reads a tar of JPEGs."""

import argparse
import io
import itertools
import tarfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import turboloader

from peers import measure
from tfrecord import LabelledImages
from workloads import SIZE


def as_tar(records: LabelledImages, path: Path) -> Path:
    if not path.exists():
        partial = path.with_suffix(".partial")
        with tarfile.open(partial, "w", format=tarfile.USTAR_FORMAT) as tar:
            for index in range(len(records)):
                jpeg, _label = records[index]
                member = tarfile.TarInfo(f"{index:06}.jpg")
                member.size = len(jpeg)
                tar.addfile(member, io.BytesIO(jpeg))
        partial.rename(path)
    with path.open("rb") as file:
        while file.read(1 << 20):  # Into the page cache.
            pass
    return path


def counts(tar: Path, labels: np.ndarray, args: argparse.Namespace) -> Iterator[int]:
    loader = turboloader.DataLoader(
        str(tar),
        batch_size=args.workload.batch_size,
        num_workers=args.workers,
        shuffle=True,
        image_size=SIZE,
        transform=turboloader.ImageNetNormalize(),
        output_format="numpy_chw",
        train_aug=True,
        antialias=args.antialias,
    )
    for epoch in itertools.count():
        loader.set_epoch(epoch)
        for _images, facts in loader:
            yield len(labels[facts["indices"]])


if __name__ == "__main__":
    parser = measure.parser(__doc__, workers=measure.CORES)
    parser.add_argument("--antialias", action="store_true")
    args = parser.parse_args()
    records = LabelledImages(args.workload.files(args.data_dir))
    tar = as_tar(records, args.data_dir / args.workload.data / "all.tar")
    labels = np.array([records[index][1] for index in range(len(records))])
    del records
    measure.report(counts(tar, labels, args), args.seconds)
    measure.leave()
