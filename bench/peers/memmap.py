"""PyTorch's DataLoader on Megatron's files, through NumPy's memmap."""

import argparse
import random
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, RandomSampler

from peers import measure
from workloads import EOS_TOKEN, SEQUENCE_LENGTH

INDEX_HEADER = struct.Struct("<9sQBQQ")
# Rows have one token more, since the labels are the inputs moved by one.
ROW = SEQUENCE_LENGTH + 1


def mapped(file: Path) -> Any:
    """As a plain array, whose slices cost less than those of a memmap."""
    return np.asarray(np.memmap(file, "<u2", mode="r"))


def read_documents(file: Path) -> list[Any]:
    index, tokens = file.with_suffix(".idx").read_bytes(), mapped(file)
    count = INDEX_HEADER.unpack_from(index)[3]
    lengths = np.frombuffer(index, "<i4", count, INDEX_HEADER.size)
    starts = np.frombuffer(index, "<i8", count, INDEX_HEADER.size + lengths.nbytes) // 2
    return [tokens[start : start + length] for start, length in zip(starts, lengths, strict=True)]


class PackedRows:
    """As Megatron does it: the documents are shuffled and joined, and an index locates each row."""

    def __init__(self, files: Sequence[Path]) -> None:
        self.documents = [ids for file in files for ids in read_documents(file)]
        random.Random(0).shuffle(self.documents)
        bounds = np.cumsum([0, *(len(ids) + 1 for ids in self.documents)])
        starts = np.arange(0, bounds[-1] - SEQUENCE_LENGTH, SEQUENCE_LENGTH)
        first = np.searchsorted(bounds, starts, side="right") - 1
        self.places = list(zip(first.tolist(), (starts - bounds[first]).tolist(), strict=True))

    def __len__(self) -> int:
        return len(self.places)

    def __getitems__(self, indices: Sequence[int]) -> Any:
        rows = np.empty((len(indices), ROW), np.int64)
        for row, index in zip(rows, indices, strict=True):
            (document, offset), filled = self.places[index], 0
            while filled < ROW:
                piece = self.documents[document][offset : offset + ROW - filled]
                end = filled + len(piece)
                row[filled:end] = piece
                if end < ROW:
                    row[end] = EOS_TOKEN
                document, offset, filled = document + 1, 0, end + 1
        return rows


class Slices:
    """As nanoGPT does it: a row is a slice of a file, wherever its documents end."""

    def __init__(self, files: Sequence[Path]) -> None:
        self.rows = [
            tokens[start : start + ROW]
            for tokens in map(mapped, files)
            for start in range(0, len(tokens) - SEQUENCE_LENGTH, SEQUENCE_LENGTH)
        ]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitems__(self, indices: Sequence[int]) -> Any:
        return np.array([self.rows[index] for index in indices], np.int64)


def collate(rows: Any) -> dict[str, torch.Tensor]:
    tokens = torch.from_numpy(rows)
    return {"input_ids": tokens[:, :-1], "labels": tokens[:, 1:]}


def counts(rows: PackedRows | Slices, args: argparse.Namespace) -> Iterator[int]:
    sampler = RandomSampler(rows, num_samples=len(rows) * 10**6)
    loader = DataLoader(
        rows,
        args.workload.batch_size,
        sampler=sampler,
        num_workers=args.workers,
        collate_fn=collate,
    )
    for batch in loader:
        yield len(batch["input_ids"])


if __name__ == "__main__":
    parser = measure.parser(__doc__, workers=0)
    parser.add_argument("--slices", action="store_true", help="in place of shuffled documents")
    args = parser.parse_args()
    torch.set_num_threads(1)  # Its pool would only spin on the other cores.
    files = [file for file in args.workload.files(args.data_dir) if file.suffix == ".bin"]
    measure.report(counts(Slices(files) if args.slices else PackedRows(files), args), args.seconds)
