"""Writes tests/data/tables/ with pyarrow: python tables.py FOLDER"""

import sys
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

folder = Path(sys.argv[1])
folder.mkdir(exist_ok=True)


def save(name, table, rows, **parquet):
    pq.write_table(table, folder / f"{name}.parquet", row_group_size=rows, **parquet)
    with pa.ipc.new_stream(folder / f"{name}.arrows", table.schema) as writer:
        writer.write_table(table, max_chunksize=rows)


# Row n has the number n, and the ids n, n + 1, ..., of which there are n % 5 + 1.
numbers = {
    "n": pa.array(range(200), pa.int16()),
    "input_ids": pa.array([range(n, n + n % 5 + 1) for n in range(200)], pa.list_(pa.int16())),
}
save("numbers", pa.table(numbers), 20, write_statistics=False, write_page_checksum=True)

kinds = {
    "flag": [True, None, False],
    "price": pa.array([Decimal("1.25"), Decimal("-2.50"), None], pa.decimal128(5, 2)),
    "word": pa.array(["café", None, "café"]).dictionary_encode(),
    "blob": [b"\xff\x00", b"", None],
    "gaps": [[1, None, 3], None, []],
    "grid": pa.array([[1, 2], [3, 4], [5, 6]], pa.list_(pa.int8(), 2)),
    "ragged": [[[1], [2, 3]], [], [[4]]],
    "meta": [{"score": 0.5, "tags": ["a", "bc"]}, None, {"score": None, "tags": []}],
    "objects": [[{"id": 1}, {"id": 2}], [], [{"id": 3}]],
}
save("kinds", pa.table(kinds), 2)
