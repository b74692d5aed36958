"""Tables that pyarrow and Hugging Face's datasets write, in a process that has their Arrow too."""

import itertools
import json
import os
import shutil
from pathlib import Path

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from PIL import Image
from torchvision import transforms

import stoker
import stoker.torch
from support import ROOT, labels, python

NAMES = ["dog", "cat", "fox"]
CORPUS = Path(os.environ.get("STOKER_CORPUS", ROOT.parent / "shared" / "corpus"))


def pictures_of(classes):
    """Each picture's level is 100 times its label."""
    features = datasets.Features(image=datasets.Image(), label=datasets.ClassLabel(names=NAMES))
    images = [Image.new("RGB", (8, 8), (100 * max(label, 0),) * 3) for label in classes]
    return datasets.Dataset.from_dict({"image": images, "label": classes}, features)


def check_pictures(path, classes, names=NAMES, **options):
    loader = stoker.Loader(
        path, 64, preprocessing_name="none", shuffle=False, num_epochs=1, interleave=1, **options
    )
    (batch,) = loader
    assert loader.class_names == names
    assert [names[label] for label in batch["label"]] == [NAMES[label] for label in classes]
    assert batch["image"][:, 0, 0, 0].tolist() == [100 * label for label in classes]


def bytes_read():
    return int(Path("/proc/self/io").read_text().split()[1])


@pytest.fixture(scope="module")
def splits():
    classes = {"train": [0, 1, 2, 1], "validation": [2, 0], "test": [-1, -1]}
    return datasets.DatasetDict({name: pictures_of(own) for name, own in classes.items()})


def test_save_to_disk_gives_splits_images_and_class_names(splits, tmp_path):
    splits.save_to_disk(tmp_path, num_shards={"train": 2, "validation": 1, "test": 1})
    datasets.load_from_disk(tmp_path)["train"].map(lambda row: row)  # It leaves a cache-*.arrow.
    check_pictures(tmp_path, [0, 1, 2, 1])
    check_pictures(tmp_path, [2, 0], is_training=False)  # The test split keeps its labels secret.
    check_pictures(tmp_path / "validation", [2, 0])


def test_what_an_earlier_save_left_is_not_read(splits, tmp_path):
    datasets.DatasetDict(train=splits["train"], test=splits["train"]).save_to_disk(tmp_path)
    later = datasets.DatasetDict(train=splits["train"], validation=splits["validation"])
    later.save_to_disk(tmp_path, num_shards={"train": 2, "validation": 1})
    check_pictures(tmp_path, [0, 1, 2, 1])
    check_pictures(tmp_path, [2, 0], is_training=False)


def test_held_out_split_has_the_training_splits_labels(splits, tmp_path):
    splits["train"].to_parquet(tmp_path / "train.parquet")
    other = splits["validation"].cast_column("label", datasets.ClassLabel(names=NAMES[::-1]))
    other.to_parquet(tmp_path / "test.parquet")
    assert labels(stoker.Loader(tmp_path, split="test")) == [0, 2]


def test_times_of_another_unit_are_refused(tmp_path):
    for name, unit in (("a", "ms"), ("b", "ns")):
        pq.write_table(
            pa.table({"t": pa.array([1], pa.timestamp(unit))}), tmp_path / f"{name}.parquet"
        )
    with pytest.raises(stoker.DataError, match=r"timestamp\[ns\].*timestamp\[ms\]"):
        list(stoker.Loader(tmp_path, is_training=False))


def test_hubs_cache_is_read_at_its_snapshot_by_the_splits_of_its_readme(splits, tmp_path):
    snapshot = tmp_path / "snapshots" / "0a1b"
    for folder in (tmp_path / "blobs", tmp_path / "refs", snapshot / "data"):
        folder.mkdir(parents=True)
    (tmp_path / "refs" / "main").write_text("0a1b")
    for name, split in (("big", "train"), ("small", "validation")):
        splits[split].to_parquet(tmp_path / "blobs" / name)
        (snapshot / "data" / f"{name}-0.parquet").symlink_to(tmp_path / "blobs" / name)
    (snapshot / "README.md").write_text(
        "---\nconfigs:\n- config_name: default\n  data_files:\n"
        "  - split: train\n    path: data/big-*\n  - split: test\n    path: '**/small-*'\n---\n"
    )
    check_pictures(tmp_path, [0, 1, 2, 1])
    check_pictures(tmp_path, [2, 0], split="test")


def test_configurations_with_no_default_are_refused(splits, tmp_path):
    for name in ("en", "fr"):
        splits["train"].to_parquet(tmp_path / name / "train.parquet")
    (tmp_path / "README.md").write_text(
        "---\nconfigs:\n- {config_name: en, data_files: en/*}\n"
        "- {config_name: fr, data_files: fr/*}\n---\n"
    )
    with pytest.raises(stoker.ConfigError, match=r"(?s)2 configurations.*en/\*.*fr/\*"):
        stoker.Loader(tmp_path)


