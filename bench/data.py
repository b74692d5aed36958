"""Makes the workloads' data: TFRecords with TF-Slim's keys, folders, Lc0 chunks and tables."""

import gzip
import io
import random
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from PIL import Image

import chunks
import folder_data
import large_data
import tfrecord
from install import install, python
from settings import BENCH
from trials import MissingError
from workloads import (
    BOXES,
    FILES,
    HUGE_MEMBERS,
    HUGE_PICTURES,
    LARGE,
    LC0,
    MANY_CHUNKS,
    MANY_RECORDS,
    MASKS,
    PHOTO_COUNT,
    PHOTOS,
    TABLE_PHOTOS,
    TEN_TIMES,
    VIEWS,
    Workload,
)

WALLPAPERS = Path("/usr/share/backgrounds")
PHOTO_BYTES = 110_000
PHOTO_LABELS = 10
# It changes with the way that the data is made.
VERSION_FILE = "version-2"
LARGE_COUNT = 256
MAX_SOURCES = 64  # They are all held decoded.
LARGE_WRITERS = {
    HUGE_PICTURES: large_data.write_huge_pictures,
    HUGE_MEMBERS: large_data.write_huge_members,
    MANY_RECORDS: large_data.write_many_records,
}
FOLDER_WRITERS = {
    MASKS: folder_data.write_masks,
    BOXES: folder_data.write_boxes,
    VIEWS: folder_data.write_classes,
}


def example(encoded: bytes, image_format: str, size: tuple[int, int], label: int) -> bytes:
    return tfrecord.example(
        {
            "image/encoded": encoded,
            "image/format": image_format.encode(),
            "image/width": size[0],
            "image/height": size[1],
            "image/class/label": label,
        }
    )


def load_photographs(folder: Path, side: int) -> list[Image.Image]:
    paths = sorted(p for p in folder.rglob("*") if p.suffix.lower() in (".jpg", ".jpeg"))
    if not paths:
        sys.exit(
            f"There is no JPEG under {folder}. Install Debian's lomiri-wallpapers-16.04, or pass "
            "--photos=FOLDER with photographs of your own."
        )
    photographs = []
    for path in random.Random(0).sample(paths, min(len(paths), MAX_SOURCES)):
        with Image.open(path) as file:
            photograph = file.convert("RGB")
        photograph.thumbnail((side, side))
        photographs.append(photograph)
    return photographs


def usual_size(draw: random.Random) -> tuple[int, int]:
    return draw.choices([(500, 375), (500, 333), (375, 500)], weights=[6, 2, 2])[0]


def spread_size(draw: random.Random) -> tuple[int, int]:
    """As in ImageNet: mostly the usual ones, with thumbnails and a long tail of large ones."""
    width, height = usual_size(draw)
    megapixels = draw.choices(
        [None, (0.01, 0.05), (0.2, 0.5), (0.5, 2), (2, 4)], weights=[80, 14, 4, 1.7, 0.3]
    )[0]
    if megapixels is None:
        return width, height
    least, most = megapixels
    scale = (1e6 * least * (most / least) ** draw.random() / (width * height)) ** 0.5
    return round(width * scale), round(height * scale)


def cut(photograph: Image.Image, draw: random.Random, size: tuple[int, int]) -> Image.Image:
    """A random view of that size."""
    width, height = size
    scale = min(photograph.width / width, photograph.height / height) * draw.uniform(0.5, 0.99)
    left = draw.uniform(0, photograph.width - width * scale)
    top = draw.uniform(0, photograph.height - height * scale)
    box = (left, top, left + width * scale, top + height * scale)
    return photograph.resize(size, Image.Resampling.BICUBIC, box)


