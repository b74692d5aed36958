"""The ways in which a DataLoader's batches are made. All give the same batches for one task."""

import collections
import contextlib
import math
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils.data import default_collate
from torch.utils.data._utils.pin_memory import pin_memory

from stoker import _core
from stoker._errors import Error, add_note
from stoker.torch._datasets import Images, Tensors
from stoker.torch._processes import Ticket, Worker, wait_until
from stoker.torch._samples import COLLATING, Samples, Task

_PROBES = 4
_MOST_COPIED = 4 << 20
"""A larger batch of rows is worth the threads of PyTorch's own selection."""


@dataclass(eq=False, slots=True)
class Order:
    """A task that a maker has been given."""

    number: int
    task: Any
    work: Any = None
    """The maker's own notes."""


class InProcess:
    """Makes each batch when it is due, on the loop's thread. The other makers fall back on it."""

    works_ahead = False

    def __init__(self, samples: Samples, pins: bool) -> None:
        self._samples = samples
        self._find = samples.tree.find
        self._pins = pins

    def wants_more(self, orders: collections.deque[Order]) -> bool:
        """Whether to give it another task beside these. Only one that `works_ahead` does."""
        return False

    def submit(self, order: Order) -> None:
        pass

    def wait(self, orders: collections.deque[Order]) -> Order:
        """Returns the one to deliver next. An interrupt or a time-out here loses nothing."""
        return orders[0]

    def finish(self, order: Order) -> Any:
        progress = [COLLATING]
        try:
            with self._samples.seeder.borrowing():
                batch = self._samples(order.task, progress)
        except Exception as error:
            note = f"in Stoker's DataLoader, at {self._samples.describe(order.task, progress[0])}"
            add_note(error, note)
            raise
        return pin_memory(batch) if self._pins else batch

    def close(self) -> None:
        pass


class _Selections(InProcess):
    """Takes a batch out of each tensor at once."""

    def __init__(self, samples: Samples, pins: bool) -> None:
        super().__init__(samples, pins)
        self._columns = list(zip(*(p.dataset.tensors for p in samples.tree.parts), strict=True))
        self._is_whole = samples.tree.parts[0].dataset is samples.source.dataset
        self._arrays = []
        if len(samples.tree.parts) == 1 and not pins:
            with contextlib.suppress(TypeError, RuntimeError):  # NumPy cannot view every tensor.
                arrays = [tensor.numpy() for (tensor,) in self._columns]
                self._arrays = arrays if all(x.flags.c_contiguous for x in arrays) else []
        self._most_rows = _MOST_COPIED // max(sum(array[:1].nbytes for array in self._arrays), 1)

    def _copied(self, indices: list[Any]) -> list[torch.Tensor] | None:
        batch = []
        for array in self._arrays:
            rows = np.empty((len(indices), *array.shape[1:]), array.dtype)
            if not _core.copy_rows(array, indices, rows):
                return None
            batch.append(torch.from_numpy(rows))
        return batch

    def finish(self, order: Order) -> Any:
        indices = order.task.indices
        if self._arrays and type(indices) is list and len(indices) <= self._most_rows:
            located = ([], indices) if self._is_whole else self._find(order.task.numbers())
            if located is not None and (batch := self._copied(located[1])):
                return batch
        if (located := self._find(order.task.numbers())) is None:
            return super().finish(order)
        parts, indices = (np.array(numbers) for numbers in located)
        return [self._select(column, parts, torch.from_numpy(indices)) for column in self._columns]

    def _select(self, column: tuple[torch.Tensor, ...], parts: Any, indices: torch.Tensor) -> Any:
        first = column[0]
        pins = self._pins and first.is_cpu
        if len(column) == 1 and not pins:
            return first.index_select(0, indices if first.is_cpu else indices.to(first.device))
        shape = (len(indices), *first.shape[1:])
        rows = torch.empty(shape, dtype=first.dtype, device=first.device, pin_memory=pins)
        if len(column) == 1 and not first.requires_grad:
            return torch.index_select(first, 0, indices, out=rows)
        for part in np.unique(parts):
            chosen = torch.from_numpy(parts == part)
            rows[chosen] = column[part][indices[chosen]]
        return rows


