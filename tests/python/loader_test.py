import gc
import itertools
import json
import pickle
import random
import re
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import stoker
from support import DATA, labels, run, write_numbers

PROGRAM = Path(sys.executable).with_name("stoker")


def test_gives_the_bytes_that_dump_writes(photos, tmp_path):
    options = {
        "batch_size": 5,
        "num_epochs": 2,
        "seed": 3,
        "image_size": 40,
        "color_jitter": 0.4,
        "mixup_alpha": 1,
    }
    flags = [f"--{name}={value}" for name, value in options.items()]
    run(PROGRAM, "dump", f"--data={photos}", f"--output={tmp_path}/out", *flags, check=True)

    batches = list(stoker.Loader(photos, **options))
    assert list(batches[0]) == ["image", "label", "second_label", "label_weight"]
    for name in batches[0]:
        expected = np.load(tmp_path / "out" / f"{name}.npy")
        np.testing.assert_array_equal(
            np.concatenate([b[name] for b in batches]), expected, strict=True
        )


def test_has_an_option_for_each_input_flag():
    def flags_of(command):
        return set(
            re.findall(r"(?:^  |Also )--(\w+)", run(PROGRAM, command, "--help").stdout, re.M)
        )

    others = {"data", "batch_size", "json", "devices"}
    shared = (flags_of("dump") & flags_of("bench")) - others
    assert shared | {"train_image_size", "eval_image_size"} == set(stoker.Options.__annotations__)


def test_reads_a_config_file_which_arguments_override(numbers, tmp_path):
    config = tmp_path / "run.yaml"
    config.write_text(f"data: {numbers}\nbatch_size: 10\nis_training: false\n")
    assert len(stoker.Loader(config=config)) == 5
    assert len(stoker.Loader(config=config, batch_size=25, seed=None)) == 2


@pytest.mark.parametrize(
    ("options", "length"),
    [({}, 7), ({"drop_remainder": True}, 6), ({"num_epochs": 3}, 19), ({"num_clones": 2}, 4)],
)
def test_its_length_is_its_number_of_batches(numbers, options, length):
    loader = stoker.Loader(numbers, batch_size=8, is_training=False, **options)
    assert len(loader) == sum(1 for _ in loader) == length


def test_is_endless_when_training_and_then_has_no_length(numbers):
    loader = stoker.Loader(numbers, batch_size=50)
    assert loader
    with pytest.raises(TypeError, match="endless"):
        len(loader)
    for batch in itertools.islice(loader, 30):
        assert sorted(batch["label"]) == list(range(50))


def test_each_loop_is_a_new_epoch_until_one_is_set(numbers):
    loader = stoker.Loader(numbers, batch_size=8, num_epochs=1)
    epochs = [labels(loader) for _ in range(3)]
    assert all(sorted(epoch) == list(range(50)) for epoch in epochs)
    assert len(set(map(tuple, epochs))) == 3
    loader.set_epoch(1)
    assert labels(loader) == labels(loader) == epochs[1]
    assert labels(stoker.Loader(numbers, batch_size=8, num_epochs=1, seed=1)) not in epochs


def test_resumes_after_any_batch_of_any_epoch(numbers):
    rng = random.Random(1)

    def make():
        speed = {"num_readers": rng.randint(1, 4), "prefetch_capacity": rng.randint(1, 5)}
        return stoker.Loader(numbers, batch_size=8, num_epochs=1, common_queue_min=9, **speed)

    loader, seen, saves = make(), [], []
    for epoch in range(3):
        saves.append((epoch, len(seen), loader.state_dict()))
        for batch in loader:
            seen += labels([batch])
            saves.append((epoch, len(seen), loader.state_dict()))

    for epoch, done, state in saves:
        resumed = make()
        resumed.load_state_dict(json.loads(json.dumps(state)))
        assert resumed.state_dict() == state
        assert [label for _ in range(epoch, 3) for label in labels(resumed)] == seen[done:]


