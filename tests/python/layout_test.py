"""Splits, class names and Ctrl-C while a loader finds its data."""

import shutil
import signal
import threading
import time

import pytest

import stoker
from support import DATA, labels, write_numbers


@pytest.fixture
def pets(tmp_path):
    for folder in ("train/cat", "train/dog", "train/fox", "val/cat", "val/fox"):
        (tmp_path / "pets" / folder).mkdir(parents=True)
        shutil.copy(DATA / "images" / "tall.jpg", tmp_path / "pets" / folder)
    return tmp_path / "pets"


def test_a_validation_folder_has_the_labels_of_train_and_no_augmentation(pets):
    plain = stoker.Loader(pets / "train", is_training=False, image_size=16)
    picture = next(iter(plain))["image"][0]
    for data, options in (
        (pets / "val", {}),
        (pets, {"split": "val"}),
        (pets, {"is_training": False}),
    ):
        loader = stoker.Loader(data, image_size=16, **options)
        assert (loader.split, loader.is_training) == ("val", False)
        assert loader.class_names == ["cat", "dog", "fox"]
        (batch,) = loader
        assert batch["label"].tolist() == [0, 2]
        assert (batch["image"] == picture).all()


def test_read_takes_the_training_split_unless_another_is_named(pets):
    assert [record.label for record in stoker.read(pets)] == [0, 1, 2]
    assert [record.label for record in stoker.read(pets / "val")] == [0, 2]
    assert [record.label for record in stoker.read(pets, layout="plain")] == [0, 0, 0, 1, 1]
    with pytest.raises(stoker.ConfigError, match="no split 'dev'"):
        stoker.read(pets / "train" / "cat" / "*", split="dev", layout="plain")


def test_what_is_passed_over_is_logged(pets, caplog):
    shutil.copytree(pets / "val", pets / "old")
    assert stoker.Loader(pets).num_records == 3
    assert str(pets / "old") in caplog.text


def test_class_names_go_by_the_labels_of_the_batches(tmp_path):
    pattern = write_numbers(tmp_path / "numbers", count=4, bad=[0])
    (tmp_path / "numbers" / "labels.txt").write_text("cat\ndog\nfox\n")
    loader = stoker.Loader(pattern, labels_offset=1, is_training=False, on_error="skip")
    assert loader.class_names == ["cat", "dog", "fox"]
    assert sorted(labels(loader)) == [0, 1, 2]


def test_a_state_between_loops_is_refused_with_another_share_held_out(numbers):
    state = stoker.Loader(numbers, validation_split=0.2).state_dict()
    stoker.Loader(numbers, validation_split=0.2).load_state_dict(state)
    with pytest.raises(stoker.StateMismatch, match="validation_split"):
        stoker.Loader(numbers, validation_split=0.3).load_state_dict(state)
    earlier = {key: state[key] for key in ("version", "seed", "epoch", "position")}
    with pytest.raises(stoker.StateMismatch, match="split_by='name'"):
        stoker.Loader(numbers, validation_split=0.2).load_state_dict(earlier)
    stoker.Loader(numbers, validation_split=0.2, split_by="name").load_state_dict(earlier)


@pytest.mark.parametrize("open_data", [stoker.Loader, stoker.read])
def test_ctrl_c_ends_the_search_for_the_data(open_data):
    began = time.monotonic()
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        open_data("pipe:sleep 100")
    assert time.monotonic() - began < 50