class _Decodings(InProcess):
    """Has a pipeline's threads write whole batches of images."""

    works_ahead = True

    def __init__(
        self, samples: Samples, pins: bool, model: torch.Tensor, ahead: int, timeout: float
    ) -> None:
        super().__init__(samples, pins)
        self._parts = [part for part in samples.tree.parts if isinstance(part, Images)]
        self._model, self._ahead, self._timeout = model, ahead, timeout
        self._rows_ahead = 8 * _core.usable_cores()
        self._gatherer = _core.Gatherer([part.decoder for part in self._parts], *model.shape[1:])

    def wants_more(self, orders: collections.deque[Order]) -> bool:
        if len(orders) < self._ahead:
            return True
        return len(orders) * max(len(orders[-1].task.indices), 1) < self._rows_ahead

    def _each(self, method: Callable[[Images, list[int]], list[Any]], located: Any) -> list[Any]:
        if len(self._parts) == 1:
            return method(self._parts[0], located[1])
        return [method(self._parts[p], [i])[0] for p, i in zip(*located, strict=True)]

    def submit(self, order: Order) -> None:
        task: Task = order.task
        if (located := self._find(numbers := task.numbers())) is None:
            return
        size = (len(located[0]), self._model.nbytes)
        if self._pins:
            rows = torch.empty(size, dtype=torch.uint8, device="cpu", pin_memory=True)
        else:
            rows = torch.from_numpy(self._gatherer.allocate(*size))
        sources = self._each(Images.sources, located)
        images = rows.view(self._model.dtype).view(-1, *self._model.shape)
        number = self._gatherer.submit(located[0], sources, task.seeds(numbers, 0), rows.numpy())
        order.work = (number, images, self._each(Images.targets, located))

    def wait(self, orders: collections.deque[Order]) -> Order:
        work = orders[0].work
        if work is not None and not self._gatherer.wait(work[0], self._timeout or math.inf):
            raise Error(f"DataLoader timed out after {self._timeout} seconds")
        return orders[0]

    def finish(self, order: Order) -> Any:
        if order.work is None or not self._gatherer.take(order.work[0]):
            return super().finish(order)
        _, images, targets = order.work
        targets = default_collate(targets)
        return [images, pin_memory(targets) if self._pins else targets]

    def close(self) -> None:
        self._gatherer.close()


