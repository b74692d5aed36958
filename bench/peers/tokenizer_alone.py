"""The limit for text: the tokenizer encodes strings that are already in memory."""

import argparse
import functools

import orjson

from peers import documents, measure, on_threads

DOCUMENTS_A_CALL = 128


def count(args: argparse.Namespace, texts: list[str]) -> int:
    if args.ids:
        return sum(map(len, documents.encode(args.data_dir, texts)))
    return sum(map(len, documents.tokenizer(args.data_dir).encode_batch(texts)))


if __name__ == "__main__":
    parser = measure.parser(__doc__, workers=measure.CORES)
    parser.add_argument("--ids", action="store_true", help="also takes them out, as arrays")
    args = parser.parse_args()
    documents.tokenizer(args.data_dir)
    texts = [orjson.loads(line)["text"] for line in documents.lines(args)]
    calls = [texts[at : at + DOCUMENTS_A_CALL] for at in range(0, len(texts), DOCUMENTS_A_CALL)]
    work = functools.partial(count, args)
    measure.report(on_threads.rows(work, calls, args.workers), args.seconds)
    measure.leave()