def test_a_state_outlives_a_broken_loop_and_a_set_epoch_of_its_own(numbers):
    loader = stoker.Loader(numbers, batch_size=8, num_epochs=1)
    loader.set_epoch(4)
    whole = labels(loader)
    list(itertools.islice(loader, 2))
    state = loader.state_dict()

    loader.load_state_dict(state)
    loader.set_epoch(4)
    assert labels(loader) == whole[16:]
    loader.load_state_dict(state)
    loader.set_epoch(5)
    assert len(labels(loader)) == 50


def test_a_state_agrees_with_an_epoch_that_was_set_at_any_time(numbers):
    loader, resumed = (stoker.Loader(numbers, batch_size=8, num_epochs=1) for _ in range(2))
    batches = iter(loader)
    loader.set_epoch(0)
    next(batches)
    resumed.load_state_dict(loader.state_dict())
    assert labels(resumed) == labels(batches)
    resumed.load_state_dict(loader.state_dict())
    assert labels(resumed) == labels(loader)


def test_a_view_moves_its_loader_on(numbers):
    loader = stoker.Loader(numbers, batch_size=8, num_epochs=1)
    assert labels(loader.map(dict)) != labels(loader.map(dict))
    assert loader.state_dict()["epoch"] == 2


def test_opens_a_state_of_version_1(numbers):
    stored = json.loads((DATA / "loader-state-v1.json").read_text())
    loader = stoker.Loader(numbers, batch_size=8, num_epochs=1, seed=7, common_queue_min=9)
    loader.load_state_dict(stored["state"])
    assert [labels(loader), labels(loader)] == stored["labels_that_followed"]


def test_refuses_a_state_that_is_not_its_own(numbers, tmp_path):
    loader = stoker.Loader(numbers)
    list(itertools.islice(loader, 2))
    state = loader.state_dict()
    with pytest.raises(stoker.StateMismatch, match="seed=0"):
        stoker.Loader(numbers, seed=1).load_state_dict(state)
    with pytest.raises(stoker.StateMismatch, match="data"):
        stoker.Loader(write_numbers(tmp_path / "other", 48)).load_state_dict(state)
    with pytest.raises(stoker.DataError):
        loader.load_state_dict(state | {"position": state["position"][:-9]})
    with pytest.raises(stoker.ConfigError, match="later Stoker"):
        loader.load_state_dict(state | {"version": 2})
    with pytest.raises(stoker.ConfigError, match="not a state"):
        loader.load_state_dict({"_index_sampler_state": 3})
    assert loader.state_dict() == state


def test_a_pickled_loader_goes_on_from_its_position(numbers):
    loader = stoker.Loader(numbers, batch_size=8, num_epochs=1)
    batches = iter(loader)
    next(batches)
    assert labels(pickle.loads(pickle.dumps(loader))) == labels(batches)


def test_every_batch_can_be_kept_beyond_the_budget_and_the_loader(numbers):
    loader = stoker.Loader(
        numbers, batch_size=10, num_epochs=100, image_size=100, memory_budget="4M"
    )
    kept = list(loader)
    del loader
    gc.collect()
    assert sum(batch["image"].nbytes for batch in kept) > 40 * 4 * 2**20
    for batch in kept:
        assert not batch["image"].flags.owndata
        np.testing.assert_array_equal(batch["image"][:, 0, 50, 50], (batch["label"] - 128) / 128)


def test_a_released_batch_goes_back_to_the_pool(photos):
    loader = stoker.Loader(photos, batch_size=2, image_size=32, num_epochs=50)
    assert len({batch["image"].ctypes.data for batch in loader}) < 30


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_gives_half_precision(numbers, dtype):
    batch = next(iter(stoker.Loader(numbers, image_size=2, output_dtype=dtype)))
    assert batch["image"].dtype == dtype
    np.testing.assert_array_equal(batch["image"][:, 0, 0, 0], (batch["label"] - 128) / 128)