def test_cache_of_datasets_reads_the_files_that_its_rows_name(tmp_path):
    for split, classes in (("train", [0, 1, 2]), ("test", [1, 2, 0])):
        for label in classes:
            (folder := tmp_path / "source" / split / NAMES[label]).mkdir(parents=True)
            Image.new("RGB", (8, 8), (100 * label,) * 3).save(folder / "0.png")
    datasets.load_dataset("imagefolder", data_dir=tmp_path / "source", cache_dir=tmp_path / "cache")
    check_pictures(tmp_path / "cache" / "imagefolder", [1, 0, 2], sorted(NAMES))
    assert stoker.Loader(tmp_path / "cache" / "imagefolder", is_training=False).split == "test"


def test_names_as_labels_are_numbered_by_the_training_split(splits, tmp_path):
    for split in ("train", "validation"):
        table = splits[split].data.table
        names = pa.array([NAMES[label] for label in table["label"].to_pylist()])
        pq.write_table(
            pa.table({"jpg": table["image"], "class": names}), tmp_path / f"{split}.parquet"
        )
    check_pictures(tmp_path, [2, 0], sorted(NAMES), split="val")


def test_mixed_tables_join_their_classes_by_name(splits, tmp_path):
    splits["train"].to_parquet(tmp_path / "a.parquet")
    other = splits["train"].cast_column("label", datasets.ClassLabel(names=NAMES[::-1]))
    other.to_parquet(tmp_path / "b.parquet")
    paths = [tmp_path / "a.parquet", tmp_path / "b.parquet"]
    assert sorted(labels(stoker.Loader(paths, data_weights=[1, 1], is_training=False))) == [
        0,
        0,
        1,
        1,
        1,
        1,
        2,
        2,
    ]
    with pytest.raises(stoker.DataError, match="its classes are not those"):
        list(stoker.Loader(paths, is_training=False))


def test_images_with_several_labels_take_a_transform(photos):
    rows = ["file_name,tags", *(f"tall/{i}.jpg,{'a|b' if i else 'b'}" for i in range(6))]
    (photos / "tags.csv").write_text("\n".join(rows))
    transform = transforms.Compose([transforms.Resize((8, 8)), transforms.ToTensor()])
    ((images, marks),) = stoker.torch.Loader(
        photos / "tags.csv", transform=transform, shuffle=False
    )
    assert images.shape == (6, 3, 8, 8)
    assert torch.equal(marks, torch.tensor([[0.0, 1]] + [[1, 1]] * 5))


def leaves(value, name):
    """A row's values by their columns' names, as `Record.features` lists them."""
    if isinstance(value, dict):
        return [leaf for key, inner in value.items() for leaf in leaves(inner, f"{name}.{key}")]
    if isinstance(value, list):
        return [leaf for inner in value for leaf in leaves(inner, name)]
    return (
        [(name, value)] if isinstance(value, int | float | str | bytes) and value == value else []
    )