def encode(image: Image.Image, index: int, quality: int) -> bytes:
    """Most files have Huffman tables of their own, which a decoder must prepare for each."""
    file = io.BytesIO()
    # Counted by rows of the files, so that every file has the same mixture.
    subsampling = "4:2:0" if (index + index // FILES) % 4 == 3 else "4:4:4"
    image.save(file, "JPEG", quality=quality, subsampling=subsampling, optimize=index % 3 > 0)
    return file.getvalue()


def photos(folder: Path) -> Iterator[bytes]:
    """Views of the photographs, labelled by the one that each is cut from."""
    photographs = load_photographs(folder, 2000)
    draw = random.Random(0)

    # Decoding time follows the compressed size, so the quality is chosen to give ImageNet's.
    trial = [cut(photographs[i % len(photographs)], draw, usual_size(draw)) for i in range(120)]

    def miss(quality: int) -> float:
        sizes = (len(encode(image, i, quality)) for i, image in enumerate(trial))
        return abs(statistics.fmean(sizes) - PHOTO_BYTES)

    quality = min([70, 80, 85, 88, *range(90, 101)], key=miss)
    for index in range(PHOTO_COUNT):
        source = draw.randrange(len(photographs))
        image = cut(photographs[source], draw, spread_size(draw))
        yield example(encode(image, index, quality), "jpeg", image.size, source % PHOTO_LABELS)


def large_photos(folder: Path) -> Iterator[bytes]:
    """Views of about 1,500 x 1,125 pixels."""
    photographs = load_photographs(folder, 3000)
    draw = random.Random(0)
    for index in range(LARGE_COUNT):
        width, height = usual_size(draw)
        image = cut(draw.choice(photographs), draw, (3 * width, 3 * height))
        yield example(encode(image, index, 90), "jpeg", image.size, 0)


def small() -> Iterator[bytes]:
    """Fashion-MNIST's training images as raw bytes."""
    script = Path(__file__).resolve().parent.parent / "scripts" / "fashion_mnist.sh"
    found = subprocess.run([script], stdout=subprocess.PIPE, text=True, check=False)
    if found.returncode != 0:
        sys.exit("The small workloads need Debian's dataset-fashion-mnist.")
    folder = Path(found.stdout.rstrip("\n"))
    pixels = gzip.decompress((folder / "train-images-idx3-ubyte.gz").read_bytes())[16:]
    labels = gzip.decompress((folder / "train-labels-idx1-ubyte.gz").read_bytes())[8:]
    for index, label in enumerate(labels):
        yield example(pixels[index * 784 : (index + 1) * 784], "raw", (28, 28), label)


def deal(records: Iterable[bytes], folder: Path, gzipped: bool) -> None:
    framed = [tfrecord.framed(record) for record in records]
    for index in range(FILES):
        content = b"".join(framed[index::FILES])
        if gzipped:
            content = gzip.compress(content, compresslevel=6, mtime=0)
        (folder / f"train-{index:05}-of-{FILES:05}").write_bytes(content)


def write_table(workload: Workload, data_dir: Path, folder: Path, prose: Path | None) -> None:
    """table_data.py does it, in the environment that has the formats' own libraries."""
    if not install("tables"):
        raise MissingError("the libraries that write its data could not be installed")
    words: list[str | Path] = [python("tables"), BENCH / "table_data.py", workload.name]
    words += [data_dir, folder, *([prose] if prose else [])]
    if subprocess.call(words, stdout=sys.stderr) != 0:
        raise MissingError("its data could not be made")


def link_ten_times(files: list[Path], folder: Path) -> None:
    """Files that differ only in their suffix, as Megatron's do, stay pairs."""
    stems = sorted({path.stem for path in files})
    for copy in range(10):
        for path in files:
            index = copy * len(stems) + stems.index(path.stem)
            (folder / f"train-{index:05}{path.suffix}").hardlink_to(path)


def prepare(
    workload: Workload,
    data_dir: Path,
    photographs: Path | None,
    games: Path,
    prose: Path | None = None,
) -> None:
    """Makes the data if it is missing, and brings it into the page cache."""
    folder = data_dir / workload.data
    if not folder.exists():
        print(f"Making {folder}.", file=sys.stderr)
        partial = folder.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        if once := next((one for one, ten in TEN_TIMES.items() if ten is workload), None):
            prepare(once, data_dir, photographs, games, prose)
            link_ten_times(once.files(data_dir), partial)
        elif workload in LARGE_WRITERS:
            LARGE_WRITERS[workload](partial)
        elif workload in FOLDER_WRITERS:
            prepare(PHOTOS, data_dir, photographs, games)
            images = tfrecord.LabelledImages(PHOTOS.files(data_dir))
            FOLDER_WRITERS[workload]((images[i] for i in range(len(images))), partial)
        elif workload.format != "records":
            if workload is TABLE_PHOTOS:
                prepare(PHOTOS, data_dir, photographs, games)
            write_table(workload, data_dir, partial, prose)
        elif workload is LC0:
            chunks.copy_games(games, partial)
        elif workload is MANY_CHUNKS:
            prepare(LC0, data_dir, photographs, games)
            chunks.link_many(LC0.files(data_dir), partial)
        elif workload.recipe == "imagenet":
            make = large_photos if workload is LARGE else photos
            deal(make(photographs or WALLPAPERS), partial, workload.gzipped)
        else:
            deal(small(), partial, workload.gzipped)
        partial.rename(folder)
    for path in workload.files(data_dir):
        path.read_bytes()
