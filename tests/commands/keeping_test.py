"""A run loses none of other people's files, and gives away no secret."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from running import BUILD, run, stoker, write_records

TRAIN = ("train", "--model_name=lenet", "--image_size=8", "--batch_size=4", "--threads_per_clone=1")
WEIGHTS = safetensors.numpy.save({"weight": np.ones(3, np.float32)})


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("checkpoint-2.safetensors", WEIGHTS),
        ("checkpoint-1.optimizer.safetensors", WEIGHTS),
        ("checkpoint-1.json", b'{"epoch": 1}'),
        ("best/checkpoint-2.safetensors", WEIGHTS),
    ],
    ids=["weights", "optimizer", "json", "best"],
)
def test_another_programs_checkpoint_stops_the_run_before_its_first_step(records, name, content):
    theirs = Path("mine", name)
    theirs.parent.mkdir(parents=True)
    theirs.write_bytes(content)
    done = run(*TRAIN, records, "--max_number_of_steps=2", "--train_dir=mine")
    assert done.returncode != 0
    assert str(theirs) in done.stderr
    assert contents("mine") == {theirs: content}


def test_a_copy_of_earlier_weights_and_what_a_killed_save_left_do_not(records):
    stoker(*TRAIN, records, "--max_number_of_steps=2", "--train_dir=run")
    Path("run/checkpoint-1.safetensors").write_bytes(WEIGHTS)
    for part in ("safetensors", "optimizer.safetensors"):
        Path(f"run/checkpoint-3.{part}").write_bytes(Path(f"run/checkpoint-2.{part}").read_bytes())
    assert stoker(*TRAIN, records, "--max_number_of_steps=3", "--train_dir=run")["step"] == 3
    assert Path("run/checkpoint-1.safetensors").read_bytes() == WEIGHTS


def test_a_trace_leaves_the_validation_data(records):
    write_records("held", [4])
    before = contents("held")
    done = run(*TRAIN, records, "--validation_data=held/*", "--trace=held/train-0")
    assert (done.returncode, contents("held")) == (2, before)


def test_an_lc0_run_leaves_the_official_trainers_networks():
    games = BUILD.parent / "examples/lc0/games.py"
    subprocess.run([sys.executable, games, "games", "2"], check=True, capture_output=True)
    Path("net.yaml").write_text(
        "name: net\ndataset: {input: games, train_ratio: 1}\n"
        "training: {path: nets, batch_size: 2, total_steps: 1, shuffle_size: 4}\n"
        "model: {filters: 4, residual_blocks: 1, se_ratio: 2}\n"
    )
    theirs = Path("nets/net/net-1.pb.gz")
    theirs.parent.mkdir(parents=True)
    with gzip.open(theirs, "wb") as file:
        file.write(b"a week of training")
    assert f"{theirs} is no part" in run("train", "--cfg=net.yaml").stderr

    theirs = theirs.rename("theirs.pb.gz")
    for kept in (theirs, "net.yaml"):
        assert "would replace" in run("train", "--cfg=net.yaml", f"--output={kept}").stderr
    assert gzip.decompress(theirs.read_bytes()) == b"a week of training"
    steps = [stoker("train", "--cfg=net.yaml", "--output=ours.pb.gz")["step"] for _ in range(2)]
    assert steps == [1, 2]


def test_a_commands_text_is_in_nothing_that_a_run_writes(records):
    data = "pipe:TOKEN=made-up-token cat data/train-0"
    command = (*TRAIN, f"--data={data}", f"--validation_data={data}", "--max_number_of_steps=1")
    reports = [
        stoker(*command, "--train_dir=runs/a", "--trace=runs/trace.json"),
        stoker("eval", f"--data={data}", "--checkpoint_path=runs/a"),
        stoker("dump", f"--data={data}", "--origins=runs/origins", "--save_state=runs/state"),
        stoker("inspect", data),
        stoker("report", "runs", "--output=runs/report.html"),
    ]
    assert "made-up-token" not in json.dumps(reports)
    written = contents("runs")
    assert [path for path, content in written.items() if b"made-up-token" in content] == []
    assert b"pipe:cat#" in written[Path("runs/report.html")]


def test_a_run_that_stored_its_commands_text_is_still_found_by_that_command(records):
    data = "pipe:TOKEN=made-up-token cat data/train-0"
    command = (*TRAIN, f"--data={data}", "--max_number_of_steps=1")
    first = stoker(*command)
    path = Path(first["checkpoint"])
    stored = json.loads(path.read_text())
    del stored["check"]
    stored["settings"]["data"] = data
    path.write_text(json.dumps(stored))
    (path.parent / "finished").unlink()
    assert stoker(*command)["train_dir"] == first["train_dir"]


@pytest.mark.parametrize("workers", [1, 2])
def test_endless_data_that_is_all_bad_is_an_error(workers):
    write_records("data", [8], bad=range(8))
    done = run(
        *TRAIN,
        "--data=data",
        "--on_error=skip",
        "--num_classes=4",
        "--max_number_of_steps=1000",
        f"--worker_replicas={workers}",
    )
    assert done.returncode != 0
    assert "read as an image. The first is data/train-0: record 0" in done.stderr
