"""What a Loader does to each sample in Python: the rest of a transform, and collation."""

import functools
import queue
from collections.abc import Callable, MutableSequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch.utils.data import default_collate

from stoker import _flow
from stoker._errors import ConfigError, add_note
from stoker.torch._batch import Batch
from stoker.torch._processes import Hiring, Worker, wait_until
from stoker.torch._samples import COLLATING, Allocate, collated
from stoker.torch._seeding import Seeder
from stoker.torch._transfer import as_batch, as_tensor
from stoker.torch._transforms import Translation

IDENTITIES = "stoker/identity"
"""The field in which the pipeline gives each row's seed, file and record."""


def _describe(files: list[str], arrays: _flow.Batch, row: int) -> str:
    if len(arrays[IDENTITIES]) == 0:
        return "an empty batch"
    _, file, record = arrays[IDENTITIES][max(row, 0)].tolist()
    return "the batch that begins with " * (row == COLLATING) + f"record {record} of {files[file]}"


def of_one_size(arrays: _flow.Batch) -> _flow.Batch:
    """A transform's images are stacked as PyTorch would, and not padded."""
    shapes = np.unique(arrays.pop("image_shape"), axis=0)
    if len(shapes) > 1:
        raise ConfigError(
            f"the transform gives images of different shapes, {shapes[0]} and {shapes[1]}. Give it "
            "a crop or a resize, or give the loader a collate_fn."
        )
    return arrays


def _row(arrays: _flow.Batch, name: str, row: int) -> Any:
    """Without its padding."""
    value = arrays[name][row]
    if (shapes := arrays.get(f"{name}_shape")) is not None and isinstance(value, np.ndarray):
        return np.ascontiguousarray(value[tuple(map(slice, shapes[row]))])
    return value.item() if isinstance(value, np.generic) else value


@dataclass(frozen=True)
class Finishing:
    translation: Translation | None
    collate_fn: Callable[[list[Any]], Any] | None
    channels_last: bool

    def job(self) -> "_Job":
        return _Job(self, Seeder())

    def in_process(self, files: list[str]) -> Callable[[_flow.Batch], Any]:
        """For the loop's own thread, since it borrows the global generators."""
        job = self.job()

        def finish(arrays: _flow.Batch) -> Any:
            progress = [COLLATING]
            try:
                with job.seeder.borrowing():
                    return job(arrays, progress)
            except Exception as error:
                note = f"in Stoker's Loader, at {_describe(files, arrays, progress[0])}"
                add_note(error, note)
                raise

        return finish

    def in_workers(self, files: list[str], count: int, seed: int) -> Callable[[_flow.Batch], Any]:
        """For `count` threads at once. The workers stop when the function is dropped."""
        hiring = Hiring(self.job, count, seed)
        idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
        for number in range(count):
            idle.put(Worker(hiring, number))
        return functools.partial(_ask, idle, files)


def _ask(idle: queue.SimpleQueue[Worker], files: list[str], arrays: _flow.Batch) -> Any:
    worker = idle.get()
    try:
        ticket = worker.submit(arrays)
        wait_until(lambda: ticket.outcome, [worker], 0)
    finally:
        idle.put(worker)
    return ticket.result(functools.partial(_describe, files, arrays))


@dataclass(frozen=True)
class _Job:
    finishing: Finishing
    seeder: Seeder

    def _value(self, arrays: _flow.Batch, name: str, row: int) -> Any:
        value, finishing = _row(arrays, name, row), self.finishing
        if name == "image" and finishing.translation is not None:
            return finishing.translation.finish(value)
        tensor = as_tensor(value)
        return tensor.permute(2, 0, 1) if name == "image" and finishing.channels_last else tensor

    def __call__(
        self, arrays: _flow.Batch, progress: MutableSequence[int], allocate: Allocate | None = None
    ) -> Any:
        seeds, collate_fn = (arrays[IDENTITIES][:, 0] >> 1).tolist(), self.finishing.collate_fn
        hidden = {IDENTITIES, *(f"{name}_shape" for name in arrays)}
        names = [name for name in arrays if name not in hidden]
        if not seeds and collate_fn is None:
            return as_batch({name: arrays[name] for name in names}, self.finishing.channels_last)
        self.seeder.start()
        samples = []
        for row, seed in enumerate(seeds):
            progress[0] = row
            self.seeder.seed(seed)
            samples.append(Batch([self._value(arrays, name, row) for name in names], names))
        progress[0] = COLLATING
        self.seeder.seed(sum(seeds[:1]) ^ (2**63 - 1))
        return collated(samples, collate_fn or default_collate, allocate)
