"""PyTorch's DataLoader, with Stoker's ways of making the batches."""

import functools
import itertools
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

import torch
from torch.utils.data import IterableDataset, IterDataPipe, MapDataPipe
from torch.utils.data._utils.pin_memory import pin_memory as pinned

from stoker import _flow, _frameworks
from stoker._errors import ConfigError
from stoker.torch import _accelerate
from stoker.torch._flows import FlowDataset
from stoker.torch._history import Beginning, History
from stoker.torch._loop import Iterated, Loop, Made, Progress, counted, orders_of
from stoker.torch._makers import InProcess, InWorkers, Staffing, native_maker, whole_batches
from stoker.torch._order import Samplers
from stoker.torch._processes import Hiring, Worker
from stoker.torch._samples import Iteration, Iterations, Samples, Source, batches_of

T = TypeVar("T", covariant=True)

_loop_numbers = itertools.count()


class DataLoader(torch.utils.data.DataLoader[T]):
    """`torch.utils.data.DataLoader`, with the same arguments and the same order of batches.

        loader = DataLoader(ImageFolder("flowers/", transform), 64, shuffle=True, num_workers=8)

    The data sets and transforms that it recognises run natively, and `explain` says which do. The
    rest runs in `num_workers` processes, with the global generators seeded for each sample. So the
    number of workers changes no batch of a map-style data set, and `state_dict` resumes exactly.

    `dataset` may also be a flow.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[list[Any]] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: torch.Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        if isinstance(dataset, _flow.Samples):
            if shuffle or collate_fn is not None:
                raise ConfigError(
                    "these samples are decoded straight into their batch. Shuffle the records "
                    "before their map, and in place of a collate_fn, map the flow of batches."
                )
            dataset = dataset.batch(batch_size or 1, drop_remainder=drop_last)
            batch_size, drop_last = None, False
        if isinstance(dataset, _flow.Flow):
            dataset, shuffle = FlowDataset(dataset, bool(shuffle), generator), None
            # It has threads of its own, and each worker of a framework's would read all of it.
            num_workers, persistent_workers = 0, False
            timeout, prefetch_factor, multiprocessing_context = 0, None, None
        super().__init__(
            dataset,
            batch_size,
            shuffle,
            sampler,
            batch_sampler,
            num_workers,
            collate_fn,
            pin_memory,
            drop_last,
            timeout,
            worker_init_fn,
            multiprocessing_context,
            generator,
            prefetch_factor=prefetch_factor,
            persistent_workers=persistent_workers,
            pin_memory_device=pin_memory_device,
            in_order=in_order,
        )
        self.__setstate__({})

    def __getstate__(self) -> dict[str, Any]:
        """A copy has neither the workers nor the position."""
        own = ("_history", "_kept_workers", "_open_loops")
        return {name: value for name, value in self.__dict__.items() if name not in own}

    def __setstate__(self, kept: dict[str, Any]) -> None:
        self.__dict__.update(kept)
        self._history = History()
        self._round = [0, 0]
        self._kept_workers: list[Worker | None] = []
        self._open_loops: weakref.WeakValueDictionary[int, InWorkers] = (
            weakref.WeakValueDictionary()
        )

    def __iter__(self) -> Any:
        pins, read_ahead = self._pins(), _accelerate.read_ahead(self)
        if isinstance(self.dataset, FlowDataset):
            size, drop_last = self.batch_size, self.drop_last
            return self.dataset.batches(size, drop_last, self.collate_fn, pins, read_ahead)
        progress = Progress(most_peeked=1 + read_ahead)
        beginning = Beginning(self._samplers(), progress)
        self._history.begin(beginning, draws_seed=not self._is_data_pipe)
        return Loop(progress, functools.partial(self._start, beginning, pins), self.__len__)

    def explain(self) -> str:
        """Says what runs natively and what in Python, and what would make it faster."""
        python = f"in {self.num_workers} worker processes" if self.num_workers else "in the loop"
        if isinstance(self.dataset, FlowDataset):
            return "The flow runs on threads of its own, and the loop collates its elements."
        if self._is_iterable or self._is_data_pipe:
            return f"Python  {type(self.dataset).__name__}\nIt runs {python}."
        samples = Samples(self._source())
        parts = dict.fromkeys("\n".join(part.lines()) for part in samples.tree.parts)
        if obstacle := whole_batches(samples)[1]:
            advice = "" if self.num_workers else " With num_workers it would use more cores."
            end = f"Samples are made one by one, {python}, since {obstacle}.{advice}"
        else:
            end = "Whole batches are made natively, with no worker process."
        return "\n".join([*parts, end])

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch that was handed over, as plain values.

        Any rank's serves all. For a map-style data set it suits any number of workers.
        """
        reading = _frameworks.reading_of(self)
        if isinstance(self.dataset, FlowDataset):
            return self.dataset.save(reading)
        return self._history.save(self._samplers, self._shape, reading)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next loop go on from there, unless the sampler is given another epoch."""
        if isinstance(self.dataset, FlowDataset):
            self.dataset.load(state, _frameworks.is_lightning())
            return
        self._history.load(state, self._samplers(), self._shape(), _frameworks.is_lightning())
        _frameworks.tell_accelerate(state["epochs"])

    def __getattr__(self, name: str) -> Any:
        if name == "_is_accelerate_prepared":  # It is the first thing that accelerate asks.
            if isinstance(self.dataset, FlowDataset):
                self.dataset.refuse_a_share()
            _accelerate.keep_class(self, DataLoader)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    @property
    def _is_iterable(self) -> bool:
        return isinstance(self.dataset, IterableDataset)

    @property
    def _is_data_pipe(self) -> bool:
        """PyTorch's own iterator runs these, since it shards and seeds their graphs."""
        return isinstance(self.dataset, IterDataPipe | MapDataPipe)

    def _source(self) -> Source:
        needs_workers = self.num_workers > 0 and not _frameworks.only_seeds(self.worker_init_fn)
        is_batched = self._auto_collation
        return Source(self.dataset, self.collate_fn, is_batched, self.drop_last, needs_workers)

    def _samplers(self) -> Samplers:
        sampler = _accelerate.without_skipping(self._index_sampler)[0]
        return Samplers(self.dataset if self._is_iterable else sampler, self.generator)

    def _shape(self) -> dict[str, Any]:
        """What must stay the same for a count of batches to mean the same."""
        if self._is_iterable:
            return {"batch_size": self.batch_size, "num_workers": self.num_workers}
        shape = {"batch_size": getattr(self.batch_sampler, "batch_size", None)}
        sampler = getattr(self.batch_sampler, "sampler", self.sampler)
        ranks = getattr(self.batch_sampler, "num_processes", getattr(sampler, "num_replicas", 1))
        try:
            records = len(self.dataset)
        except (TypeError, NotImplementedError):
            records = None
        return shape | {"records": records, "ranks": ranks}

    def _pins(self) -> bool:
        if not self.pin_memory or self._is_data_pipe:
            return False
        if torch.accelerator.is_available():
            return True
        warnings.warn(
            "'pin_memory' argument is set as true but no accelerator is found", stacklevel=3
        )
        return False

    def _in_workers(self, seed: int, pins: bool, job: Any, describe: Any) -> InWorkers:
        """Workers that are not persistent start anew, and so see changes to the data set."""
        ahead = max(self.prefetch_factor or 2, 1)
        hiring = Hiring(
            functools.partial(job, self._source()),
            self.num_workers,
            seed,
            self.dataset,
            self.worker_init_fn,
            self.multiprocessing_context,
            ahead,
        )
        workers: list[Worker | None] = [None] * self.num_workers
        if self.persistent_workers:
            kept = self._kept_workers
            if len(kept) == len(workers) and all(one is None or one.is_usable for one in kept):
                workers = kept
            self._kept_workers = workers
        hire = functools.partial(Worker, hiring)
        staff = Staffing(workers, hire, self.persistent_workers, ahead, self.in_order, self.timeout)
        return InWorkers(describe, pins, staff)

    def _start(self, beginning: Beginning, pins: bool) -> Iterator[Any]:
        self._history.settle(beginning, self._shape())
        if self._is_data_pipe:
            return counted(self._history.watch(beginning, super().__iter__), beginning.progress)
        if self._is_iterable:
            return self._start_iterable(beginning, pins)
        progress = beginning.progress
        sampler, skipped = _accelerate.without_skipping(self._index_sampler)
        progress.batches = max(progress.batches, skipped)
        samples = Samples(self._source())
        maker = native_maker(samples, pins, max(self.prefetch_factor or 2, 2), self.timeout)
        if maker is None and self.num_workers > 0:
            maker = self._in_workers(beginning.seed, pins, Samples, samples.describe)
        batches = self._history.watch(beginning, lambda: iter(sampler))
        orders = orders_of(batches, beginning.seed, self._auto_collation, progress, beginning.mark)
        return Made(maker or InProcess(samples, pins), orders, progress)

    def _workers_round(self, beginning: Beginning) -> list[int]:
        """The seed that an IterableDataset's workers were started with, and their loops so far."""
        position = beginning.loaded and beginning.loaded["loop"]
        are_kept = self._kept_workers and all(w is None or w.is_usable for w in self._kept_workers)
        if position and position["seed"] == beginning.seed:
            self._round, self._kept_workers = list(position["workers"]), []
        else:
            self._round = [self._round[0], self._round[1] + 1] if are_kept else [beginning.seed, 0]
        return self._round

    def _start_iterable(self, beginning: Beginning, pins: bool) -> Iterator[Any]:
        if self.num_workers == 0:
            batches = self._history.watch(
                beginning, lambda: batches_of(self._source(), iter(self._index_sampler))
            )
            rest = counted(batches, beginning.progress)
            return map(pinned, rest) if pins else rest
        seed, round_ = beginning.progress.start["loop"]["workers"] = self._workers_round(beginning)
        maker = self._in_workers(seed, pins, Iterations, lambda *_: "its next batch")
        number, loops, size = next(_loop_numbers), self._open_loops, self.batch_size or 1
        loops[number] = maker

        def ask() -> Iteration:
            return Iteration(number, frozenset(loops), size, round_)

        return Iterated(maker, ask, beginning.progress, self._IterableDataset_len_called)
