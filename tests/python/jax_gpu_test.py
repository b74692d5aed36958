"""JAX's prefetching on a real GPU, and on the CPU of every machine.

A process chooses its platform once, and the other tests need eight CPU devices. So the functions
that use JAX here run in a process of their own.
"""

import itertools
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import jax
import numpy as np
import pytest

import stoker
import stoker.jax
from support import eventually, labels

ROWS = 2  # For each device.


def choose_platform(platform):
    """Returns how many devices it has."""
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # PyTorch's tests share the GPU.
    jax.config.update("jax_platforms", platform)
    try:
        return jax.device_count()
    except (RuntimeError, AssertionError):  # The second is for a plug-in that finds no card.
        return 0


class Platform:
    def __init__(self, name, process):
        self.name = name
        self.call = lambda function, *arguments: process.submit(function, *arguments).result(120)
        self.batch_size = ROWS * self.call(choose_platform, {"gpu": "cuda"}.get(name, name))


@pytest.fixture(scope="module", params=["cpu", "gpu"])
def platform(request):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        chosen = Platform(request.param, process)
        if request.param == "gpu" and chosen.batch_size == 0:
            pytest.skip("JAX has no GPU")
        yield chosen


def make(data, batch_size, **options):
    return stoker.Loader(data, batch_size, num_epochs=8, drop_remainder=True, **options)


def fetched(data, batch_size, output_dtype):
    """Nothing comes back until all has been sent, so a buffer that was reused early would show."""
    batches = list(stoker.jax.prefetch(make(data, batch_size, output_dtype=output_dtype)))
    platforms = {device.platform for batch in batches for device in batch["image"].devices()}
    return platforms, jax.device_get(batches)


@pytest.mark.parametrize("output_dtype", ["float32", "bfloat16", "uint8"])
def test_the_batches_are_the_loaders(platform, photos, output_dtype):
    platforms, batches = platform.call(fetched, photos, platform.batch_size, output_dtype)
    assert platforms == {platform.name}
    loader = make(photos, platform.batch_size, output_dtype=output_dtype)
    for batch, expected in zip(batches, loader, strict=True):
        assert batch["image"].dtype == expected["image"].dtype
        assert batch["image"].tobytes() == expected["image"].tobytes()
        np.testing.assert_array_equal(batch["label"], expected["label"])


def labels_with_a_restart(data, batch_size):
    loader, resumed = make(data, batch_size), make(data, batch_size)
    batches = stoker.jax.prefetch(loader, 2)
    before = labels(itertools.islice(batches, 3))
    eventually(lambda: batches.statistics()["stages"][-1]["elements"] >= 5)
    resumed.load_state_dict(loader.state_dict())
    batches.close()
    return before + labels(stoker.jax.prefetch(resumed))


def test_it_resumes_after_the_last_batch_that_was_handed_over(platform, numbers):
    found = platform.call(labels_with_a_restart, numbers, platform.batch_size)
    assert found == labels(make(numbers, platform.batch_size))


def bytes_after_each_epoch(data, batch_size):
    """A GPU says what its allocator has taken. The CPU does not, so its arrays are counted."""
    loader = stoker.Loader(data, batch_size, num_epochs=1, image_size=128)
    held = []
    for _ in range(40):
        for batch in stoker.jax.prefetch(loader, pad_to=batch_size):
            jax.block_until_ready(batch)
        statistics = jax.devices()[0].memory_stats()
        live = sum(array.nbytes for array in jax.live_arrays())
        held.append(statistics["bytes_in_use"] if statistics else live)
    return held


def test_memory_stays_flat_over_epochs(platform, photos):
    held = platform.call(bytes_after_each_epoch, photos, platform.batch_size)
    batch_bytes = platform.batch_size * 3 * 128 * 128 * 4
    assert min(held) > 0 and max(held) - min(held) <= 6 * batch_bytes, held
