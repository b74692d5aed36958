"""Makes the tiny data sets that the manual's examples read. All but Fashion-MNIST are made up."""

import gzip
import json
import random
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from manual import ROOT

FLOWERS = {"daisy": (240, 240, 200), "rose": (200, 30, 60), "tulip": (150, 60, 200)}
OBJECTS = {"cat": (230, 150, 40), "dog": (60, 90, 220)}
SPLITS = {"train": 32, "val": 8}
WORDS = (
    ("The cat", "A stoker", "My neighbour", "The old ship", "Every model"),
    ("sees", "feeds", "waits for", "likes", "carries"),
    ("the fire.", "a small dog.", "the next batch.", "some coal.", "the morning train."),
)


def _picture(chance, colours):
    """Returns a green picture with an ellipse in each colour, and the ellipses' boxes."""
    width, height = chance.choice([(160, 120), (120, 160), (144, 128)])
    picture = Image.new("RGB", (width, height), (40, chance.randrange(90, 160), 50))
    boxes = []
    for colour in colours:
        w, h = chance.randrange(40, 80), chance.randrange(40, 80)
        x, y = chance.randrange(width - w), chance.randrange(height - h)
        ImageDraw.Draw(picture).ellipse((x, y, x + w, y + h), colour)
        boxes.append((x, y, w, h))
    return picture, boxes


def _scene(chance):
    """Returns a picture, and each object's class and box."""
    classes = chance.sample(range(len(OBJECTS)), chance.randint(1, 2))
    picture, boxes = _picture(chance, [list(OBJECTS.values())[each] for each in classes])
    return picture, list(zip(classes, boxes, strict=True))


def _new(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def write_flowers(folder, chance):
    for split, count in SPLITS.items():
        for name, colour in FLOWERS.items():
            for number in range(count):
                path = _new(folder / split / name / f"{number:03}.jpg")
                _picture(chance, [colour])[0].save(path)


def write_coco(folder, chance):
    categories = [{"id": number + 1, "name": name} for number, name in enumerate(OBJECTS)]
    for split, count in SPLITS.items():
        images, annotations = [], []
        for number in range(1, count + 1):
            picture, objects = _scene(chance)
            name = f"{number:012}.jpg"
            picture.save(_new(folder / f"{split}2017" / name))
            size = {"width": picture.width, "height": picture.height}
            images.append({"id": number, "file_name": name, **size})
            for label, (x, y, w, h) in objects:
                outline = [x + w / 2, y, x + w, y + h / 2, x + w / 2, y + h, x, y + h / 2]
                ids = {"id": len(annotations) + 1, "image_id": number, "category_id": label + 1}
                shape = {"bbox": [x, y, w, h], "area": w * h / 2, "segmentation": [outline]}
                annotations.append({**ids, **shape, "iscrowd": 0})
        content = {"info": {}, "images": images, "annotations": annotations}
        path = _new(folder / "annotations" / f"instances_{split}2017.json")
        path.write_text(json.dumps({**content, "categories": categories}))


def write_pets(folder, chance):
    for number in range(sum(SPLITS.values())):
        picture, objects = _scene(chance)
        mask = Image.new("L", picture.size)
        for label, (x, y, w, h) in objects:
            ImageDraw.Draw(mask).ellipse((x, y, x + w, y + h), label + 1)
        picture.save(_new(folder / "images" / f"{number:03}.jpg"))
        mask.save(_new(folder / "masks" / f"{number:03}.png"))


def write_yolo(folder, chance):
    for split, count in SPLITS.items():
        for number in range(count):
            picture, objects = _scene(chance)
            picture.save(_new(folder / "images" / split / f"{number:03}.jpg"))
            width, height = picture.size
            lines = (
                f"{label} {(x + w / 2) / width} {(y + h / 2) / height} {w / width} {h / height}\n"
                for label, (x, y, w, h) in objects
            )
            _new(folder / "labels" / split / f"{number:03}.txt").write_text("".join(lines))
    settings = f"train: images/train\nval: images/val\nnames: [{', '.join(OBJECTS)}]\n"
    (folder / "data.yaml").write_text(settings)


def write_texts(folder, chance):
    """The stored tokens are the text's bytes, so they suit any vocabulary."""
    import pyarrow as pa  # It starts a thread, which the process that forks must not have.
    import pyarrow.parquet as pq

    def sentence():
        return " ".join(map(chance.choice, WORDS))

    texts = [" ".join(sentence() for _ in range(chance.randint(2, 30))) for _ in range(600)]
    for shard in range(2):
        path = _new(folder / "corpus" / f"part-{shard}.parquet")
        pq.write_table(pa.table({"text": texts[shard::2]}), path)
    (folder / "corpus.jsonl").write_text("".join(json.dumps({"text": t}) + "\n" for t in texts))

    sizes = np.array([len(text) for text in texts], "<i4")
    tokens = np.frombuffer("".join(texts).encode(), np.uint8).astype("<u2")
    offsets = 2 * (np.cumsum(sizes, dtype="<i8") - sizes)
    head = b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, 8, len(texts), len(texts) + 1)
    index = [sizes, offsets, np.arange(len(texts) + 1, dtype="<i8")]
    prefix = _new(folder / "tokens" / "corpus_text_document")
    prefix.with_suffix(".bin").write_bytes(tokens.tobytes())
    prefix.with_suffix(".idx").write_bytes(head + b"".join(part.tobytes() for part in index))


def write_table(path, chance):
    people = [(chance.randrange(18, 80), chance.randrange(200, 900) * 100.5) for _ in range(256)]
    rows = (f"{age},{income},{int(income > 1000 * age)}\n" for age, income in people)
    path.write_text("age,income,label\n" + "".join(rows))


def write_fashion_mnist(folder, source):
    """torchvision's download leaves each file both packed and unpacked."""
    for packed in source.glob("*-ubyte.gz"):
        shutil.copy(packed, _new(folder / packed.name))
        (folder / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))


def write_all(folder: Path, fashion_mnist: Path) -> None:
    chance = random.Random(0)
    write_flowers(folder / "flowers", chance)
    write_coco(folder / "coco", chance)
    write_pets(folder / "pets", chance)
    write_yolo(folder / "yolo", chance)
    write_texts(folder, chance)
    write_table(folder / "table.csv", chance)
    write_fashion_mnist(folder / "data" / "FashionMNIST" / "raw", fashion_mnist)
    games = [sys.executable, ROOT / "examples" / "lc0" / "games.py", folder / "games", "20"]
    subprocess.run(games, check=True)
    (folder / "examples").symlink_to(ROOT / "examples")


def copy(source: Path, folder: Path) -> None:
    """Gives a page data of its own, which it may change. Only the large files are shared."""

    def copy_file(old, new):
        return Path(new).hardlink_to(old) if "FashionMNIST" in old else shutil.copy2(old, new)

    shutil.copytree(source, folder, symlinks=True, copy_function=copy_file)
