"""Feeds JAX's devices: TPUs, GPUs or CPUs."""

from collections.abc import Iterable
from typing import Any

import jax
import numpy as np

from stoker._arguments import whole
from stoker._errors import ConfigError
from stoker._flow import Flow
from stoker._loader import BaseLoader
from stoker._sources import from_iterable
from stoker._stages import Stage
from stoker._stream import Stream

__all__ = ["prefetch"]


def _is_text(value: Any) -> bool:
    """A field of strings is a list, and stays on the host."""
    return isinstance(value, str) or (isinstance(value, list) and any(map(_is_text, value[:1])))


def _padded(batch: Any, rows: int) -> Any:
    if not isinstance(batch, dict) or "mask" in batch:
        raise ConfigError("pad_to needs batches that are dictionaries, with no field named mask")
    count = len(jax.tree.leaves(batch, _is_text)[0])
    if count > rows:
        raise ConfigError(f"a batch has {count} rows, which is more than pad_to={rows}")

    def pad(array: Any) -> Any:
        if count == rows:
            return array
        if _is_text(array):
            return array + [""] * (rows - count)
        return np.concatenate([array, np.zeros((rows - count, *array.shape[1:]), array.dtype)])

    return {**jax.tree.map(pad, batch, is_leaf=_is_text), "mask": np.arange(rows) < count}


def _sharded(array: Any, sharding: jax.sharding.Sharding) -> Any:
    if _is_text(array):
        return array
    array = np.asarray(array)
    try:
        return jax.make_array_from_process_local_data(sharding, array)
    except ValueError as error:
        raise ConfigError(
            f"an array of the shape {array.shape} cannot be spread over "
            f"{len(sharding.addressable_devices)} devices. The batch size must divide by that, and "
            "a short last batch needs pad_to here, or drop_remainder in the loader."
        ) from error


def prefetch(
    batches: Iterable[Any],
    size: int = 2,
    *,
    sharding: jax.sharding.Sharding | None = None,
    pad_to: int | None = None,
) -> Stream[Any]:
    """An iterator over `batches`, as `jax.Array`s of which `size` wait on the devices.

    ```python
    loader = stoker.Loader("flowers/", batch_size=1024, num_epochs=90, channels_last=True)
    for batch in stoker.jax.prefetch(loader, pad_to=1024):
        print(batch["image"].sharding, batch["mask"].sum())
    ```

    `batches` is a loader, a flow, or any iterable of trees of arrays. Each batch is this process's
    rows of a global batch. By default the rows are spread over the devices, along a mesh axis named
    "batch", and `sharding` chooses otherwise. The `state_dict` of a loader stays exact, since it
    does not count the batches that wait.

    The rows must divide among the devices, so a short last batch needs `pad_to`, or the loader's
    `drop_remainder`. `pad_to` fills a short batch with zeros up to that many rows, so that every
    step has one shape, and gives every batch a field `mask` that is true for the real rows.

    With several hosts, give the loader `worker_replicas=jax.process_count()` and
    `task=jax.process_index()`. The hosts' rows then make one global array. This is tested on eight
    virtual CPU devices, and has been tried over two processes with four each.
    """
    size = whole("size", size, 1)
    rows = None if pad_to is None else whole("pad_to", pad_to, 1)
    if sharding is None:
        mesh = jax.sharding.Mesh(np.array(jax.devices()), ("batch",))
        sharding = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("batch"))

    def put(batch: Any) -> Any:
        batch = batch if rows is None else _padded(batch, rows)
        return jax.tree.map(lambda array: _sharded(array, sharding), batch, is_leaf=_is_text)

    if not isinstance(batches, BaseLoader):
        flow = (
            batches if isinstance(batches, Flow) else from_iterable(batches, capacity=1).prefetch(1)
        )
        return flow.map(put, name="device_copy").prefetch(size).start()
    if jax.process_count() > 1 and batches.worker_replicas == 1:
        raise ConfigError(
            f"each of JAX's {jax.process_count()} processes would read all the rows. Give the "
            "loader worker_replicas=jax.process_count() and task=jax.process_index()."
        )
    loader, stage = batches, Stage("map", put, False, "device_copy")
    return loader._start(
        lambda plan, place: loader._run(loader._sent_ahead(plan, stage, size).build(place))
    )
