"""What a run holds out stays held out, when it goes on and when it is scored."""

import gzip
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from running import run, stoker, write_records, write_script

QUICK = ["--model_file=net.pt", "--optimizer=sgd", "--batch_size=4", "--train_dir=run"]
QUICK += ["--preprocessing_name=lenet", "--image_size=4", "--threads_per_clone=1"]


def training(data, share, steps, *more):
    flags = [f"--data={data}", f"--validation_split={share}", f"--max_number_of_steps={steps}"]
    return ["train", *QUICK, *flags, *more]


def scoring(data, *more):
    return ["eval", "--checkpoint_path=run", f"--data={data}", *more]


def refusal(*arguments):
    done = run(*arguments)
    assert done.returncode == 2, done.stderr
    return done.stderr


@pytest.fixture
def _shards():
    write_records("data", [30, 30], side=6)
    write_script("net.pt", torch.nn.Linear(16, 4))


@pytest.mark.usefixtures("_shards")
def test_eval_scores_what_the_run_held_out_of_its_shards_even_once_they_are_compressed():
    loss = stoker(*training("data", 0.3, 2))["validation"]["loss"]
    Path("packed").mkdir()
    for old, new in ((0, 1), (1, 0)):
        Path(f"packed/part-{new}.gz").write_bytes(
            gzip.compress(Path(f"data/train-{old}").read_bytes())
        )
    for data in ("data", "packed"):
        assert stoker(*scoring(data))["loss"] == pytest.approx(loss, abs=1e-5)
    assert stoker(*scoring("data", "--validation_split=0"))["examples"] == 60
    assert "has trained on records" in refusal(*scoring("data", "--validation_split=0.5"))
    write_records("other", [7], side=5)
    assert stoker(*scoring("other"))["examples"] == 7


@pytest.mark.usefixtures("_shards")
def test_a_resume_is_refused_where_records_would_change_sides():
    stoker(*training("data", 0.3, 2))
    for share in (0.5, 0):
        assert "Pass --validation_split=0.3" in refusal(*training("data", share, 3))
    assert "--split_by=content" in refusal(*training("data", 0.3, 3, "--split_by=name"))
    write_records("data", [20, 40], side=6)
    assert "cut anew" in refusal(*training("data", 0.3, 3))
    assert "cut anew" in refusal(*scoring("data"))
    write_records("data", [30, 35, 10], side=6)
    assert "cut anew" not in run(*training("data", 0.3, 3)).stderr


@pytest.mark.usefixtures("_shards")
def test_a_resume_is_refused_where_it_would_read_the_test_split():
    Path("data/train-1").rename("data/test-0")
    stoker(*training("data", 0, 2))
    for split in ("test", "all"):
        assert "which it has held out" in refusal(*training("data", 0, 3, f"--split={split}"))
    assert stoker(*training("data", 0, 3, "--split=train"))["step"] == 3


def test_eval_tells_the_runs_own_pictures_from_a_test_split_with_the_same_names():
    random = np.random.default_rng(0)
    for split, count in (("train", 10), ("test", 3)):
        for name in ("a", "b"):
            Path(f"data/{split}/{name}").mkdir(parents=True)
            for i in range(count):
                pixels = random.integers(0, 256, (4, 4, 3), np.uint8)
                Image.fromarray(pixels).save(f"data/{split}/{name}/{i}.bmp")
    write_script("net.pt", torch.nn.Linear(48, 2))
    loss = stoker(*training("data", 0.2, 2))["validation"]["loss"]
    assert stoker(*scoring("data"))["examples"] == 6
    shutil.copytree("data/train", "copy")
    assert stoker(*scoring("copy"))["loss"] == pytest.approx(loss, abs=1e-5)
    # With no labelled split to evaluate on, the part that was held out is still there.
    shutil.rmtree("data/test")
    shutil.copytree("copy/a", "data/test")
    assert stoker(*scoring("data"))["examples"] == 4


@pytest.mark.usefixtures("_shards")
def test_a_run_that_split_by_name_and_cropped_goes_on_so():
    """The checkpoint and both losses are from the release that knew no other way."""
    shutil.copytree(Path(__file__).parents[1] / "data/checkpoint-v1-split", "run")
    assert stoker(*scoring("data"))["loss"] == pytest.approx(1.42275, abs=1e-4)
    Path("data/train-1").rename("data/train-2")
    assert "by the names of their shards" in refusal(*training("data", 0.3, 10))
    Path("data/train-2").rename("data/train-1")
    report = stoker(*training("data", 0.3, 10))
    assert report["validation"]["loss"] == pytest.approx(1.37405, abs=1e-4)
    assert stoker(*scoring("data"))["loss"] == pytest.approx(1.37405, abs=1e-4)
