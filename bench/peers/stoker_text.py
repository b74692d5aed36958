"""Stoker's own Python loader on text, with a tokenizer from `tokenizers`."""

import argparse
from collections.abc import Iterator
from typing import Any

import stoker
from peers import documents, measure
from workloads import EOS_TOKEN, SEQUENCE_LENGTH


def counts(args: argparse.Namespace) -> Iterator[int]:
    workload = args.workload
    options: dict[str, Any] = {
        "tokenizer": documents.tokenizer(args.data_dir),
        "sequence_length": SEQUENCE_LENGTH,
        "eos_token": EOS_TOKEN,
        "common_queue_min": workload.window,
    }
    for batch in stoker.Loader(workload.source(args.data_dir), workload.batch_size, **options):
        yield len(batch["input_ids"])


if __name__ == "__main__":
    args = measure.parser(__doc__, workers=measure.CORES).parse_args()
    measure.report(counts(args), args.seconds)
