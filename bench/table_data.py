"""Writes the data of the tables and tokens. data.py runs it in the environment `tables`."""

import argparse
import json
import random
import struct
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from tokenizers import Tokenizer

from settings import BENCH
from tfrecord import LabelledImages
from workloads import FILES, PHOTOS, TABLE_PHOTOS, TEXT, TOKENIZER_FILE, TOKENS, WORKLOADS

T = TypeVar("T")
TOKENIZER = "openai-community/gpt2"
ROW_GROUP_DOCUMENTS = 1000
MEGATRON_UINT16 = 8


def file_name(index: int, suffix: str) -> str:
    return f"train-{index:05}-of-{FILES:05}{suffix}"


def read_documents(folder: Path | None) -> list[str]:
    if folder is None:
        found = subprocess.run([BENCH / "prose.sh"], stdout=subprocess.PIPE, text=True, check=False)
        if found.returncode != 0:
            sys.exit("The tokens need Debian's linux-doc-6.1, or --prose=FOLDER with .txt files.")
        folder = Path(found.stdout.rstrip("\n"))
    paths = sorted(folder.rglob("*.txt"))
    english = [path for path in paths if "translations" not in path.relative_to(folder).parts]
    texts = [path.read_text(encoding="utf-8", errors="replace") for path in english]
    if not any(texts):
        sys.exit(f"There is no text in .txt files under {folder}.")
    return [text for text in texts if text]


def fetch_tokenizer(data_dir: Path) -> Any:
    file = data_dir / TOKENIZER_FILE
    if not file.exists():
        partial = file.with_suffix(".partial")
        Tokenizer.from_pretrained(TOKENIZER).save(partial)
        partial.rename(file)
    return Tokenizer.from_file(file).compile()


def orders(documents: Sequence[T]) -> Iterator[list[T]]:
    """Each file holds every document, in an order of its own that is the same in all formats."""
    for index in range(FILES):
        yield random.Random(index).sample(documents, len(documents))


def write_json_lines(texts: Sequence[str], file: Path) -> None:
    lines = (json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in texts)
    file.write_text("".join(lines), encoding="utf-8")


def write_parquet(documents: Sequence[Any], file: Path) -> None:
    table = pa.table({"input_ids": pa.array(documents, pa.list_(pa.int32()))})
    pq.write_table(table, file, row_group_size=ROW_GROUP_DOCUMENTS, compression="zstd")


def write_megatron(documents: Sequence[Any], file: Path) -> None:
    """Each document is one sequence."""
    np.concatenate(documents).astype("<u2").tofile(file)
    count, lengths = len(documents), np.array([len(ids) for ids in documents], "<i4")
    header = struct.pack("<9sQBQQ", b"MMIDIDX", 1, MEGATRON_UINT16, count, count + 1)
    offsets = 2 * (np.cumsum(lengths, dtype="<i8") - lengths)
    bounds = np.arange(count + 1, dtype="<i8")
    arrays = lengths.tobytes() + offsets.tobytes() + bounds.tobytes()
    file.with_suffix(".idx").write_bytes(header + arrays)


def write_photos(sources: Sequence[Path], folder: Path) -> None:
    """Each TFRecord file becomes one of Parquet, with the defaults of `datasets`."""
    shards = [LabelledImages([source]) for source in sources]
    classes = 1 + max(shard[row][1] for shard in shards for row in range(len(shard)))
    features = datasets.Features(
        image=datasets.Image(), label=datasets.ClassLabel(num_classes=classes)
    )
    for index, shard in enumerate(shards):
        rows = [
            {"image": {"bytes": bytes(jpeg), "path": None}, "label": label}
            for jpeg, label in map(shard.__getitem__, range(len(shard)))
        ]
        datasets.Dataset.from_list(rows, features).to_parquet(folder / file_name(index, ".parquet"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", type=WORKLOADS.__getitem__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("folder", type=Path, help="for the files")
    parser.add_argument("prose", type=Path, nargs="?")
    args = parser.parse_args()

    if args.workload is TABLE_PHOTOS:
        datasets.disable_progress_bars()
        write_photos(PHOTOS.files(args.data_dir), args.folder)
        return
    texts, tokenizer = read_documents(args.prose), fetch_tokenizer(args.data_dir)
    if args.workload is TEXT:
        for index, order in enumerate(orders(texts)):
            write_json_lines(order, args.folder / file_name(index, ".jsonl"))
        return
    ids = [np.from_dlpack(each.ids_dlpack).astype("i4") for each in tokenizer.encode_batch(texts)]
    for index, documents in enumerate(orders(ids)):
        if args.workload is TOKENS:
            write_parquet(documents, args.folder / file_name(index, ".parquet"))
        else:
            write_megatron(documents, args.folder / file_name(index, ".bin"))


if __name__ == "__main__":
    main()
