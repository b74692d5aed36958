"""Data that strains memory or the start of a run: large pictures, large records, many records."""

import io
import random
import tarfile
from pathlib import Path

from PIL import Image

import tfrecord

SHARDS = 1024
RECORDS_IN_SHARD = 1251


def write_huge_pictures(folder: Path) -> None:
    """Pictures of 24 megapixels, and progressive ones of 6, which are decoded whole."""
    picture = Image.merge("RGB", [Image.effect_noise((750, 500), 40 + 9 * c) for c in range(3)])
    huge = picture.resize((6000, 4000), Image.Resampling.BICUBIC)
    (folder / "a").mkdir()
    huge.save(folder / "a" / "0.jpg", quality=90)
    huge.quantize(16).convert("RGB").save(folder / "a" / "1.png", compress_level=1)
    huge.reduce(2).save(folder / "a" / "2.jpg", quality=90, progressive=True)
    (folder / "b").mkdir()
    for copy in range(20):
        for file in (folder / "a").iterdir():
            (folder / "b" / f"{copy}-{file.name}").hardlink_to(file)


def write_huge_members(folder: Path) -> None:
    """Each sample has a small picture, and 12 MB beside it, as a video would be."""
    jpeg = io.BytesIO()
    Image.effect_noise((256, 256), 40).save(jpeg, "JPEG")
    files = {"jpg": jpeg.getvalue(), "bin": random.Random(0).randbytes(12_000_000), "cls": b"0"}
    first = folder / "train-00000.tar"
    with tarfile.open(first, "w") as tar:
        for sample in range(4):
            for ending, content in files.items():
                member = tarfile.TarInfo(f"{sample}.{ending}")
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
    for shard in range(1, 32):
        (folder / f"train-{shard:05}.tar").hardlink_to(first)


def write_many_records(folder: Path) -> None:
    """As many shards and records as ImageNet has, of 1 KB each."""
    features: dict[str, bytes | int] = {
        "image/encoded": bytes(1024),
        "image/format": b"raw",
        "image/width": 32,
        "image/height": 32,
        "image/class/label": 0,
    }
    first = folder / f"train-00000-of-{SHARDS:05}"
    first.write_bytes(tfrecord.framed(tfrecord.example(features)) * RECORDS_IN_SHARD)
    for shard in range(1, SHARDS):
        (folder / f"train-{shard:05}-of-{SHARDS:05}").hardlink_to(first)
