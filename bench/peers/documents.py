"""The documents and the tokenizer, for the programs that pack tokens."""

import argparse
import functools
import itertools
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers

from workloads import EOS_TOKEN, TOKENIZER_FILE

Ids = Any  # A NumPy array of one dimension.
EOS = np.array([EOS_TOKEN], np.int32)


def lines(args: argparse.Namespace) -> list[bytes]:
    files = args.workload.files(args.data_dir)
    return [line for file in files for line in file.read_bytes().splitlines()]


@functools.cache
def tokenizer(data_dir: Path) -> Any:
    """It encodes on the calling thread, since the callers keep every core busy."""
    tokenizers.set_max_threads(1)
    return tokenizers.Tokenizer.from_file(data_dir / TOKENIZER_FILE).compile()


def encode(data_dir: Path, texts: list[str]) -> list[Ids]:
    """DLPack hands the ids over many times faster than the list `ids` does."""
    return [np.from_dlpack(each.ids_dlpack) for each in tokenizer(data_dir).encode_batch(texts)]


def split(column: Any) -> list[Ids]:
    """A view of each list in a column of Arrow's."""
    found = []
    for chunk in column.chunks:
        values, offsets = chunk.values.to_numpy(), chunk.offsets.to_pylist()
        found += [values[start:end] for start, end in itertools.pairwise(offsets)]
    return found


def ended(ids: Ids) -> Ids:
    return np.concatenate([ids, EOS], dtype=np.int32)
