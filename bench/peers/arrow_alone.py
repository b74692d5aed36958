"""The limit for tokens: Arrow reads the row groups, and nothing is done with them."""

from pathlib import Path

import pyarrow.parquet as pq

from peers import measure, on_threads


def read(piece: tuple[Path, int]) -> int:
    path, group = piece
    with pq.ParquetFile(path, memory_map=True, pre_buffer=False) as file:
        column = file.read_row_group(group, use_threads=False)["input_ids"]
    return sum(len(chunk.values) for chunk in column.chunks)


if __name__ == "__main__":
    args = measure.parser(__doc__, workers=measure.CORES).parse_args()
    files = args.workload.files(args.data_dir)
    groups = [(path, n) for path in files for n in range(pq.read_metadata(path).num_row_groups)]
    measure.report(on_threads.rows(read, groups, args.workers), args.seconds)
    measure.leave()