def _model_image(samples: Samples) -> torch.Tensor | None:
    """One of the images that a few records give, if they are alike and all decode natively."""
    tree, count = samples.tree, len(samples.source.dataset)
    images = []
    with contextlib.suppress(LookupError, TypeError, AttributeError, ValueError):
        indices = sorted({count * i // _PROBES for i in range(_PROBES)})
        for number, index in zip(*tree.locate(indices), strict=True):
            part: Any = tree.parts[number]
            images.append(part.decoder.decode(part.sources([index])[0], 0))
    forms = {None if image is None else (image.shape, image.dtype) for image in images}
    return torch.from_numpy(images[0]) if len(forms) == 1 and None not in forms else None


def whole_batches(samples: Samples) -> tuple[torch.Tensor | None, str]:
    """Returns a model of the images, and what keeps whole batches from being made natively."""
    source, parts = samples.source, samples.tree.parts
    if all(isinstance(part, Tensors) for part in parts):
        kinds = {tuple((x.shape[1:], x.dtype, x.device) for x in p.dataset.tensors) for p in parts}
    elif all(isinstance(part, Images) for part in parts):
        done = [part.translation for part in parts if isinstance(part, Images)]
        if any(one.rest for one in done) or any(p.dataset.target_transform for p in parts):
            return None, "some steps run in Python"
        if any(one.form == "pil" for one in done):
            return None, "the transform gives no tensor"
        kinds = {((one.form, one.channels),) for one in done}  # type: ignore[misc]
    else:
        return None, "the data set runs in Python" if samples.tree.is_python else "its parts differ"
    if len(kinds) > 1:
        return None, "its parts differ"
    if not source.is_batched:
        return None, "there is no batch size"
    if source.collate_fn is not default_collate:
        return None, "there is a collate_fn"
    if source.needs_workers:
        return None, "there is a worker_init_fn, which is not needed for seeding"
    if isinstance(parts[0], Tensors):
        return None, ""
    model = _model_image(samples)
    return model, "the images differ in size, or only Pillow reads them" * (model is None)


def native_maker(samples: Samples, pins: bool, ahead: int, timeout: float) -> InProcess | None:
    model, obstacle = whole_batches(samples)
    if obstacle:
        return None
    if model is None:
        return _Selections(samples, pins)
    try:
        return _Decodings(samples, pins, model, ahead, timeout)
    except Error:  # A forked child can start no pipeline, but can decode sample by sample.
        return None


def _enter_pinning_thread(device: int) -> None:
    torch.set_num_threads(1)  # As PyTorch's own does, or each copy would start a team of threads.
    torch.accelerator.set_device_index(device)


@dataclass(frozen=True)
class Staffing:
    """How a loop uses its workers."""

    workers: list[Worker | None]
    """A worker is started when it gets its first task."""
    hire: Callable[[int], Worker]
    are_kept: bool
    ahead: int
    in_order: bool
    timeout: float


class InWorkers(InProcess):
    """Gives the tasks to worker processes in turn, as PyTorch does."""

    works_ahead = True

    def __init__(self, describe: Callable[[Any, int], str], pins: bool, staff: Staffing) -> None:
        self._describe, self._staff = describe, staff
        self._turns = collections.deque(range(len(staff.workers)))
        self._pinner = None
        if pins:
            device = torch.accelerator.current_device_index()
            self._pinner = ThreadPoolExecutor(1, "stoker-pinning", _enter_pinning_thread, (device,))

    @property
    def is_exhausted(self) -> bool:
        """Whether each worker's copy of an IterableDataset has ended."""
        return not self._turns

    def wants_more(self, orders: collections.deque[Order]) -> bool:
        return len(orders) < self._staff.ahead * len(self._turns)

    def _worker(self, number: int) -> Worker:
        worker = self._staff.workers[number]
        if worker is None:
            worker = self._staff.workers[number] = self._staff.hire(number)
        return worker

    def _hired(self) -> list[Worker]:
        return [worker for worker in self._staff.workers if worker is not None]

    def submit(self, order: Order) -> None:
        number = self._turns[0]
        if not self._staff.in_order:
            number = min(self._turns, key=lambda turn: len(self._worker(turn).tickets))
        self._turns.rotate(-1)
        order.work = (number, self._worker(number).submit(order.task))

    def wait(self, orders: collections.deque[Order]) -> Order:
        def due() -> Order | None:
            wanted = [orders[0]] if self._staff.in_order else orders
            return next((order for order in wanted if order.work[1].outcome), None)

        wait_until(due, self._hired(), self._staff.timeout)
        for order in orders if self._pinner else ():
            ticket: Ticket = order.work[1]
            if self._pinner and ticket.outcome == "result" and not isinstance(ticket.value, Future):
                ticket.value = self._pinner.submit(pin_memory, ticket.value)
        return due() or orders[0]

    def finish(self, order: Order) -> Any:
        number, ticket = order.work
        if ticket.outcome == "end" and number in self._turns:
            self._turns.remove(number)
        batch = ticket.result(lambda row: self._describe(order.task, row))
        return batch.result() if self._pinner else batch

    def close(self) -> None:
        if self._pinner is not None:
            self._pinner.shutdown(wait=False, cancel_futures=True)
        for worker in () if self._staff.are_kept else self._hired():
            worker.dismiss()
