"""Hugging Face's `datasets`, streaming. It has no packer, so NumPy joins and cuts its documents."""

import argparse
import functools
import itertools
import threading
from collections.abc import Iterator
from typing import Any

import datasets
import numpy as np

from peers import documents, in_workers, measure
from workloads import SEQUENCE_LENGTH, TEXT

DOCUMENTS_A_CALL = 256
LOADING = threading.Lock()  # The progress bars of load_dataset fail on two threads at once.
# It would pause for five seconds at each end of so short an epoch.
datasets.config.SLEEP_TIME_ON_THREADS_SHUTDOWN = 0


def shuffled(args: argparse.Namespace, worker: int, workers: int) -> Iterator[list[documents.Ids]]:
    is_text = args.workload is TEXT
    files = [str(file) for file in args.workload.files(args.data_dir)]
    with LOADING:
        stream = datasets.load_dataset(
            "json" if is_text else "parquet",
            data_files=files[worker::workers],
            split="train",
            streaming=True,
            cache_dir=str(args.data_dir / "datasets-cache"),
        )
    stream = stream.with_format("arrow").shuffle(
        seed=0, buffer_size=args.workload.window, max_buffer_input_shards=1
    )
    for epoch in itertools.count():
        stream.set_epoch(epoch)
        for table in stream.iter(DOCUMENTS_A_CALL):
            if is_text:
                yield documents.encode(args.data_dir, table["text"].to_pylist())
            else:
                yield documents.split(table["input_ids"])


def batches(args: argparse.Namespace, worker: int, workers: int) -> Iterator[Any]:
    shape = args.workload.batch_size, SEQUENCE_LENGTH
    left = np.empty(0, np.int32)
    for group in shuffled(args, worker, workers):
        pieces = (piece for ids in group for piece in (ids, documents.EOS))
        joined = np.concatenate([left, *pieces], dtype=np.int32)
        whole, left = np.split(joined, [len(joined) - len(joined) % (shape[0] * shape[1])])
        yield from whole.reshape(-1, *shape)


if __name__ == "__main__":
    parser = measure.parser(__doc__, workers=measure.CORES)
    parser.add_argument("--processes", action="store_true", help="in place of threads")
    args = parser.parse_args()
    counts = in_workers.counts if args.processes else in_workers.counts_on_threads
    measure.report(counts(functools.partial(batches, args), args.workers), args.seconds)
    measure.leave()
