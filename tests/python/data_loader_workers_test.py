"""A DataLoader's worker processes."""

import contextlib
import gc
import multiprocessing
import os
import resource
import signal
import time
from pathlib import Path

import numpy as np
import pytest
import torch

import stoker
from stoker.torch import DataLoader
from support import eventually, python
from torch_data import Draws, assert_same, epochs


class Calls:
    def __init__(self, function, count=8):
        self.function, self.count = function, count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return self.function(index)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_workers_take_turns_know_who_they_are_and_end_with_the_loop():
    def note(number):
        torch.utils.data.get_worker_info().dataset.function = lambda _: (number, os.getpid())

    batches = list(DataLoader(Calls(None, 4), None, num_workers=2, worker_init_fn=note))
    assert [number for number, _ in batches] == [0, 1, 0, 1]
    eventually(lambda: not any(is_running(pid) for _, pid in batches))


@pytest.mark.parametrize(("persistent", "expected"), [(False, 2), (True, 1)])
def test_only_workers_that_are_not_persistent_see_a_change(persistent, expected):
    dataset = Calls(lambda _: 1)
    loader = DataLoader(dataset, 8, num_workers=1, persistent_workers=persistent)
    list(loader)
    dataset.function = lambda _: 2
    assert next(iter(loader)).tolist() == [expected] * 8


def test_persistent_workers_serve_a_peek_within_a_loop():
    loader = DataLoader(range(12), 2, num_workers=2, persistent_workers=True)
    seen = [(batch.tolist(), next(iter(loader)).tolist()) for batch in loader]
    assert seen == [([n, n + 1], [0, 1]) for n in range(0, 12, 2)]


def test_workers_can_be_spawned():
    loader = DataLoader(Draws(), 4, num_workers=1, multiprocessing_context="spawn")
    assert_same(epochs(loader, 1), epochs(DataLoader(Draws(), 4), 1))


@pytest.mark.parametrize("side", [2, 70])
def test_any_value_crosses_whole(side):
    def make(index):
        plain = torch.arange(3.0 * side * side).view(1, 3, side, side) + index
        return {
            "channels_last": plain.contiguous(memory_format=torch.channels_last),
            "strided": plain[..., ::2],
            "bfloat16": plain.bfloat16(),
            "bool": plain > 5,
            "empty": plain[:0],
            "scalar": plain.sum(),
            "conjugate": (plain * 1j).conj(),
            "sparse": plain.to_sparse(),
            "array": plain.numpy().T,
            "many": list(range(10 * side * side)),
        }

    for index, value in enumerate(DataLoader(Calls(make), None, num_workers=1, collate_fn=dict)):
        expected = make(index)
        assert value.pop("many") == expected.pop("many")
        assert_same(value, expected)
        assert value["channels_last"].is_contiguous(memory_format=torch.channels_last)


def test_batches_that_are_kept_stay_as_they_were_and_hold_no_descriptor():
    dataset = Calls(lambda index: np.full(1000 + index, index), 400)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (len(list(Path("/proc/self/fd").iterdir())) + 60, limits[1])
    )
    try:
        kept = list(DataLoader(dataset, num_workers=2))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert_same(kept, [torch.from_numpy(dataset[index])[None] for index in range(400)])


def test_the_memory_of_dropped_batches_is_used_again():
    loader = DataLoader(Calls(lambda _: torch.zeros(9999), 100), num_workers=1)
    assert len({batch.data_ptr() for batch in loader}) <= 5


def test_large_tasks_and_answers_cannot_block_each_other():
    loader = DataLoader(range(300000), 6000, num_workers=1, prefetch_factor=40, collate_fn=list)
    assert [index for batch in loader for index in batch] == list(range(300000))


@pytest.mark.parametrize(
    ("die", "how"),
    [(lambda: os.kill(os.getpid(), signal.SIGKILL), "Killed"), (lambda: os._exit(3), "code 3")],
)
def test_a_worker_that_dies_is_an_error_that_names_the_record(die, how):
    batches = iter(
        DataLoader(Calls(lambda index: die() if index == 5 else index), 2, num_workers=2)
    )
    assert [next(batches).tolist() for _ in range(2)] == [[0, 1], [2, 3]]
    with pytest.raises(RuntimeError, match=f"DataLoader worker.*{how}.*record 5"):
        next(batches)


def test_an_error_keeps_no_worker_until_the_next_collection():
    pids = []
    gc.disable()
    try:
        with contextlib.suppress(ZeroDivisionError):
            for pid in DataLoader(Calls(lambda n: os.getpid() // (1 - n)), num_workers=1):
                pids.append(pid.item())
        eventually(lambda: not is_running(pids[0]))
    finally:
        gc.enable()


def test_a_result_that_cannot_be_pickled_is_an_error():
    with pytest.raises(AttributeError, match="local object"):
        next(iter(DataLoader(Calls(lambda _: lambda: 0), None, num_workers=1)))


def test_an_error_in_worker_init_fn_reaches_the_loop():
    native = torch.utils.data.TensorDataset(torch.zeros(4))
    with pytest.raises(ZeroDivisionError, match="worker process 0"):
        next(iter(DataLoader(native, num_workers=1, worker_init_fn=lambda number: 1 / number)))


def test_a_time_out_loses_nothing_and_disorder_lets_later_batches_pass():
    go = multiprocessing.Event()
    dataset = Calls(lambda index: index if index or go.wait() else None, 2)
    in_order = iter(DataLoader(dataset, num_workers=2, timeout=0.05))
    with pytest.raises(stoker.Error, match="timed out"):
        next(in_order)
    loader = DataLoader(dataset, num_workers=2, in_order=False)
    disorderly = iter(loader)
    assert next(disorderly).item() == 1
    go.set()
    resumed = DataLoader(dataset)
    resumed.load_state_dict(loader.state_dict())
    assert [batch.item() for batch in (*disorderly, *resumed)] == [0, 0]


def test_no_worker_outlives_a_parent_that_is_killed():
    script = """
        import ctypes, os, signal
        from stoker.torch import DataLoader

        class Stuck:
            def __len__(self):
                return 4

            def __getitem__(self, index):
                if index > 1:
                    os.closerange(1, 3)
                    ctypes.PyDLL(None).sleep(1000)  # It keeps the GIL.
                return os.getpid()

        batches = iter(DataLoader(Stuck(), None, num_workers=2))
        print(next(batches), next(batches), flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
    """
    pids = python(script).stdout.split()
    assert len(pids) == 2
    eventually(lambda: not any(map(is_running, pids)))


def test_a_stuck_worker_ends_with_its_loop():
    dataset = Calls(lambda index: time.sleep(1000) if index else os.getpid())
    pid = next(iter(DataLoader(dataset, None, num_workers=1)))
    eventually(lambda: not is_running(pid))