def test_says_what_is_left_to_do_to_uint8(numbers):
    loader = stoker.Loader(numbers, image_size=2, output_dtype="uint8")
    batch = next(iter(loader))
    np.testing.assert_array_equal(batch["image"][:, 0, 0, 0], batch["label"])
    assert loader.normalize == stoker.image.Normalize([128] * 3, [128] * 3)


def test_says_where_each_row_came_from(photos):
    loader = stoker.Loader(photos, batch_size=12, num_epochs=1, image_size=8, origins=True)
    (batch,) = loader
    folders = [Path(loader.files[file]).parent.name for file in batch["file"]]
    assert folders == [loader.class_names[label] for label in batch["label"]]
    assert sorted(batch["file"]) == list(range(12))


def test_a_cache_in_memory_lasts_from_loop_to_loop(photos):
    loader = stoker.Loader(photos, batch_size=4, num_epochs=1, image_size=16, cache="memory")
    for _ in range(3):
        list(loader)
    cache = loader.statistics()["cache"]
    assert (cache["misses"], cache["hits"], cache["problem"]) == (12, 24, None)


def test_a_function_on_batches_keeps_the_state_exact(numbers):
    def make():
        return stoker.Loader(numbers, batch_size=8, num_epochs=1).map(
            lambda batch: {"label": -batch["label"]}, concurrency=3
        )

    loader, resumed = make(), make()
    batches = iter(loader)
    first = labels([next(batches)])
    resumed.load_state_dict(loader.state_dict())
    assert sorted(first + labels(resumed)) == list(range(-49, 1))


def test_a_bad_record_comes_at_its_place_with_its_location(tmp_path):
    loader = stoker.Loader(write_numbers(tmp_path, bad={21}), batch_size=10, is_training=False)
    batches = iter(loader)
    assert labels(itertools.islice(batches, 2)) == list(range(20))
    for _ in range(2):
        with pytest.raises(stoker.DataError, match="train-1: record 10") as raised:
            next(batches)
        assert (raised.value.file, raised.value.record) == (str(tmp_path / "train-1"), 10)
    assert pickle.loads(pickle.dumps(raised.value)).record == 10


def test_skipped_records_are_logged_or_handed_over(tmp_path, caplog):
    data = write_numbers(tmp_path, bad={21, 30})
    loader = stoker.Loader(data, is_training=False, on_error="skip")
    assert labels(loader) == [label for label in range(50) if label not in (21, 30)]
    assert [("record 10" in line, "record 15" in line) for line in caplog.messages] == [
        (True, False),
        (False, True),
    ]
    assert loader.statistics()["skipped"] == 2

    skipped = []
    list(stoker.Loader(data, is_training=False, on_error="skip", on_skip=skipped.append))
    assert [error.record for error in skipped] == [10, 15]


def test_a_path_need_not_be_utf_8(tmp_path):
    folder = tmp_path / "caf\udce9 [1]"
    write_numbers(folder, bad={2})
    with pytest.raises(stoker.DataError) as raised:
        list(stoker.Loader(folder, is_training=False))
    assert Path(raised.value.file).parent == folder


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batchsize": 3}, "Did you mean batch_size"),
        ({"num_workers": 3}, "uses all the cores"),
        ({"batch_size": 0}, "batch_size=0: it must be at least 1"),
        ({"seed": 1.5}, "whole number"),
        ({"common_queue_min": 9, "common_queue_capacity": 9}, "must be below"),
        ({"data": "/nowhere/*"}, "/nowhere"),
        ({"data": range(3)}, "from_values"),
        ({"data": None}, "no data"),
    ],
)
def test_settings_that_cannot_work_are_refused_at_once(numbers, options, message):
    with pytest.raises(stoker.ConfigError, match=message):
        stoker.Loader(**{"data": numbers, **options})
