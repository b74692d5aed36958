"""Zephon, with its own readers and packer."""

import argparse
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import zephon

from peers import documents, in_workers, measure
from workloads import SEQUENCE_LENGTH, TEXT

DOCUMENTS_A_FETCH = 1024


def batches(args: argparse.Namespace, data: Any, _worker: int, workers: int) -> Iterator[Any]:
    """Zephon finds out by itself which worker it is in, and takes that one's lane."""

    def features(row: dict[str, Any]) -> dict[str, documents.Ids]:
        if args.workload is TEXT:
            (ids,) = documents.encode(args.data_dir, [row["text"]])
        else:
            ids = row["input_ids"]
        return {"input_ids": documents.ended(ids)}

    source = zephon.StaticMixtureWorkSource(
        [data], {data.name: 1.0}, seed=0, exhausted_policy="repeat"
    )
    pipeline = (
        zephon.Pipeline(source)
        .fetch(parallelism=1, max_batch=DOCUMENTS_A_FETCH)
        .shuffle(args.workload.window)
        .map_transform(features, parallelism=1)
        .pack_flat(SEQUENCE_LENGTH, algorithm="wrap", tokens_field="input_ids")
        .batch(args.workload.batch_size)
        .options(runner="inline", canonical_replicas=workers, auto_validation="off")
    )
    for batch in pipeline:
        yield np.stack([record.payload["input_ids"] for record in batch.records])


if __name__ == "__main__":
    args = measure.parser(__doc__, workers=measure.CORES).parse_args()
    data = zephon.Dataset.from_path("documents", str(args.workload.source(args.data_dir)))
    own = functools.partial(batches, args, data)
    measure.report(in_workers.counts(own, args.workers), args.seconds)
    measure.leave()
