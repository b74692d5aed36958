"""Grain, on documents or lines that are already in memory, with its own packer."""

import argparse
import functools
from collections.abc import Iterator
from typing import Any

import grain
import orjson
import pyarrow.parquet as pq

from peers import documents, in_workers, measure
from workloads import SEQUENCE_LENGTH, TEXT


def load(args: argparse.Namespace) -> list[Any]:
    if args.workload is TEXT:
        return documents.lines(args)
    tables = [pq.read_table(file) for file in args.workload.files(args.data_dir)]
    return [ids for table in tables for ids in documents.split(table["input_ids"])]


def batches(
    args: argparse.Namespace, source: list[Any], worker: int, workers: int
) -> Iterator[Any]:
    def features(item: Any) -> dict[str, documents.Ids]:
        if args.workload is TEXT:
            (item,) = documents.encode(args.data_dir, [orjson.loads(item)["text"]])
        return {"input_ids": documents.ended(item)}

    own = grain.MapDataset.source(source).shuffle(seed=0)[worker::workers].repeat().map(features)
    packed = grain.experimental.ConcatThenSplitIterDataset(
        own.to_iter_dataset(grain.ReadOptions(num_threads=0, prefetch_buffer_size=0)),
        length_struct={"input_ids": SEQUENCE_LENGTH},
    )
    for batch in packed.batch(args.workload.batch_size):
        yield batch["input_ids"]


if __name__ == "__main__":
    args = measure.parser(__doc__, workers=measure.CORES).parse_args()
    own = functools.partial(batches, args, load(args))
    measure.report(in_workers.counts(own, args.workers), args.seconds)
    measure.leave()
