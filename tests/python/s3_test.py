"""Buckets, on a real server."""

import itertools
import json
import shutil
import signal
import threading
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import minio
import stoker
from support import DATA, labels, python, write_numbers

ODD = "odd/a b+c%20d#é&=?[1]"


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder = tmp_path_factory.mktemp("objects")
    write_numbers(folder / "numbers")
    (folder / "numbers" / "labels.txt").write_text("\n".join(f"class {n}x" for n in range(50)))
    for name, label in itertools.product(("train", "test"), ("tall", "wide")):
        (folder / "photos" / name / label).mkdir(parents=True)
        shutil.copy(DATA / "images" / f"{label}.jpg", folder / "photos" / name / label)
    for name in ("tokens", "many", "large", ODD):
        (folder / name).mkdir(parents=True)
    stoker.write_tokens([range(n, 2 * n) for n in range(99)], folder / "tokens" / "a")
    for number in range(1100):
        (folder / "many" / f"{number:04}.txt").write_text(f"{number}\n")
    (folder / ODD / "x y*.jsonl").write_text('{"n": 7}\n')
    random = np.random.default_rng(0)
    table = pa.table({"n": range(400), "blob": [random.bytes(50_000) for _ in range(400)]})
    pq.write_table(table, folder / "large" / "a.parquet", row_group_size=10)
    return folder


@pytest.fixture(scope="module")
def running(local, tmp_path_factory):
    server = minio.Server(tmp_path_factory.mktemp("minio"))
    server.start()
    try:
        files = (path for path in local.glob("**/*") if path.is_file())
        server.put({f"bucket/{path.relative_to(local)}": path for path in files})
        time.sleep(2)  # Newer objects are not cached.
        yield server
    finally:
        server.kill()


@pytest.fixture
def server(running, monkeypatch):
    for name, value in running.environment.items():
        monkeypatch.setenv(name, value)
    return running


def numbers_in(data, **options):
    loader = stoker.Loader(data, 10, is_training=False, memory_budget="4M", **options)
    return (int(n) for batch in loader for n in batch["n"])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("numbers", {}),
        ("numbers/train-{0..1}", {"shuffle": "global", "labels_file": "none"}),
        ("photos/", {"image_size": 8}),
        ("tokens/a", {"sequence_length": 64}),
        ("tokens/*.bin", {"sequence_length": 64}),
        ("large/*.parquet", {"features": "n:int64"}),
    ],
)
def test_every_format_gives_its_local_batches(server, local, name, options):
    paths = (f"s3://bucket/{name}", local / name)
    remote, here = (stoker.Loader(path, 16, num_epochs=1, **options) for path in paths)
    assert (remote.class_names, remote.split) == (here.class_names, here.split)
    np.testing.assert_equal(list(remote), list(here))


def test_more_than_a_thousand_keys_are_listed(server):
    for pattern in ("many", "many/*.txt", "many/{0000..1099}.txt"):
        lines = stoker.read(f"s3://bucket/{pattern}")
        assert sorted(int(line.bytes) for line in lines) == list(range(1100))


def test_keys_are_taken_as_they_stand(server):
    for pattern in ("odd", ODD, f"{ODD}/x y*.jsonl"):
        assert list(numbers_in(f"s3://bucket/{pattern}")) == [7]
    assert stoker.Loader("s3://bucket/odd").files == [f"s3://bucket/{ODD}/x y*.jsonl"]


def test_what_is_not_there_is_named(server):
    for name in ("bucket/none.parquet", "bucket/large/*.csv", "other/a"):
        with pytest.raises(stoker.Error, match=name.split("/")[-1].replace("*", ".")):
            stoker.Loader(f"s3://{name}")


@pytest.mark.parametrize("name", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
def test_wrong_key_is_an_error_without_the_key(server, monkeypatch, name):
    monkeypatch.setenv(name, "wrong-and-secret")
    with pytest.raises(stoker.Error, match="Check the credentials") as caught:
        stoker.Loader("s3://bucket/large/")
    assert not any(
        key in str(caught.value) for key in ("wrong-and-secret", minio.KEY, minio.SECRET)
    )
    with pytest.raises(stoker.ConfigError, match="neither keys nor a server") as caught:
        stoker.Loader("s3://user:hunter2@bucket/large/")
    assert "hunter2" not in str(caught.value)


def test_restart_in_mid_read_loses_nothing(server):
    numbers = numbers_in("s3://bucket/large/")
    before = list(itertools.islice(numbers, 30))
    server.kill()
    restart = threading.Timer(0.5, server.start)
    restart.start()
    try:
        assert before + list(numbers) == list(range(400))
    finally:
        restart.join()


def test_stalled_server_holds_up_neither_close_nor_exit(server):
    script = """
        import os, signal, stoker, sys
        options = dict(memory_budget="4M", shuffle=False, http_timeout=999)
        batches = iter(stoker.Loader("s3://bucket/large/", 10, **options))
        next(batches)
        os.kill(int(sys.argv[1]), signal.SIGSTOP)
        try:
            while True:
                batches.next(timeout=0.3)
        except TimeoutError:
            batches.close()
    """
    try:
        result = python(script, server.process.pid)
    finally:
        server.process.send_signal(signal.SIGCONT)
    assert result.returncode == 0, result.stderr


def test_process_ends_in_silence(server):
    result = python("import stoker; list(stoker.read('s3://bucket/numbers'))")
    assert (result.returncode, result.stderr) == (0, "")


def size_of(folder):
    return sum(path.stat().st_size for path in folder.glob("shards-v1/*/*"))


def test_shard_cache_serves_later_epochs_and_mends_itself(server, tmp_path):
    loader = stoker.Loader(
        "s3://bucket/large/", 400, shard_cache=tmp_path, is_training=False, http_retries=0
    )
    (first,) = loader
    damaged = next(tmp_path.glob("shards-v1/*/3"))
    damaged.write_bytes(bytes(damaged.stat().st_size))
    np.testing.assert_equal(list(loader), [first])
    server.process.send_signal(signal.SIGSTOP)
    try:
        np.testing.assert_equal(list(loader), [first])
    finally:
        server.process.send_signal(signal.SIGCONT)
    kept = b"".join(
        path.read_bytes() + bytes(path) for path in tmp_path.glob("**/*") if path.is_file()
    )
    assert minio.SECRET.encode() not in kept + json.dumps(loader.state_dict()).encode()


def test_shard_cache_stays_within_its_size_and_drops_what_is_stale(server, tmp_path):
    options = {"shard_cache": tmp_path, "shard_cache_size": "5M"}
    assert len(labels(stoker.Loader("s3://bucket/numbers", is_training=False, **options))) == 50
    earlier = list(Path(tmp_path).glob("shards-v1/*/0"))
    assert list(numbers_in("s3://bucket/large/", **options)) == list(range(400))
    assert 3 << 20 < size_of(tmp_path) <= 5 << 20
    assert earlier and not any(path.exists() for path in earlier)