@pytest.mark.skipif(not (CORPUS / "parquet").exists(), reason="there is no corpus")
def test_other_writers_files_give_what_pyarrow_reads():
    readers = {
        ".parquet": pq.read_table,
        ".stream": pa.ipc.open_stream,
        ".arrow_file": pa.ipc.open_file,
    }
    for path in [*(CORPUS / "parquet").iterdir(), *(CORPUS / "arrow").iterdir()]:
        table = readers[path.suffix](path)
        table = table if isinstance(table, pa.Table) else table.read_all()
        plain = [field.name for field in table.schema if not pa.types.is_temporal(field.type)]
        records = [record.features() for record in stoker.read(path)]
        for row, record in zip(table.select(plain).to_pylist(), records, strict=True):
            expected = [leaf for name, value in row.items() for leaf in leaves(value, name)]
            found = [
                leaf
                for name, own in record.items()
                if name.split(".")[0] in plain
                for leaf in leaves(own, name)
            ]
            assert sorted(found, key=lambda leaf: leaf[0]) == sorted(
                expected, key=lambda leaf: leaf[0]
            ), path


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "uint32", "int64"])
@pytest.mark.parametrize(
    "how",
    [
        {},
        {"data_page_version": "2.0", "compression": "zstd"},
        {"dictionary_pagesize_limit": 99},
        {"use_dictionary": False, "column_encoding": "DELTA_BINARY_PACKED"},
        {"use_compliant_nested_type": False, "use_dictionary": False},
    ],
)
def test_lists_of_integers_are_as_written_however_their_pages_are(tmp_path, dtype, how):
    random, limits = np.random.default_rng(0), np.iinfo(dtype)

    def some(count):
        values = random.integers(limits.min, limits.max, 1 + count // 2, dtype)
        return np.repeat(values, random.choice([1, 1, 1, 20], len(values)))[:count].tolist()

    whole = [some(count) for count in random.choice([0, 1, 2, 7, 9, 700], 300)]
    holed = [
        None if i % 7 == 0 else [v if v % 5 else None for v in row] for i, row in enumerate(whole)
    ]
    kind = pa.from_numpy_dtype(dtype)
    required = pa.field("whole", pa.list_(pa.field("item", kind, False)), False)
    schema = pa.schema([required, ("holed", pa.large_list(kind))])
    table = pa.table({"whole": whole, "holed": holed}, schema)
    sizes = {"row_group_size": 110, "data_page_size": 500, "write_batch_size": 64}
    pq.write_table(table, tmp_path / "a.parquet", **sizes, **how)

    def read(state=None):
        features = f"whole:{dtype}[?], holed:{dtype}[?]=3"
        loader = stoker.Loader(tmp_path, 1, is_training=False, features=features)
        if state:
            loader.load_state_dict(state)
        return loader

    batches = list(itertools.islice(first := read(), 150)) + list(read(first.state_dict()))
    assert [batch["whole"][0].tolist() for batch in batches] == whole
    for batch, row in zip(batches, holed, strict=True):
        if row:
            assert batch["holed"][0].tolist() == [3 if v is None else v for v in row]


@pytest.fixture(scope="module", params=["parquet", "arrow"])
def heavy(request, tmp_path_factory):
    """640 rows of 32K, in groups of 8."""
    path = tmp_path_factory.mktemp("heavy") / f"table.{request.param}"
    random = np.random.default_rng(0)
    table = pa.table({"n": range(640), "blob": [random.bytes(32768) for _ in range(640)]})
    if request.param == "parquet":
        pq.write_table(table, path, row_group_size=8)
    else:
        with pa.ipc.new_stream(path, table.schema) as writer:
            writer.write_table(table, max_chunksize=8)
    return path


def share_read(path, state=None, **options):
    before = bytes_read()
    loader = stoker.Loader(path, 8, num_epochs=1, **options)
    if state:
        loader.load_state_dict(state)
    rows = sum(len(batch["n"]) for batch in loader)
    return rows, (bytes_read() - before) / path.stat().st_size


def test_only_the_columns_that_are_asked_for_are_read(heavy):
    assert share_read(heavy)[1] > 1
    rows, share = share_read(heavy, features="n:int64")
    assert rows == 640 and share < 0.1


def test_workers_skip_the_groups_of_others(heavy):
    rows, share = share_read(heavy, shuffle=False, worker_replicas=8, task=5)
    assert rows == 80 and share < 0.2
    rows, share = share_read(heavy, worker_replicas=80, task=5)
    assert rows == 8 and share < 0.2


def test_resumed_run_skips_the_groups_before_it(tmp_path):
    random = np.random.default_rng(0)
    table = pa.table({"n": range(12800), "blob": [random.bytes(1024) for _ in range(12800)]})
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=100)
    loader = stoker.Loader(tmp_path, 6200, shuffle=False, num_epochs=1)
    list(itertools.islice(loader, 2))
    rows, share = share_read(
        tmp_path / "a.parquet", loader.state_dict(), shuffle=False, memory_budget="1M"
    )
    assert rows == 400 and share < 0.3


def test_large_pages_stay_within_the_budget(tmp_path):
    random = np.random.default_rng(0)
    table = pa.table({"n": range(200), "blob": [random.bytes(100_000) for _ in range(200)]})
    pq.write_table(
        table, tmp_path / "0.parquet", version="2.4", data_page_size=1 << 30, use_dictionary=False
    )
    for number in range(1, 16):
        os.link(tmp_path / "0.parquet", tmp_path / f"{number}.parquet")
    script = """
        import json, resource, sys, stoker
        options = {"memory_budget": "128M", "common_queue_min": 16, "num_epochs": 1}
        loader = stoker.Loader(sys.argv[1], 4, **options)
        before, rows = resource.getrusage(0).ru_maxrss, 0
        for batch in loader:
            rows += len(batch["n"])
        print(json.dumps([rows, (resource.getrusage(0).ru_maxrss - before) >> 10]))
    """
    result = python(script, tmp_path)
    rows, megabytes = json.loads(result.stdout or result.stderr)
    assert rows == 3200 and megabytes < 160  # The pages of the open files have 320M.


def test_without_the_module_the_error_says_what_to_install(tmp_path):
    ignore = shutil.ignore_patterns("libstoker_arrow.so")
    shutil.copytree(Path(stoker.__file__).parent, tmp_path / "stoker", ignore=ignore)
    script = "import stoker, sys; stoker.Loader(sys.argv[1])"
    result = python(script, ROOT / "tests/data/tables/numbers.parquet", cwd=tmp_path)
    assert "Install libparquet from conda-forge, or pyarrow" in result.stderr
